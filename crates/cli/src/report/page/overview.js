// All sessions: their cost by day and by project, and the list that leads to each.

import { byId, dollars, h, tokens } from "./dom.js";
import { here, link, remember } from "./place.js";
import { table } from "./summary.js";
import { KINDS } from "./terms.js";

const UNKNOWN = "unknown";
/** So many projects get a colour of their own, and so many rows are listed at first. */
const COLOURS = 6;
const PROJECT_ROWS = 10;
const SESSION_ROWS = 20;
const DAY_MS = 86_400_000;
/** Days without a request are drawn as gaps, unless that would take more bars than this. */
const MAX_DAYS = 120;

/** What the page lacks of a session at each level. */
export const LACKS = {
  decisions: "the texts of its decisions",
  chart: "its decisions",
  tables: "its chart and its decisions",
  listed: "all its details",
};

const folderName = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path;

/** Adds up cells by a key, the dearest first. */
function sumBy(cells, key) {
  const sums = [...Map.groupBy(cells, key)].map(([name, cells]) => ({
    name,
    cells,
    requests: cells.reduce((sum, cell) => sum + cell.requests, 0),
    usd: cells.some((cell) => cell.usd !== null) ? cells.reduce((sum, cell) => sum + cell.usd, 0) : null,
  }));
  return sums.sort((one, other) => other.usd - one.usd || other.requests - one.requests);
}

function calendar(days) {
  const dated = days.filter((day) => day !== UNKNOWN).sort();
  const length = (Date.parse(dated.at(-1)) - Date.parse(dated[0])) / DAY_MS + 1;
  const nth = (_, index) => new Date(Date.parse(dated[0]) + index * DAY_MS).toISOString().slice(0, 10);
  return length <= MAX_DAYS ? Array.from({ length }, nth) : dated;
}

function showDays(cells, colourOf, place) {
  const inDollars = cells.some((cell) => cell.usd);
  const size = (sum) => (inDollars ? (sum.usd ?? 0) : sum.requests);
  const shown = (value) => (inDollars ? dollars(value) : `${value} requests`);
  const sums = new Map(sumBy(cells, (cell) => cell.day).map((sum) => [sum.name, sum]));
  const days = calendar([...sums.keys()]);
  const top = days.reduce((most, day) => Math.max(most, sums.has(day) ? size(sums.get(day)) : 0), 0);
  const bar = (day) => {
    if (!sums.has(day)) return h("span");
    const parts = sumBy(sums.get(day).cells, (cell) => colourOf(cell.project)).map((part) =>
      h("i", { style: `height: ${(100 * size(part)) / top}%; background: ${part.name}` }),
    );
    const anchor = link({ ...place, day: day === place.day ? undefined : day }, parts);
    anchor.title = anchor.ariaLabel = `${day}: ${shown(size(sums.get(day)))}`;
    anchor.ariaCurrent = day === place.day;
    return anchor;
  };
  byId("days-section").hidden = days.length === 0;
  byId("days").replaceChildren(...days.map(bar));
  byId("days-top").textContent = shown(top);
  const isGapless = Date.parse(days.at(-1)) - Date.parse(days[0]) < days.length * DAY_MS;
  const range = [days[0], isGapless ? "" : "idle days left out", days.at(-1)];
  byId("days-range").replaceChildren(...range.map((text) => h("span", {}, text ?? "")));
}

function showProjects(cells, colourOf, place) {
  const projects = sumBy(cells, (cell) => cell.project);
  const shown = place.all === "projects" ? projects : projects.slice(0, PROJECT_ROWS);
  const row = ({ name, cells, requests, usd }) => ({
    cells: [name, new Set(cells.map((cell) => cell.session)).size, requests, dollars(usd)],
    place: { ...place, project: name === place.project ? undefined : name },
  });
  const listing = table(["sessions", "requests", "cost"], shown.map(row));
  for (const [index, name] of listing.querySelectorAll(".clipped").entries()) {
    name.prepend(h("i", { class: "swatch", style: `background: ${colourOf(shown[index].name)}` }));
  }
  const more = link({ ...place, all: "projects" }, `Show all ${projects.length} projects`);
  byId("projects").replaceChildren(listing, shown.length < projects.length ? more : "");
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
  if (place.part) sums = sums.filter(hasPart).sort((one, other) => partOf(other) - partOf(one));

  const row = (sum) => {
    const { id, title, project, host, model } = sum.name;
    const day = sum.cells.at(-1).day;
    return {
      cells: [
        title ?? id,
        sum.requests,
        dollars(sum.usd),
        ...(place.part ? [`~${tokens(partOf(sum))}`] : []),
      ],
      hint: [project && folderName(project), host, model, day !== UNKNOWN && day].filter(Boolean).join(" · "),
      place: { session: id, part: place.part },
    };
  };
  const limit = Number(place.rows) || SESSION_ROWS;
  const columns = ["requests", "cost", ...(place.part ? ["tokens"] : [])];
  const more = link({ ...place, rows: 5 * limit }, `Show more of the ${sums.length} sessions`);
  byId("sessions").replaceChildren(
    table(columns, sums.slice(0, limit).map(row)),
    limit < sums.length ? more : "",
  );
  byId("session-count").textContent = sums.length;
}

function showFilters(place) {
  const [sort, name] = place.part?.split(/:(.*)/s) ?? [];
  const part = sort && `by ${sort === "kind" ? KINDS[name]?.[0].toLowerCase() : name}`;
  const chips = Object.entries({ day: place.day, project: place.project && folderName(place.project), part })
    .filter(([, text]) => text)
    .map(([key, text]) => link({ ...place, [key]: undefined }, `${text} ✕`));
  byId("filters").replaceChildren(...chips);
}

function showLeftOut(sessions) {
  const counts = Object.entries(LACKS).flatMap(([level, lacks]) => {
    const number = sessions.filter((session) => session.level === level).length;
    return number ? [`${number} without ${lacks.replaceAll("its", "their")}`] : [];
  });
  byId("left-out").textContent = counts.length
    ? `To stay small, this page holds only the dearest sessions in full. It has ${counts.join(", ")}. All are in the totals.`
    : "";
}

export function showOverview({ sessions, zone }, place) {
  const cells = sessions.flatMap((session) =>
    (session.days.length ? session.days : [[null, 0, null]]).map(([day, requests, usd]) => {
      return { session, project: session.project ?? UNKNOWN, day: day ?? UNKNOWN, requests, usd };
    }),
  );
  const coloured = sumBy(cells, (cell) => cell.project)
    .slice(0, COLOURS)
    .map((sum) => sum.name);
  const colourOf = (project) => `var(--project-${coloured.indexOf(project) + 1})`;
  const matching = (...keys) =>
    cells.filter((cell) => keys.every((key) => !place[key] || cell[key] === place[key]));

  byId("zone").textContent = zone;
  showDays(matching("project"), colourOf, place);
  showProjects(matching("day"), colourOf, place);
  showSessions(matching("day", "project"), place);
  showFilters(place);
  showLeftOut(sessions);
  byId("find").value = place.find ?? "";
  byId("find").oninput = ({ target }) => {
    remember({ find: target.value });
    showSessions(matching("day", "project"), here());
  };
}
