// All sessions: their cost by day and by project, and the list that leads to each.

import { showDays } from "page/days.js";
import { byId, fill, h } from "page/dom.js";
import { count, quoted, tokens } from "page/format.js";
import { address, here, link, partOf, remember } from "page/place.js";
import { showSummary, table } from "page/summary.js";
import { cellsOf, sumBy, sumOf, UNKNOWN } from "page/sums.js";
import { KINDS, LACKS } from "page/terms.js";

/** So many projects get a colour of their own, and so many rows are listed at first. */
const COLOURS = 6;
const PROJECT_ROWS = 10;
const SESSION_ROWS = 20;
const RUNNING_MS = 5 * 60_000;

/** @param {string} path */
const folderName = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path;

/** @param {Listed} session */
export const isRunning = ({ liveAt = 0 }) => Date.now() - liveAt < RUNNING_MS;

/**
 * @param {Cell[]} cells
 * @param {(project: string) => string} colourOf
 * @param {Place} place
 */
function showProjects(cells, colourOf, place) {
  const projects = sumBy(cells, (cell) => cell.project);
  const shown = place.all === "projects" ? projects : projects.slice(0, PROJECT_ROWS);
  const lines = shown.map(({ name, cells, requests, cost }) => ({
    name,
    figures: [new Set(cells.map((cell) => cell.session)).size, requests, cost],
    place: { ...place, project: name === place.project ? undefined : name },
    colour: colourOf(name),
    isCurrent: name === place.project,
  }));
  const more = link({ ...place, all: "projects" }, `Show all ${projects.length} projects`);
  const listing = table(["sessions", "requests", "cost"], lines);
  fill(byId("projects"), listing, shown.length < projects.length ? more : []);
}

/**
 * @param {Sum<Listed>} sum
 * @returns {Line}
 */
function sessionLine({ name: session, cells, requests, cost }) {
  const { id, title, project, host, model, parent, isOff } = session;
  const days = [...new Set([cells[0]?.day, cells.at(-1)?.day])].filter((day) => day !== UNKNOWN);
  const facts = [parent && "sub-agent", project && folderName(project), host, model, days.join(" to ")];
  const off = isOff ? h("b", { class: "failed" }, "The governor is off. ") : [];
  const hint = [off, facts.filter(Boolean).join(" · ")];
  return { name: title ?? id, figures: [requests, cost], hint, place: { session: id } };
}

/** @param {Cell[]} cells */
function showRunning(cells) {
  const running = cells.filter((cell) => isRunning(cell.session));
  // By their ids, because any order by activity would move the rows at every request.
  const sums = sumBy(running, (cell) => cell.session).sort((one, other) =>
    one.name.id.localeCompare(other.name.id),
  );
  byId("running-section").hidden = sums.length === 0;
  fill(byId("running"), table(["requests", "cost"], sums.map(sessionLine)));
}

/**
 * @param {Cell[]} cells
 * @param {Place} place
 */
function showSessions(cells, place) {
  const words = (place.find ?? "").toLowerCase().split(/\s+/);
  let sums = sumBy(cells, (cell) => cell.session).filter(({ name: { id, title, project, host, model } }) => {
    const about = [id, title, project, host, model].join(" ").toLowerCase();
    return words.every((word) => about.includes(word));
  });
  const { part = "" } = place;
  const { sort } = partOf(place);
  /** @param {Sum<Listed>} sum */
  const sizeOf = (sum) => sum.name.parts[part] ?? 0;
  if (sort) {
    // A tool or a rule can have acted in a session although no later request shows it.
    sums = sums.filter((sum) => (sort === "kind" ? sizeOf(sum) > 0 : part in sum.name.parts));
    sums.sort((one, other) => sizeOf(other) - sizeOf(one));
  }

  const limit = Number(place.rows) || SESSION_ROWS;
  const lines = sums.slice(0, limit).map((sum) => {
    const line = sessionLine(sum);
    if (sort) {
      line.figures.push(`~${tokens(sizeOf(sum))}`);
      line.place.part = part;
    }
    return line;
  });
  const columns = ["requests", "cost", ...(sort ? ["tokens"] : [])];
  const more = link({ ...place, rows: 5 * limit }, `Show more of the ${sums.length} sessions`);
  fill(byId("sessions"), table(columns, lines), limit < sums.length ? more : []);
  fill(byId("session-count"), sums.length);
}

