// All sessions: their cost by day and by project, and the list that leads to each.

import { showDays, sumBy, UNKNOWN } from "./days.js";
import { byId, h, tokens } from "./dom.js";
import { address, here, link, remember } from "./place.js";
import { showSummary, table } from "./summary.js";
import { KINDS, LACKS } from "./terms.js";

/** So many projects get a colour of their own, and so many rows are listed at first. */
const COLOURS = 6;
const PROJECT_ROWS = 10;
const SESSION_ROWS = 20;
const RUNNING_MS = 5 * 60_000;

const folderName = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path;

function showProjects(cells, colourOf, place) {
  const projects = sumBy(cells, (cell) => cell.project);
  const shown = place.all === "projects" ? projects : projects.slice(0, PROJECT_ROWS);
  const row = ({ name, cells, requests, cost }) => ({
    cells: [name, new Set(cells.map((cell) => cell.session)).size, requests, cost],
    place: { ...place, project: name === place.project ? undefined : name },
  });
  const listing = table(["sessions", "requests", "cost"], shown.map(row));
  for (const [index, name] of listing.querySelectorAll(".clipped").entries()) {
    name.parentNode.dataset.key = shown[index].name;
    name.parentNode.ariaCurrent = shown[index].name === place.project;
    name.prepend(h("i", { class: "swatch", style: `background: ${colourOf(shown[index].name)}` }));
  }
  const more = link({ ...place, all: "projects" }, `Show all ${projects.length} projects`);
  byId("projects").replaceChildren(listing, shown.length < projects.length ? more : "");
}

/** A session's row, from the sum of its cells. */
function sessionRow({ name: session, cells, requests, cost }) {
  const { id, title, project, host, model } = session;
  const days = [...new Set([cells[0].day, cells.at(-1).day])].filter((day) => day !== UNKNOWN);
  const hint = [project && folderName(project), host, model, days.join(" to ")].filter(Boolean).join(" · ");
  return { cells: [title ?? id, requests, cost], hint, place: { session: id } };
}

function showRunning(cells) {
  const running = cells.filter((cell) => Date.now() - cell.session.liveAt < RUNNING_MS);
  const sums = sumBy(running, (cell) => cell.session).sort(
    (one, other) => other.name.liveAt - one.name.liveAt,
  );
  byId("running-section").hidden = sums.length === 0;
  byId("running").replaceChildren(table(["requests", "cost"], sums.map(sessionRow)));
}

function showSessions(cells, place) {
  const words = (place.find ?? "").toLowerCase().split(/\s+/);
  const about = ({ id, title, project, host, model }) =>
    [id, title, project, host, model].join(" ").toLowerCase();
  const partOf = ({ name }) => name.parts[place.part] ?? 0;
  let sums = sumBy(cells, (cell) => cell.session);
  sums = sums.filter(({ name }) => words.every((word) => about(name).includes(word)));
  // A tool or a rule can have acted in a session although no later request shows it.
  const hasPart = (sum) => (place.part.startsWith("kind:") ? partOf(sum) : place.part in sum.name.parts);
  const isRanked = place.part?.includes(":");
  if (isRanked) sums = sums.filter(hasPart).sort((one, other) => partOf(other) - partOf(one));

  const row = (sum) => {
    const row = sessionRow(sum);
    if (!isRanked) return row;
    return {
      ...row,
      cells: [...row.cells, `~${tokens(partOf(sum))}`],
      place: { ...row.place, part: place.part },
    };
  };
  const limit = Number(place.rows) || SESSION_ROWS;
  const columns = ["requests", "cost", ...(isRanked ? ["tokens"] : [])];
  const more = link({ ...place, rows: 5 * limit }, `Show more of the ${sums.length} sessions`);
  byId("sessions").replaceChildren(
    table(columns, sums.slice(0, limit).map(row)),
    limit < sums.length ? more : "",
  );
  byId("session-count").textContent = sums.length;
}

