// The list of a session's decisions and texts. Only the rows in view exist.

import { nameOf, placeOfEntry, showDetail, wordFor } from "page/detail.js";
import { byId, fill, h, moved, targetOf } from "page/dom.js";
import { clipped, tokens } from "page/format.js";
import { address, link, partOf, remember } from "page/place.js";
import { LARGEST, SPEAKERS } from "page/terms.js";

/** As in the style sheet. */
const ROW_HEIGHT = 30;
const ROWS_DRAWN = 30;
const EVERYTHING = "all, with messages";

/** The address of the entry that is open. It stays open when the journal changes. */
let openAddress = "";

/**
 * @param {Entry} entry
 * @param {number} index
 * @param {number} count
 * @param {boolean} isChosen
 */
function row(entry, index, count, isChosen) {
  const sizes = entry.rule ? `${tokens(entry.before)} → ${tokens(entry.after)}` : tokens(entry.before);
  const place = { "aria-posinset": index + 1, "aria-setsize": count, style: `top: ${index * ROW_HEIGHT}px` };
  const speaker = entry.kind ? SPEAKERS[entry.kind] : "governor";
  return h(
    "div",
    { id: `row-${index}`, class: "row", role: "option", "aria-selected": isChosen, ...place },
    h("span", { class: `speaker ${speaker}` }, speaker),
    entry.hasFailed ? h("b", { class: "failed" }, "failed") : [],
    clipped(nameOf(entry)),
    h("span", { class: entry.rule || entry.hiddenBy ? "rule" : "rule kept" }, wordFor(entry)),
    h("span", { class: "soft" }, entry.before ? sizes : ""),
  );
}

/** @param {Entry} entry */
const isDecided = ({ kind }) => !kind || kind === "result";

/**
 * The lists that the user can choose among, by name. An empty one is left out.
 * @param {Entry[]} entries
 */
function groupsOf(entries) {
  const groups = new Map([
    ["changed", entries.filter((entry) => entry.rule)],
    ["all", entries.filter(isDecided)],
    ["failed", entries.filter((entry) => entry.hasFailed)],
    ...[...Map.groupBy(entries, wordFor)].sort(([one], [other]) => one.localeCompare(other)),
    [EVERYTHING, entries],
  ]);
  for (const { name, kinds } of Object.values(LARGEST)) {
    const members = entries.filter(({ kind }) => kind && kinds.includes(kind));
    members.sort((one, other) => other.before - one.before);
    groups.set(name, members);
  }
  return new Map([...groups].filter(([name, members]) => name && members.length > 0));
}

/**
 * The entry that a place names. For a request it is the first decision since the request before, or its first result.
 * @param {Entry[]} entries
 * @param {Place} place
 * @param {Point | undefined} request
 */
function entryAt(entries, { event, of, nth }, request) {
  if (!event && request) {
    const own = entries.filter(
      (entry) => entry.seq > request.after && entry.seq <= request.seq && isDecided(entry),
    );
    return own.find((entry) => !entry.kind) ?? own.find((entry) => entry.rule) ?? own[0];
  }
  const own = entries.filter((entry) => entry.seq === Number(event));
  return own.find((entry) =>
    of ? entry.resultSeq === Number(of) : entry.nth === (Number(nth) || undefined),
  );
}

/**
 * @param {Entry} entry
 * @param {string[]} words
 */
function matches(entry, words) {
  const { seq, ref = "", reason, why } = entry;
  const about = `${seq} ${wordFor(entry)} ${nameOf(entry)} ${reason ?? ""} ${why}`.toLowerCase();
  return words.every((word) => about.includes(word) || (word.length >= 6 && ref.startsWith(word)));
}

/**
 * The name of the list to show: the first that the place asks for, among those that hold the entry.
 * @param {Map<string, Entry[]>} groups
 * @param {Place} place
 * @param {Entry | undefined} entry
 * @param {string | undefined} otherwise
 */
function groupFor(groups, place, entry, otherwise) {
  const { sort, name } = partOf(place);
  const ofPart = { rule: name, kind: LARGEST[name]?.name, tool: "all" }[sort];
  const wanted = [place.rule, ofPart, otherwise, ...(entry ? [EVERYTHING] : groups.keys())];
  return (
    wanted.find((name) => name && groups.has(name) && (!entry || groups.get(name)?.includes(entry))) ??
    EVERYTHING
  );
}

