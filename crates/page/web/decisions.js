// The list of a session's decisions and texts. Only the rows in view exist.

import { nameOf, showDetail, wordFor } from "./detail.js";
import { byId, clipped, h, moved, tokens } from "./dom.js";
import { link, remember } from "./place.js";
import { LARGEST } from "./terms.js";

/** As in the style sheet. */
const ROW_HEIGHT = 30;
const ROWS_DRAWN = 30;

function row(entry, index, count, chosen) {
  const sizes = entry.rule ? `${tokens(entry.before)} → ${tokens(entry.after)}` : tokens(entry.before);
  const place = { "aria-posinset": index + 1, "aria-setsize": count, style: `top: ${index * ROW_HEIGHT}px` };
  return h(
    "div",
    { id: `row-${index}`, class: "row", role: "option", "aria-selected": chosen, ...place },
    h("span", { class: entry.rule || entry.hiddenBy ? "rule" : "rule kept" }, wordFor(entry)),
    clipped(nameOf(entry)),
    h("span", { class: "soft" }, entry.before ? sizes : ""),
  );
}

/** The lists that the user can choose among, by name. An empty one is left out. */
function groupsOf(entries) {
  const decided = entries.filter(({ kind }) => !kind || kind === "result");
  const words = [...Map.groupBy(entries, wordFor)].filter(([, [first]]) => wordFor(first) !== first.kind);
  const largest = Object.values(LARGEST).map(([name, kinds]) => [
    name,
    entries.filter(({ kind }) => kinds.includes(kind)).sort((one, other) => other.before - one.before),
  ]);
  const groups = [
    ["changed", entries.filter((entry) => entry.rule)],
    ["all", decided],
    ...words.sort(([one], [other]) => one.localeCompare(other)),
    ["all, with messages", entries],
    ...largest,
  ];
  return new Map(groups.filter(([, members]) => members.length > 0));
}

/** The entry that a place names. For a request it is the first decision since the request before, or its first result. */
function entryAt(entries, { event, of, nth }, request) {
  if (!event && request) {
    const own = entries.filter(
      ({ seq, kind }) => seq > request.after && seq <= request.seq && (!kind || kind === "result"),
    );
    return own.find((entry) => !entry.kind) ?? own.find((entry) => entry.rule) ?? own[0];
  }
  const own = entries.filter((entry) => entry.seq === Number(event));
  return own.find((entry) =>
    of ? entry.resultSeq === Number(of) : entry.nth === (Number(nth) || undefined),
  );
}

/**
 * Lists a session's entries, filtered as `place` says, and selects the one that it names, or that belongs to the
 * `request`. `onPick` gets an entry that the user picks. Returns the entry that the place names, if there is one.
 */
export function showDecisions(session, place, request, onPick) {
  const [list, rule, search] = ["list", "rule", "search"].map(byId);
  const [sort, name] = place.part?.split(/:(.*)/s) ?? [];
  const tool = sort === "tool" ? name : undefined;
  const groups = groupsOf(session.entries);
  const named = entryAt(session.entries, place, request);
  const nothing = request ? `Nothing was decided about request ${request.number}.` : "No decision matches.";
  let listed = [];
  let current = -1;

  const draw = () => {
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 5);
    const inView = listed.slice(first, first + ROWS_DRAWN);
    byId("rows").replaceChildren(
      ...inView.map((entry, at) => row(entry, first + at, listed.length, first + at === current)),
    );
  };
  const select = (index, scrolls = true) => {
    current = index;
    const top = index * ROW_HEIGHT;
    if (scrolls)
      list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    list.setAttribute("aria-activedescendant", `row-${index}`);
    draw();
    showDetail(listed[index], session, index < 0 ? nothing : "No decision matches.");
  };
  const pick = (index) => {
    if (!listed[index]) return;
    const { seq, resultSeq, nth } = listed[index];
    select(index);
    remember({ event: seq, of: resultSeq, nth, rule: rule.value, request: undefined });
    onPick(listed[index]);
  };
  const filter = () => {
    const words = search.value.trim().toLowerCase().split(/\s+/);
    // A ref names one text, so it is found in any list.
    const isRef = /^[0-9a-f]{12}$/.test(words[0]);
    listed = (isRef ? session.entries : groups.get(rule.value)).filter((entry) => {
      const { seq, ref = "", reason, why } = entry;
      const about = `${seq} ${wordFor(entry)} ${nameOf(entry)} ${reason ?? ""} ${why}`.toLowerCase();
      const holds = (word) => about.includes(word) || (word.length >= 6 && ref.startsWith(word));
      return (tool === undefined || entry.tool === tool) && words.every(holds);
    });
    byId("rows").style.height = `${listed.length * ROW_HEIGHT}px`;
    byId("count").textContent = `${listed.length} of ${session.entries.length}`;
  };

  const names = [...groups.keys()];
  if (names.join() !== [...rule.options].map((option) => option.value).join()) {
    rule.replaceChildren(...names.map((name) => h("option", {}, name)));
  }
  const ofPart = { rule: name, kind: LARGEST[name]?.[0], tool: "all" }[sort];
  const wanted = [
    place.rule,
    ofPart,
    (named || request) && "all",
    ...(named ? ["all, with messages"] : names),
  ];
  rule.value =
    wanted.find((name) => groups.has(name) && (!named || groups.get(name).includes(named))) ?? names[0];
  if (search.value !== (place.filter ?? "")) search.value = place.filter ?? "";
  byId("tool-filter").replaceChildren(tool === undefined ? "" : link({ session: session.id }, `${tool} ✕`));
  rule.onchange = search.oninput = () => {
    filter();
    select(0);
    const unnamed = { event: undefined, of: undefined, nth: undefined, request: undefined };
    remember({ rule: rule.value, filter: search.value, ...unnamed });
  };
  list.onscroll = draw;
  list.onclick = ({ target }) => {
    const clicked = target.closest(".row");
    if (clicked) pick(clicked.ariaPosInSet - 1);
  };
  list.onkeydown = (event) => {
    const index = moved(event.key, current, listed.length);
    if (index === undefined) return;
    event.preventDefault();
    pick(index);
  };
  filter();
  select(named || (request && !place.part) ? listed.indexOf(named) : 0, !session.isUpdate);
  return named;
}
