// The list of decisions, and the texts of the chosen one. Only the rows in view exist.

import { byId, clipped, h, moved, tokens } from "./dom.js";
import { here, link, remember } from "./place.js";

/** As in the style sheet. */
const ROW_HEIGHT = 30;
const ROWS_DRAWN = 30;

const ruleOf = (entry) => entry.rule ?? "kept";
const nameOf = (entry) =>
  entry.label ?? entry.tool ?? (entry.rule === "condense" ? "older turns" : entry.why);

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

function showDetail(entry, wasGoverned) {
  if (!entry) return byId("detail").replaceChildren(h("p", { class: "soft" }, "No decision matches."));
  const pane = (name, size, content) =>
    h(
      "div",
      { class: "pane" },
      h("h3", {}, name, h("span", { class: "soft" }, ` ~${tokens(size)} tokens`)),
      h("pre", { tabindex: 0, role: "region", "aria-label": name }, content),
    );
  const { original, shown, gaps = [], resultSeq } = entry;
  const panes = [];
  if (original !== undefined) panes.push(pane("Original", entry.before, marked(original, gaps)));
  if (shown !== undefined) {
    panes.push(pane(wasGoverned ? "Shown" : "Proposed", entry.after, marked(shown, markersOf(entry))));
  }
  const absent = h("p", { class: "soft" }, "This page holds no text for it.");
  const arrival = resultSeq
    ? [" The result came at ", link({ session: here().session, event: resultSeq }, `event ${resultSeq}`), "."]
    : [];
  byId("detail").replaceChildren(
    h("h3", {}, nameOf(entry)),
    h("p", { class: "soft" }, `Event ${entry.seq}, ${ruleOf(entry)}. ${entry.why}`, arrival),
    h("div", { class: "texts" }, panes.length ? panes : absent),
  );
  for (const first of byId("detail").querySelectorAll("mark:first-of-type")) {
    first.parentNode.scrollTop = first.offsetTop - first.parentNode.offsetTop - 60;
  }
}

function row(entry, index, count, chosen) {
  const sizes = entry.rule ? `${tokens(entry.before)} → ${tokens(entry.after)}` : tokens(entry.before);
  const place = { "aria-posinset": index + 1, "aria-setsize": count, style: `top: ${index * ROW_HEIGHT}px` };
  return h(
    "div",
    { id: `row-${index}`, class: "row", role: "option", "aria-selected": chosen, ...place },
    h("span", { class: `rule ${ruleOf(entry)}` }, ruleOf(entry)),
    clipped(nameOf(entry)),
    h("span", { class: "soft" }, entry.before ? sizes : ""),
  );
}

/**
 * Lists a session's decisions, filtered as `place` says, and selects the first from event `from` on. Each of an
 * eviction's results is a decision of its own, which `place.of` picks by the result's event.
 */
export function showDecisions(entries, wasGoverned, place, from) {
  const [list, rule, search] = ["list", "rule", "search"].map(byId);
  const rows = h("div", { class: "rows" });
  list.replaceChildren(rows);
  const [sort, name] = place.part?.split(/:(.*)/s) ?? [];
  const tool = sort === "tool" ? name : undefined;
  let listed = [];
  let current = 0;

  const draw = () => {
    const first = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT) - 5);
    const inView = listed.slice(first, first + ROWS_DRAWN);
    rows.replaceChildren(
      ...inView.map((entry, at) => row(entry, first + at, listed.length, first + at === current)),
    );
  };
  const select = (index) => {
    current = index;
    const top = index * ROW_HEIGHT;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW_HEIGHT - list.clientHeight));
    list.setAttribute("aria-activedescendant", `row-${index}`);
    draw();
    showDetail(listed[index], wasGoverned);
  };
  const pick = (index) => {
    select(index);
    remember({
      event: listed[index]?.seq,
      of: listed[index]?.resultSeq,
      rule: rule.value,
      request: undefined,
    });
  };
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    listed = entries.filter((entry) => {
      const about =
        `${entry.seq} ${ruleOf(entry)} ${nameOf(entry)} ${entry.reason} ${entry.why}`.toLowerCase();
      const groups = ["all", ruleOf(entry), entry.rule && "changed"];
      const isOfTool = tool === undefined || entry.tool === tool;
      return isOfTool && groups.includes(rule.value) && words.every((word) => about.includes(word));
    });
    rows.style.height = `${listed.length * ROW_HEIGHT}px`;
    byId("count").textContent = `${listed.length} of ${entries.length}`;
  };

  const rules = [...new Set(entries.map(ruleOf))].sort();
  const groups = entries.some((entry) => entry.rule) ? ["changed", "all"] : ["all"];
  rule.replaceChildren(...[...groups, ...rules].map((name) => h("option", {}, name)));
  // A link to an event or a tool must find its decisions even if no rule changed anything.
  const wanted = place.rule ?? (sort === "rule" ? name : (tool ?? place.event) && "all");
  rule.value = [...groups, ...rules].includes(wanted) ? wanted : groups[0];
  search.value = place.filter ?? "";
  byId("tool-filter").replaceChildren(
    tool === undefined ? "" : link({ session: place.session }, `${tool} ✕`),
  );
  rule.onchange = search.oninput = () => {
    filter();
    select(0);
    remember({ rule: rule.value, filter: search.value, event: undefined, of: undefined, request: undefined });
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
  const first = listed.findIndex(
    (entry) => entry.seq >= from && (!place.of || entry.resultSeq === +place.of),
  );
  select(first < 0 ? Math.max(0, listed.length - 1) : first);
}