function showFilters(place) {
  const [sort, name] = place.part?.split(/:(.*)/s) ?? [];
  const names = {
    [`kind:${name}`]: KINDS[name]?.[0].toLowerCase(),
    "rule:changed": "what the rules leave out",
  };
  const part = name && `by ${names[`${sort}:${name}`] ?? name}`;
  const chips = Object.entries({ day: place.day, project: place.project && folderName(place.project), part })
    .filter(([, text]) => text)
    .map(([key, text]) => link({ ...place, [key]: undefined }, `${text} ✕`));
  byId("filters").replaceChildren(...chips);
}

/** What the page leaves out to stay small, if anything. */
export function leftOut(sessions) {
  const counts = Object.entries(LACKS).flatMap(([level, lacks]) => {
    const number = sessions.filter((session) => session.level === level).length;
    return number ? [`${number} without ${lacks.replaceAll("its", "their")}`] : [];
  });
  return counts.length
    ? `To stay small, this page holds only the dearest sessions in full. It has ${counts.join(", ")}. All are in the totals.`
    : "";
}

/** The figures that can be added up from cells. Findings and savings cannot, so they are left out. */
function summaryOf(cells, { summary, isPartial }, { day, project }) {
  const [{ cost, requests, sent, cached } = { cost: "-", requests: 0, sent: 0, cached: 0 }] = sumBy(
    cells,
    () => 0,
  );
  const sessions = new Set(cells.map((cell) => cell.session)).size;
  const flags = [day && `--since ${day} --until ${day}`, project && "--project FOLDER"]
    .filter(Boolean)
    .join(" ");
  const hits = sent ? `${((100 * cached) / sent).toFixed(1)}%` : "-";
  return {
    title: `${sessions} session${sessions === 1 ? "" : "s"}`,
    about: [project && `in ${project}`, day && `on ${day}`].filter(Boolean).join(" "),
    findings: [],
    headlines: [
      { name: "Bill", figure: cost, detail: flags ? "of what you have chosen" : "" },
      { name: "Requests", figure: requests, detail: `${tokens(sent)} tokens sent in all` },
      { name: "Cache hits", figure: hits, detail: "of prompt tokens" },
    ],
    tables: [],
    notes: [
      ...(flags
        ? [`For the findings and savings of this choice, run \`governor audit --findings ${flags}\`.`]
        : []),
      ...(isPartial ? [] : summary.notes),
    ],
  };
}

export function showOverview(index, place) {
  const cells = index.sessions.flatMap((session) => {
    const days = session.days.length ? session.days : [[null, 0, null, false, 0, 0]];
    return days.map(([day, requests, usd, lacksPrices, sent, cached]) => {
      const project = session.project ?? UNKNOWN;
      return { session, project, day: day ?? UNKNOWN, requests, usd, lacksPrices, sent, cached };
    });
  });
  const coloured = sumBy(cells, (cell) => cell.project)
    .slice(0, COLOURS)
    .map((sum) => sum.name);
  const colourOf = (project) => `var(--project-${coloured.indexOf(project) + 1})`;
  const matching = (...keys) =>
    cells.filter((cell) => keys.every((key) => !place[key] || cell[key] === place[key]));

  const isWhole = !(place.day || place.project || index.isPartial);
  showSummary(isWhole ? index.summary : summaryOf(matching("day", "project"), index, place));
  byId("zone").textContent = index.zone;
  showRunning(cells);
  showDays(matching("project"), colourOf, place);
  showProjects(matching("day"), colourOf, place);
  showSessions(matching("day", "project"), place);
  showFilters(place);
  byId("skip").href = address({ ...place, part: place.part ?? "all" });
  if (byId("find").value !== (place.find ?? "")) byId("find").value = place.find ?? "";
  byId("find").oninput = ({ target }) => {
    remember({ find: target.value });
    showOverview(index, here());
  };
}
