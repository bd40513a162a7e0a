// One session: its story, what the model sees now, the chart of its requests, and its decisions.

import { showChart } from "page/chart.js";
import { showDecisions } from "page/decisions.js";
import { byId, fill } from "page/dom.js";
import { showNow } from "page/now.js";
import { go, here, partOf } from "page/place.js";
import { isLive } from "page/source.js";
import { showStory } from "page/story.js";
import { showSummary } from "page/summary.js";
import { KINDS, LARGEST } from "page/terms.js";

/**
 * @param {Details} details
 * @returns {Point[]}
 */
function pointsOf({ requests, summary, switches, listed }) {
  const allBreaks = summary.tables.find(({ key }) => key === "breaks")?.rows ?? [];
  const breaks = allBreaks.filter(({ session }) => session === listed.id);
  return requests.map(([number, seq, untouched, governed, ownMarks], index) => {
    const after = requests[index - 1]?.[1] ?? 0;
    const marks = [...ownMarks];
    for (const [at, isOn] of switches) {
      if (at > after && at < seq) marks.push(isOn ? "on" : "off");
    }
    let cacheBreak = "";
    const [cause, , lost, cost] = breaks.find(({ event }) => event === seq)?.cells ?? [];
    if (cause) {
      cacheBreak = `✕ The cache broke here (${cause}). ${lost} tokens were paid for again, for ${cost}.`;
      marks.push("cacheBreak");
    }
    const isOff = switches.findLast(([at]) => at < seq)?.[1] === false;
    return { number, seq, after, untouched, governed: governed ?? untouched, marks, cacheBreak, isOff };
  });
}

/**
 * @param {Details} details
 * @returns {Entry[]}
 */
function entriesOf({ entries, explanations, story, switches, listed }) {
  const failures = story.flatMap((prompt) => prompt.failures).filter(({ session }) => session === listed.id);
  const failed = new Set(failures.map(({ event }) => event));
  const all = entries.length > 0 ? [...entries, ...switches.map(switchEntry)] : [];
  all.sort((one, other) => one.seq - other.seq);
  let nth = 0;
  return all.map((entry, index) => {
    nth = all[index - 1]?.seq === entry.seq ? nth + 1 : 0;
    return {
      ...entry,
      why: explanations[entry.reason ?? `rule:${entry.rule}`] ?? "",
      nth: entry.resultSeq || nth === 0 ? undefined : nth,
      hasFailed: entry.kind === "result" && failed.has(entry.seq),
    };
  });
}

/**
 * @param {[seq: number, isOn: boolean]} change
 * @returns {Shown}
 */
function switchEntry([seq, isOn]) {
  const rule = isOn ? "on" : "off";
  const label = `The user switched the governor ${rule}`;
  return { seq, rule, label, kind: null, reason: null, tool: null, before: 0, after: 0 };
}

/**
 * The index of the first request that was made after an event, or whose reply that event is.
 * @param {Point[]} points
 * @param {number} seq
 */
const requestAfter = (points, seq) => points.findLastIndex((point) => point.seq < seq) + 1;

/**
 * The index of the request that a place is about: the one that it names, that carries its event, or has most of its kind.
 * @param {Point[]} points
 * @param {Place} place
 */
function requestAt(points, { request, event, part }) {
  if (request) return points.findIndex((point) => point.number >= Number(request));
  if (event) return requestAfter(points, Number(event));
  const kind = Object.keys(KINDS).findIndex((name) => part === `kind:${name}`);
  if (kind < 0) return undefined;
  const sizes = points.map((point) => Math.max(point.untouched[kind] ?? 0, point.governed[kind] ?? 0));
  return sizes.indexOf(sizes.reduce((most, size) => Math.max(most, size), 0));
}

/**
 * What is wrong with the event that a place names, if anything.
 * @param {Details} details
 * @param {Place} place
 */
export function problemWith({ lastEvent }, { event }) {
  const isKnown = event === undefined || (/^[1-9]\d*$/.test(event) && !(Number(event) > lastEvent));
  return isKnown ? "" : `This session has no event ${event}.`;
}

/**
 * Returns the element that the place is about, if any.
 * @param {Details} details
 * @param {Place} place
 * @param {{ isUpdate: boolean, isNew: boolean }} occasion Whether only the journal has changed, or else the session.
 * @returns {HTMLElement | undefined}
 */
export function showSession(details, place, { isUpdate, isNew }) {
  const { id, title, project, isOff } = details.listed;
  const points = pointsOf(details);
  const entries = entriesOf(details);
  const session = { ...details, id, entries, isUpdate };
  showSummary(details.summary, id);
  fill(byId("prompt"), [title, project].filter(Boolean).join(" · "));
  byId("off").hidden = !isOff;
  byId("now").hidden = !isLive;
  byId("context").hidden = points.length === 0;
  byId("decisions").hidden = entries.length === 0;
  const prompt = showStory(session, place, isNew);
  if (isLive) showNow(session, place);

  const index = problemWith(details, place) ? undefined : requestAt(points, place);
  const request = index === undefined ? undefined : points[index];
  /** @param {Point} point */
  const choose = ({ number }) => go({ session: id, all: here().all, request: number });
  const pointAt = showChart(points, session, choose);
  if (index !== undefined && !isUpdate) pointAt(index);

  // A cache break names the event of a reply, but it is about that reply's request.
  const isBreak = request?.cacheBreak && request.seq === Number(place.event) && !place.rule && !place.nth;
  const isAboutRequest = isBreak || place.part === "chart";
  /** @param {Entry} entry */
  const onPick = ({ seq }) => pointAt(requestAfter(points, seq));
  const asked = place.request || isAboutRequest ? request : undefined;
  const named = entries.length > 0 && showDecisions(session, isAboutRequest ? {} : place, asked, onPick);

  const { sort, name } = partOf(place);
  const isListed = entries.some(({ kind }) =>
    sort === "kind" ? kind && LARGEST[name]?.kinds.includes(kind) : sort,
  );
  if ((named && !isAboutRequest) || isListed) return byId("list");
  return index !== undefined && points.length > 0 ? byId("chart") : prompt;
}