/**
 * Lists a session's entries, filtered as the place says, and selects the one that it names, or that belongs to the
 * request. Returns that entry, if there is one.
 * @param {Session} session
 * @param {Place} place
 * @param {Point | undefined} request
 * @param {(entry: Entry) => void} onPick Gets an entry that the user picks.
 */
export function showDecisions(session, place, request, onPick) {
  const list = byId("list");
  const rule = /** @type {HTMLSelectElement} */ (byId("rule"));
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const part = partOf(place);
  const tool = part.sort === "tool" ? part.name : undefined;
  const groups = groupsOf(session.entries);
  /** @param {Entry} entry */
  const addressOf = (entry) => address(placeOfEntry(session.id, entry));
  const open = session.isUpdate
    ? session.entries.find((entry) => addressOf(entry) === openAddress)
    : undefined;
  const named = open ?? entryAt(session.entries, place, request);
  const troubles = session.story.flatMap((prompt) => prompt.troubles);
  const trouble = troubles.find((it) => it.session === session.id && it.events[0] === Number(place.event));
  let nothing = "No decision matches.";
  if (request) nothing = `Nothing was decided about request ${request.number}.`;
  else if (trouble) nothing = `Event ${place.event}. ${trouble.description}.`;
  else if (place.event) nothing = `Event ${place.event} is no text and no decision.`;
  /** @type {Entry[]} */
  let listed = [];
  let current = -1;

  const draw = () => {
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 5);
    const inView = listed.slice(first, first + ROWS_DRAWN);
    const rows = inView.map((entry, at) => row(entry, first + at, listed.length, first + at === current));
    fill(byId("rows"), rows);
  };
  /** @param {number} index */
  const select = (index, scrolls = true) => {
    const entry = listed[index];
    const top = index * ROW_HEIGHT;
    current = index;
    openAddress = entry ? addressOf(entry) : "";
    if (scrolls)
      list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    list.setAttribute("aria-activedescendant", `row-${index}`);
    draw();
    showDetail(entry, session, index < 0 ? nothing : "No decision matches.");
  };
  /** @param {number} index */
  const pick = (index) => {
    const entry = listed[index];
    if (!entry) return;
    select(index);
    remember({ ...placeOfEntry(session.id, entry), rule: rule.value, request: undefined });
    onPick(entry);
  };
  const filter = () => {
    const words = search.value.trim().toLowerCase().split(/\s+/);
    // A ref names one text, so it is found in any list.
    const isRef = /^[0-9a-f]{12}$/.test(words[0] ?? "");
    const group = isRef ? session.entries : (groups.get(rule.value) ?? []);
    listed = group.filter((entry) => (tool === undefined || entry.tool === tool) && matches(entry, words));
    byId("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
    fill(byId("count"), `${listed.length} of ${session.entries.length}`);
  };

  let usual;
  if (session.isUpdate) usual = rule.value;
  else if (request) usual = "all";
  const group = groupFor(groups, place, named, usual);
  const options = [...groups.keys()].map((name) => h("option", {}, name));
  fill(rule, options);
  rule.value = group;
  if (search.value !== (place.filter ?? "")) search.value = place.filter ?? "";
  fill(byId("tool-filter"), tool === undefined ? [] : link({ session: session.id }, `${tool} ✕`));
  rule.onchange = search.oninput = () => {
    filter();
    select(0);
    const unnamed = { event: undefined, of: undefined, nth: undefined, request: undefined };
    remember({ rule: rule.value, filter: search.value, ...unnamed });
  };
  list.onscroll = draw;
  list.onclick = (event) => pick(Number(targetOf(event, ".row")?.ariaPosInSet) - 1);
  list.onkeydown = (event) => {
    const index = moved(event.key, current, listed.length);
    if (index === undefined) return;
    event.preventDefault();
    pick(index);
  };
  filter();
  const asksForOne = Boolean(place.event || request) && !part.sort;
  if (named) select(listed.indexOf(named), !session.isUpdate);
  else select(asksForOne ? -1 : 0, !session.isUpdate);
  return named;
}
