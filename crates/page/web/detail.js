// One entry in full: its texts, what became of it, and for a condensing the texts that it replaced.

import { keepControl } from "page/controls.js";
import { byId, fill, h } from "page/dom.js";
import { clipped, prose, tokens } from "page/format.js";
import { address, link } from "page/place.js";
import { loadOriginal, messageOf, NoAnswer } from "page/source.js";
import { LEFT, SPEAKERS } from "page/terms.js";

const REF = /\b([0-9a-f]{12})\b/;

/**
 * One word for the rule that made an entry, or for what became of it. A message that is still there has none.
 * @param {Shown} entry
 */
export function wordFor({ rule, hiddenBy = "", kind }) {
  return rule ?? LEFT[hiddenBy] ?? (kind === "result" || !kind ? "kept" : "");
}

/** @param {Entry} entry */
export function nameOf({ label, tool, rule, kind, why }) {
  return label ?? tool ?? (rule === "condense" ? "older turns" : (kind ?? why));
}

/**
 * The place of an entry. Several can share an event: the calls of a reply, and the results of an eviction.
 * @param {string} session
 * @param {Entry} entry
 * @returns {NewPlace}
 */
export const placeOfEntry = (session, { seq, resultSeq, nth }) => ({
  session,
  event: seq,
  of: resultSeq,
  nth,
});

/**
 * A text with these ranges of lines marked.
 * @param {string} text
 * @param {LineRange[]} gaps
 */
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

/**
 * The lines of the shown text that hold a marker. In search output, a marker can follow a file's name.
 * @param {string} shown
 * @param {string | undefined} original
 * @param {string | undefined} ref
 * @returns {LineRange[]}
 */
function markersOf(shown, original, ref) {
  const theirs = new Set(original?.split("\n"));
  return shown.split("\n").flatMap((line, index) => {
    const looksLikeOne = /^[\s\d→:]*\[|\[.*left out/.test(line) || (ref && line.includes(ref));
    return looksLikeOne && !theirs.has(line) ? [[index + 1, index + 1]] : [];
  });
}

/**
 * An outline, in which each ref leads to its text.
 * @param {string} outline
 * @param {Session} session
 */
function withLinks(outline, { id, entries }) {
  const byRef = new Map(entries.filter((entry) => entry.kind).map((entry) => [entry.ref, entry]));
  return outline.split(REF).map((part) => {
    const entry = byRef.get(part);
    return entry ? link(placeOfEntry(id, entry), part) : part;
  });
}

/**
 * @param {string} name
 * @param {number} size
 * @param {Child} content
 */
function pane(name, size, content) {
  return h(
    "div",
    { class: "pane", "data-key": name },
    h("h3", {}, name, h("span", { class: "soft" }, ` ~${tokens(size)} tokens`)),
    h("pre", { tabindex: 0, role: "region", "aria-label": name }, content),
  );
}

/**
 * @param {Entry} condensing
 * @param {Session} session
 */
function replacedBy(condensing, { id, entries }) {
  const replaced = entries.filter(({ left = [] }) =>
    left.some(([seq, rule]) => seq === condensing.seq && rule === "condense"),
  );
  const lines = replaced.map((entry) =>
    link(
      placeOfEntry(id, entry),
      h("span", { class: "speaker" }, entry.kind ? SPEAKERS[entry.kind] : ""),
      clipped(nameOf(entry)),
      h("span", { class: "soft" }, tokens(entry.before)),
    ),
  );
  const size = replaced.reduce((sum, entry) => sum + entry.before, 0);
  return pane("Replaced", size, lines);
}

/**
 * @param {Entry} entry
 * @param {Session} session
 */
function fateOf(entry, { id, wasGoverned }) {
  /** @param {number} seq */
  const event = (seq, more = {}) => link({ session: id, event: seq, ...more }, `event ${seq}`);
  const left = (entry.left ?? []).map(([seq, rule]) => [
    ` It ${wasGoverned ? "was" : "would have been"} ${LEFT[rule]} at `,
    event(seq, rule === "evict" ? { of: entry.seq } : {}),
    ".",
  ]);
  const isBack = entry.left && !entry.hiddenBy && !entry.isGone;
  return [
    entry.resultSeq ? [" The result came at ", event(entry.resultSeq), "."] : [],
    left,
    entry.isQuoted ? " The outline quotes it word for word." : [],
    isBack ? " It is back in the context." : [],
  ];
}

/**
 * @param {Entry} entry
 * @param {Session} session
 * @param {string | undefined} original
 * @param {string | undefined} ref
 */
function panesOf(entry, session, original, ref) {
  const { shown, gaps = [], rule } = entry;
  const panes = [];
  if (rule === "condense") panes.push(replacedBy(entry, session));
  if (original !== undefined) panes.push(pane("Original", entry.before, marked(original, gaps)));
  if (shown !== undefined) {
    const content =
      rule === "condense" ? withLinks(shown, session) : marked(shown, markersOf(shown, original, ref));
    panes.push(pane(session.wasGoverned ? "Shown" : "Proposed", entry.after, content));
  }
  return panes;
}

/** What is being shown. A text is loaded again only if something about it has changed. */
const open = { identity: "", address: "" };

/**
 * Shows an entry of a session, or else the words for `nothing`.
 * @param {Entry | undefined} entry
 * @param {Session} session
 * @param {string} nothing
 */
export async function showDetail(entry, session, nothing) {
  const detail = byId("detail");
  const identity = JSON.stringify([session.id, entry ?? nothing, session.controls]);
  if (identity === open.identity) return;
  open.identity = identity;
  if (!entry) {
    open.address = "";
    fill(detail, h("p", { class: "soft" }, nothing));
    return;
  }

  const source = session.entries.find((other) => other.seq === entry.resultSeq && other.kind) ?? entry;
  let original;
  let failure;
  try {
    original = await loadOriginal(source);
  } catch (error) {
    failure = error;
  }
  if (identity !== open.identity) return;
  // The page is drawn again when the server is back, and then it asks once more.
  if (failure instanceof NoAnswer) open.identity = "";

  const { rule, kind } = entry;
  const what = rule ?? (kind === "result" ? `kept${entry.left ? " on arrival" : ""}` : kind);
  const about = [`Event ${entry.seq}, ${what}. ${entry.why}`, fateOf(entry, session)];
  const panes = panesOf(entry, session, original, source.ref);
  const lack = failure
    ? prose(`The text could not be loaded. ${messageOf(failure)}`)
    : "This page holds no text for it.";
  const key = address(placeOfEntry(session.id, entry));
  fill(
    detail,
    h("h3", {}, source.hasFailed ? h("span", { class: "failed" }, "Failed: ") : [], nameOf(entry)),
    h("p", { class: "soft" }, about, source.ref ? ` Its ref is ${source.ref}.` : ""),
    h("p", {}, keepControl(session, source), (failure || panes.length === 0) && entry.before ? lack : []),
    h("div", { class: "texts", "data-key": key }, panes),
  );
  if (key === open.address) return;
  open.address = key;
  for (const text of detail.querySelectorAll("pre")) {
    const first = text.querySelector("mark");
    if (first) text.scrollTop = first.offsetTop - text.offsetTop - 60;
  }
}
