// The list of decisions, and the texts of the chosen one. Only the rows in view exist.

import { byId, clipped, h, moved, tokens } from "./dom.js";

/** As in the style sheet. */
const ROW_HEIGHT = 30;
const ROWS_DRAWN = 30;

const ruleOf = (entry) => entry.rule ?? "kept";
const nameOf = (entry) => entry.label ?? entry.tool ?? entry.why;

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

/** The lines of the shown text that the governor wrote: markers, which begin a line or follow its number. */
function markersOf({ original, shown }) {
  const theirs = new Set(original?.split("\n"));
  const isMarker = (line) => /^[\s\d→:]*\[/.test(line) && !theirs.has(line);
  return shown.split("\n").flatMap((line, index) => (isMarker(line) ? [[index + 1, index + 1]] : []));
}

function showDetail(entry) {
  if (!entry) return byId("detail").replaceChildren(h("p", { class: "soft" }, "No decision matches."));
  const pane = (name, size, content) =>
    h(
      "div",
      { class: "pane" },
      h("h3", {}, name, h("span", { class: "soft" }, ` ~${tokens(size)} tokens`)),
      h("pre", { tabindex: 0, role: "region", "aria-label": name }, content),
    );
  const panes = [];
  if (entry.original !== null) panes.push(pane("Original", entry.before, marked(entry.original, entry.gaps)));
  if (entry.shown !== null) panes.push(pane("Shown", entry.after, marked(entry.shown, markersOf(entry))));
  const absent = h("p", { class: "soft" }, "This page holds no text for it.");
  byId("detail").replaceChildren(
    h("h3", {}, nameOf(entry)),
    h("p", { class: "soft" }, `Event ${entry.seq}, ${ruleOf(entry)}. ${entry.why}`),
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
    h("span", { class: "soft" }, entry.tool === null ? "" : sizes),
  );
}

/** Lists a session's decisions. Returns a function that goes to the first one after an event. */
export function showDecisions(entries) {
  const [list, rule, search] = ["list", "rule", "search"].map(byId);
  const rows = h("div", { class: "rows" });
  list.replaceChildren(rows);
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
    showDetail(listed[index]);
  };
  const filter = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    listed = entries.filter((entry) => {
      const about =
        `${entry.seq} ${ruleOf(entry)} ${nameOf(entry)} ${entry.reason} ${entry.why}`.toLowerCase();
      const groups = ["all", ruleOf(entry), entry.rule && "changed"];
      return groups.includes(rule.value) && words.every((word) => about.includes(word));
    });
    rows.style.height = `${listed.length * ROW_HEIGHT}px`;
    byId("count").textContent = `${listed.length} of ${entries.length}`;
    select(0);
  };

  const rules = [...new Set(entries.map(ruleOf))].sort();
  const groups = entries.some((entry) => entry.rule) ? ["changed", "all"] : ["all"];
  rule.replaceChildren(...[...groups, ...rules].map((name) => h("option", {}, name)));
  rule.onchange = filter;
  search.oninput = filter;
  list.onscroll = draw;
  list.onclick = ({ target }) => {
    const clicked = target.closest(".row");
    if (clicked) select(clicked.ariaPosInSet - 1);
  };
  list.onkeydown = (event) => {
    const index = moved(event.key, current, listed.length);
    if (index === undefined) return;
    event.preventDefault();
    select(index);
  };
  filter();

  return (seq) => {
    const next = listed.findIndex((entry) => entry.seq > seq);
    select(next < 0 ? Math.max(0, listed.length - 1) : next);
    list.focus();
  };
}
