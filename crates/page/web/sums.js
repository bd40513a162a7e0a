// Adds up what the sessions spent, by any day, project or session.

import { dollars } from "page/format.js";

export const UNKNOWN = "unknown";

/**
 * @param {Listed[]} sessions
 * @returns {Cell[]}
 */
export function cellsOf(sessions) {
  return sessions.flatMap((session) => {
    /** @type {Day[]} */
    const days = session.days.length ? session.days : [[null, 0, null, false, 0, 0]];
    const { host } = session;
    const project = session.project ?? UNKNOWN;
    return days.map(([day, requests, usd, isIncomplete, sent, cached]) => {
      return { session, project, host, day: day ?? UNKNOWN, requests, usd, isIncomplete, sent, cached };
    });
  });
}

/**
 * @template Name
 * @param {Name} name
 * @param {Cell[]} cells
 * @returns {Sum<Name>}
 */
export function sumOf(name, cells) {
  /** @param {"usd" | "requests" | "sent" | "cached"} field */
  const sum = (field) => cells.reduce((sum, cell) => sum + (cell[field] ?? 0), 0);
  const usd = cells.some((cell) => cell.usd !== null) ? sum("usd") : null;
  const isIncomplete = cells.some((cell) => cell.isIncomplete);
  const cost = usd === null && !isIncomplete ? "-" : dollars(usd, isIncomplete);
  return { name, cells, usd, cost, requests: sum("requests"), sent: sum("sent"), cached: sum("cached") };
}

/**
 * The sum for each name, the dearest first.
 * @template Name
 * @param {Cell[]} cells
 * @param {(cell: Cell) => Name} nameOf
 */
export function sumBy(cells, nameOf) {
  const sums = [...Map.groupBy(cells, nameOf)].map(([name, cells]) => sumOf(name, cells));
  return sums.sort((one, other) => (other.usd ?? 0) - (one.usd ?? 0) || other.requests - one.requests);
}
