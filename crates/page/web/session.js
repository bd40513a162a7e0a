// One session: what the model sees now, the chart of its requests, and its decisions.

import { showChart } from "./chart.js";
import { showDecisions } from "./decisions.js";
import { nameOf, placeOfEntry, wordFor } from "./detail.js";
import { byId, h, tokens } from "./dom.js";
import { go, here, link } from "./place.js";
import { ask, isLive } from "./source.js";
import { showSummary, table } from "./summary.js";
import { KINDS, LARGEST } from "./terms.js";

/** So many texts are listed at first of those in the context, and of those that have left. */
const TEXT_ROWS = 8;

function pointsOf({ requests, summary }) {
  const breaks = summary.tables.find(({ key }) => key === "breaks")?.rows ?? [];
  return requests.map(([number, seq, untouched, governed, marks], index) => {
    const [cause, , lost, cost] = breaks.find(({ event }) => event === seq)?.cells ?? [];
    const cacheBreak =
      cause && `✕ The cache broke here (${cause}). ${lost} tokens were paid for again, for ${cost}.`;
    const after = requests[index - 1]?.[1] ?? 0;
    const allMarks = cause ? [...marks, "cacheBreak"] : marks;
    return { number, seq, after, untouched, governed: governed ?? untouched, marks: allMarks, cacheBreak };
  });
}

function entriesOf({ entries, explanations }) {
  let nth = 0;
  return entries.map((entry, index) => {
    nth = entries[index - 1]?.seq === entry.seq ? nth + 1 : 0;
    const why = explanations[entry.reason ?? `rule:${entry.rule}`] ?? "";
    return { ...entry, why, nth: (!entry.resultSeq && nth) || undefined };
  });
}

/** The index of the first request that was made after an event, or whose reply that event is. */
const requestAfter = (points, seq) => points.findLastIndex((point) => point.seq < seq) + 1;

/** The index of the request that a place is about: the one that it names, that carries its event, or has most of its kind. */
function requestAt(points, { request, event, part }) {
  if (request) return points.findIndex((point) => point.number >= Number(request));
  if (event) return requestAfter(points, Number(event));
  const kind = Object.keys(KINDS).findIndex((name) => part === `kind:${name}`);
  const sizes = points.map((point) => Math.max(point.untouched[kind], point.governed[kind]));
  return kind < 0 ? undefined : sizes.reduce((most, size, at) => (size > sizes[most] ? at : most), 0);
}

/** A button that overrules the governor. The page shows the outcome when the journal has it. */
function controlButton(name, question, key = name) {
  const button = h("button", { type: "button", "data-key": key }, name);
  button.onclick = () =>
    ask(question).catch(({ message }) => {
      byId("trouble").textContent = message;
    });
  return button;
}

function keepButton({ id, controls }, { ref, kind, isGone }) {
  if (!controls || !ref || !kind || isGone) return [];
  if (controls.kept.includes(ref))
    return h("span", { class: "soft", "data-key": ref, tabindex: -1 }, "Kept for good");
  return controlButton("Keep", { ask: "keep", session: id, ref }, ref);
}

function showNow(session, place) {
  const { id, entries, status, controls, wasGoverned } = session;
  const held = entries.filter(({ kind, isGone }) => kind && !isGone);
  const hasLeft = (entry) => wasGoverned && entry.hiddenBy && !controls?.kept.includes(entry.ref);
  const list = (key, title, texts) => {
    const shown = place.all === key ? texts : texts.slice(0, TEXT_ROWS);
    const row = (entry) => ({
      cells: [nameOf(entry), `~${tokens(entry.after)}`, session.keepButton(entry)],
      hint: [entry.kind, hasLeft(entry) ? wordFor({ hiddenBy: entry.hiddenBy }) : entry.rule]
        .filter(Boolean)
        .join(", "),
      place: placeOfEntry(id, entry),
    });
    byId(key).replaceChildren(
      h("h3", {}, title, h("span", { class: "soft" }, ` ${texts.length} texts`)),
      table(["tokens", ""], shown.map(row)),
      shown.length < texts.length ? link({ ...place, all: key }, "Show all") : "",
    );
  };
  const isOutlined = wasGoverned && held.some((entry) => entry.hiddenBy === "condense");
  const outline = isOutlined ? [entries.findLast((entry) => entry.rule === "condense")] : [];
  list("seen", "The model sees", [...outline, ...held.filter((entry) => !hasLeft(entry)).reverse()]);
  list(
    "left",
    "Has left",
    held.filter(hasLeft).sort((one, other) => other.before - one.before),
  );
  byId("status").textContent = status;
  const [word, state] = controls?.isOff ? ["on", "The governor is off."] : ["off", "The governor is on."];
  const toggle = controls ? [state, controlButton(`Turn ${word}`, { ask: word, session: id }, "switch")] : [];
  byId("switch").replaceChildren(...toggle);
}

/** Returns the element that the place is about, if any. `isUpdate` says that only the journal has changed. */
export function showSession(details, place, isUpdate) {
  const { id, title, project } = details.listed;
  const [points, entries] = [pointsOf(details), entriesOf(details)];
  const session = { ...details, id, entries, isUpdate, keepButton: (entry) => keepButton(session, entry) };
  showSummary(details.summary, id);
  byId("prompt").textContent = [title, project].filter(Boolean).join(" · ");
  byId("now").hidden = !isLive;
  byId("context").hidden = points.length === 0;
  byId("decisions").hidden = entries.length === 0;
  if (isLive) showNow(session, place);

  const request = requestAt(points, place);
  const choose = (index) => {
    const { all } = here();
    go({ session: id, all, request: points[index].number });
  };
  const pointAt = points.length > 0 ? showChart(points, details, choose) : () => {};
  if (request !== undefined) pointAt(request);

  // A cache break names the event of a reply, but it is about that reply's request.
  const isBreak =
    points[request]?.cacheBreak && points[request].seq === Number(place.event) && !place.rule && !place.nth;
  const asked = place.request || isBreak ? points[request] : undefined;
  const onPick = ({ seq }) => pointAt(requestAfter(points, seq));
  const named = entries.length > 0 && showDecisions(session, isBreak ? {} : place, asked, onPick);

  const [sort, name] = place.part?.split(/:(.*)/s) ?? [];
  const isListed = sort === "kind" ? entries.some(({ kind }) => LARGEST[name]?.[1].includes(kind)) : sort;
  if ((named && !isBreak) || (isListed && entries.length > 0)) return byId("list");
  return request !== undefined && points.length > 0 ? byId("chart") : undefined;
}
