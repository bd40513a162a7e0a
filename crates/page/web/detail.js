// One entry in full: its texts, what became of it, and for a condensing the texts that it replaced.

import { byId, clipped, h, tokens } from "./dom.js";
import { link } from "./place.js";
import { loadOriginal } from "./source.js";
import { LEFT } from "./terms.js";

const REF = /\b([0-9a-f]{12})\b/;

/** One word for an entry: the rule that made it, what became of it, or what kind of text it is. */
export function wordFor({ rule, hiddenBy, kind }) {
  return rule ?? LEFT[hiddenBy] ?? (kind === "result" || !kind ? "kept" : kind);
}

export function nameOf({ label, tool, rule, kind, why }) {
  return label ?? tool ?? (rule === "condense" ? "older turns" : (kind ?? why));
}

/** The place of an entry. Several can share an event: the calls of a reply, and the results of an eviction. */
export const placeOfEntry = (session, { seq, resultSeq, nth }) => ({
  session,
  event: seq,
  of: resultSeq,
  nth,
});

/** A text with these ranges of lines marked. */
function marked(text, gaps) {
  const lines = text.split(/(?<=\n)/);
  let done = 0;
  const parts = gaps.flatMap(([first, last]) => {
    const start = Math.max(done, first - 1);
    const kept = lines.slice(done, start).join("");
    done = last;
    return [kept, h("mark", {}, lines.slice(start, last).join(""))];
  });
  return [...parts, lines.slice(done).join("")];
}

/** The lines of the shown text that hold a marker. In search output, a marker can follow a file's name. */
function markersOf({ original, shown, ref }) {
  const theirs = new Set(original?.split("\n"));
  const isMarker = (line) =>
    !theirs.has(line) && (/^[\s\d→:]*\[|\[.*left out/.test(line) || (ref && line.includes(ref)));
  return shown.split("\n").flatMap((line, index) => (isMarker(line) ? [[index + 1, index + 1]] : []));
}

/** An outline, in which each ref leads to its text. */
function withLinks(outline, { id, entries }) {
  const byRef = new Map(entries.filter((entry) => entry.kind).map((entry) => [entry.ref, entry]));
  return outline
    .split(REF)
    .map((part) => (byRef.has(part) ? link(placeOfEntry(id, byRef.get(part)), part) : part));
}

function pane(name, size, content) {
  return h(
    "div",
    { class: "pane" },
    h("h3", {}, name, h("span", { class: "soft" }, ` ~${tokens(size)} tokens`)),
    h("pre", { tabindex: 0, role: "region", "aria-label": name }, content),
  );
}

function replacedBy(condensing, { id, entries }) {
  const replaced = entries.filter(({ left = [] }) =>
    left.some(([seq, rule]) => seq === condensing.seq && rule === "condense"),
  );
  const line = (entry) =>
    link(
      placeOfEntry(id, entry),
      h("span", { class: "rule kept" }, entry.kind),
      clipped(nameOf(entry)),
      h("span", { class: "soft" }, tokens(entry.before)),
    );
  const size = replaced.reduce((sum, entry) => sum + entry.before, 0);
  return pane("Replaced", size, replaced.map(line));
}

function fateOf(entry, { id, wasGoverned }) {
  const event = (seq, more = {}) => link({ session: id, event: seq, ...more }, `event ${seq}`);
  const left = (entry.left ?? []).map(([seq, rule]) => [
    ` It ${wasGoverned ? "was" : "would have been"} ${LEFT[rule]} at `,
    event(seq, rule === "evict" ? { of: entry.seq } : {}),
    ".",
  ]);
  const isBack = entry.left && !entry.hiddenBy && !entry.isGone;
  return [
    entry.resultSeq ? [" The result came at ", event(entry.resultSeq), "."] : [],
    ...left,
    isBack ? " It is back in the context." : [],
  ];
}

/** What is being shown, so that a live page does not redraw a text that the user is reading. */
let shownDetail;

/** Shows an entry of a session, or else the words for `nothing`. */
export async function showDetail(entry, session, nothing) {
  const identity = JSON.stringify([session.id, entry ?? nothing, session.controls]);
  if (identity === shownDetail) return;
  shownDetail = identity;
  if (!entry) return byId("detail").replaceChildren(h("p", { class: "soft" }, nothing));

  const source = session.entries.find((other) => other.seq === entry.resultSeq && other.kind) ?? entry;
  let original = loadOriginal(source);
  if (original instanceof Promise) original = await original.catch(() => undefined);
  if (identity !== shownDetail) return;

  const { shown, gaps = [], rule, kind } = entry;
  const shownName = session.wasGoverned ? "Shown" : "Proposed";
  const panes = [];
  if (rule === "condense") panes.push(replacedBy(entry, session));
  if (original !== undefined) panes.push(pane("Original", entry.before, marked(original, gaps)));
  if (shown !== undefined) {
    const content =
      rule === "condense"
        ? withLinks(shown, session)
        : marked(shown, markersOf({ ...source, original, shown }));
    panes.push(pane(shownName, entry.after, content));
  }
  const what = rule ?? (kind === "result" ? `kept${entry.left ? " on arrival" : ""}` : kind);
  const about = [`Event ${entry.seq}, ${what}. ${entry.why}`, ...fateOf(entry, session)];
  byId("detail").replaceChildren(
    h("h3", {}, nameOf(entry)),
    h("p", { class: "soft" }, about, source.ref ? ` Its ref is ${source.ref}.` : ""),
    h("p", {}, session.keepButton(source)),
    h(
      "div",
      { class: "texts" },
      panes.length ? panes : h("p", { class: "soft" }, "This page holds no text for it."),
    ),
  );
  for (const first of byId("detail").querySelectorAll("mark:first-of-type")) {
    first.parentNode.scrollTop = first.offsetTop - first.parentNode.offsetTop - 60;
  }
}