/** @param {Place} place */
function showFilters(place) {
  const { sort, name } = partOf(place);
  let ranking = name;
  if (sort === "kind") ranking = KINDS[name]?.name.toLowerCase() ?? name;
  if (place.part === "rule:changed") ranking = "what the rules leave out";
  const filters = {
    day: place.day,
    project: place.project && folderName(place.project),
    host: place.host,
    part: ranking && `by ${ranking}`,
  };
  const chips = Object.entries(filters)
    .filter(([, text]) => text)
    .map(([key, text]) => link({ ...place, [key]: undefined }, `${text} ✕`));
  fill(byId("filters"), chips);
}

/**
 * What the page leaves out to stay small, if anything.
 * @param {Listed[]} sessions
 */
export function leftOut(sessions) {
  const counts = Object.entries(LACKS).flatMap(([level, lacks]) => {
    const number = sessions.filter((session) => session.level === level).length;
    return number ? [`${number} without ${lacks.replaceAll("its", "their")}`] : [];
  });
  return counts.length
    ? `To stay small, this page holds only the dearest sessions in full. It has ${counts.join(", ")}. All are in the totals.`
    : "";
}

/**
 * The figures that can be added up from cells. Findings and savings cannot, so they are left out.
 * @param {Cell[]} cells
 * @param {Index} index
 * @param {Place} place
 * @returns {Summary}
 */
function summaryOf(cells, { summary, isPartial }, { day, project, host }) {
  const { cost, requests, sent, cached } = sumOf("all", cells);
  const isChoice = Boolean(day || project || host);
  const flags = [];
  if (day) flags.push("--since", day, "--until", day);
  if (project) flags.push("--project", project);
  if (host) flags.push("--host", host);
  const command = h("code", {}, ["governor", "audit", "--findings", ...flags].map(quoted).join(" "));
  const hint = ["For the findings and savings of this choice, run ", command, "."];
  const hits = sent ? `${((100 * cached) / sent).toFixed(1)}%` : "-";
  return {
    title: count(new Set(cells.map((cell) => cell.session)).size, "session"),
    about: [host && `of ${host}`, project && `in ${project}`, day && `on ${day}`].filter(Boolean).join(" "),
    findings: [],
    headlines: [
      { name: "Bill", figure: cost, detail: isChoice ? "of what you have chosen" : "" },
      { name: "Requests", figure: String(requests), detail: `${tokens(sent)} tokens sent in all` },
      { name: "Cache hits", figure: hits, detail: "of prompt tokens" },
    ],
    tables: [],
    notes: [...(isChoice && project !== UNKNOWN ? [hint] : []), ...(isPartial ? [] : summary.notes)],
  };
}

/**
 * @param {Index} index
 * @param {Place} place
 */
export function showOverview(index, place) {
  const cells = cellsOf(index.sessions);
  const coloured = sumBy(cells, (cell) => cell.project)
    .slice(0, COLOURS)
    .map((sum) => sum.name);
  /** @param {string} project */
  const colourOf = (project) => `var(--project-${coloured.indexOf(project) + 1})`;
  /** @param {("day" | "project" | "host")[]} keys */
  const matching = (...keys) =>
    cells.filter((cell) => keys.every((key) => !place[key] || cell[key] === place[key]));

  const chosen = matching("day", "project", "host");
  const isWhole = chosen.length === cells.length && !index.isPartial;
  showSummary(isWhole ? index.summary : summaryOf(chosen, index, place));
  fill(byId("zone"), index.zone);
  showRunning(cells);
  showDays(matching("project", "host"), colourOf, place);
  showProjects(matching("day", "host"), colourOf, place);
  showSessions(chosen, place);
  showFilters(place);
  byId("skip").setAttribute("href", address({ ...place, part: place.part ?? "all" }));
  const find = /** @type {HTMLInputElement} */ (byId("find"));
  if (find.value !== (place.find ?? "")) find.value = place.find ?? "";
  find.oninput = () => {
    remember({ find: find.value });
    showOverview(index, here());
  };
}
