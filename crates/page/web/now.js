// What the model sees at the end of a live page's session, and what has left.

import { keepControl, switchControl } from "page/controls.js";
import { nameOf, placeOfEntry } from "page/detail.js";
import { byId, fill, h } from "page/dom.js";
import { count, tokens } from "page/format.js";
import { isRunning } from "page/overview.js";
import { address, link } from "page/place.js";
import { table } from "page/summary.js";
import { LEFT, SPEAKERS } from "page/terms.js";

/** So many texts are listed at first of those in the context, and of those that have left. */
const TEXT_ROWS = 8;

/**
 * The places of the texts that each list shows.
 * @type {Record<string, string[]>}
 */
const listedPlaces = {};
/** Draws the lists as they would be if the reader were not using them. */
let catchUp = () => {};

/**
 * @param {Session} session
 * @param {Entry} entry
 */
function hasLeft({ wasGoverned, controls }, { hiddenBy, isQuoted, ref = "" }) {
  return wasGoverned && hiddenBy !== undefined && !isQuoted && !controls?.kept.includes(ref);
}

/**
 * @param {Session} session
 * @param {Entry} entry
 * @returns {Line}
 */
function lineOf(session, entry) {
  let fate = entry.rule;
  if (hasLeft(session, entry)) fate = LEFT[entry.hiddenBy ?? ""] ?? fate;
  else if (entry.isQuoted && session.wasGoverned) fate = "quoted in the outline";
  return {
    name: nameOf(entry),
    figures: [`~${tokens(entry.after)}`, keepControl(session, entry)],
    hint: [entry.kind && SPEAKERS[entry.kind], fate].filter(Boolean).join(", "),
    place: placeOfEntry(session.id, entry),
  };
}

/**
 * @param {Session} session
 * @param {Place} place
 * @param {string} key
 * @param {string} title
 * @param {Entry[]} texts
 */
function showList(session, place, key, title, texts) {
  const list = byId(key);
  /** @param {Entry} entry */
  const addressOf = (entry) => address(placeOfEntry(session.id, entry));
  let shown = place.all === key ? texts : texts.slice(0, TEXT_ROWS);
  // No row moves while the reader is about to click it, or has just kept it.
  if (session.isUpdate && byId("lists").matches(":hover, :has(:focus-visible)")) {
    const entries = new Map(session.entries.map((entry) => [addressOf(entry), entry]));
    shown = (listedPlaces[key] ?? []).flatMap((listed) => entries.get(listed) ?? []);
  }
  listedPlaces[key] = shown.map(addressOf);
  const lines = shown.map((entry) => lineOf(session, entry));
  const isCut = place.all !== key && texts.length > TEXT_ROWS;
  fill(
    list,
    h("h3", {}, title, h("span", { class: "soft" }, ` ${count(texts.length, "text")}`)),
    table(["tokens", ""], lines),
    isCut ? link({ session: session.id, all: key }, "Show all") : [],
  );
}

/**
 * @param {Session} session
 * @param {Place} place
 */
export function showNow(session, place) {
  const { entries, wasGoverned } = session;
  const held = entries.filter(({ kind, isGone }) => kind && !isGone);
  const isOutlined = wasGoverned && held.some((entry) => entry.hiddenBy === "condense");
  const outline = isOutlined ? entries.filter((entry) => entry.rule === "condense").slice(-1) : [];
  const seen = [...outline, ...held.filter((entry) => !hasLeft(session, entry)).reverse()];
  const left = held
    .filter((entry) => hasLeft(session, entry))
    .sort((one, other) => other.before - one.before);
  const isNow = isRunning(session.listed);
  fill(byId("now-title"), isNow ? "Now" : "At its end");
  showList(session, place, "seen", isNow ? "The model sees" : "The model saw", seen);
  showList(session, place, "left", isNow ? "Has left" : "Had left", left);
  fill(byId("status"), session.status ?? "");
  fill(byId("switch"), switchControl(session));
  catchUp = () => showNow({ ...session, isUpdate: true }, place);
}

for (const leaving of ["pointerleave", "focusout"]) {
  byId("lists").addEventListener(leaving, () => setTimeout(() => catchUp()));
}
