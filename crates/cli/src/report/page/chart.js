// The context at each request, stacked by kind: untouched beside governed, on one scale.

import { byId, h, moved, tokens } from "./dom.js";

/** From the bottom of the stack to its top. */
const KINDS = {
  unrecorded: "System, reasoning",
  prompts: "Prompts",
  replies: "Replies",
  results: "Tool results",
  governor: "Notes, recalls",
};
const MARKS = { compaction: "◆", steer: "▲", eviction: "▼", recall: "●" };
const SIDES = { untouched: "Untouched", governed: "Governed" };

const total = (parts) => Object.values(parts).reduce((sum, part) => sum + part);

/** The multiples of a round step that reach from zero to `top`, at most six. */
function levels(top) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(top / 5, 1)));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit * 5 >= top);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => index * step);
}

function plot(points, side, scale) {
  const top = scale.at(-1);
  const steps = (heights) => `M0 ${top}${heights.map((height) => `V${top - height}h1`).join("")}`;
  const left = (index) => `left: ${(100 * (index + 0.5)) / points.length}%`;

  let heights = points.map(() => 0);
  const areas = Object.keys(KINDS).map((kind) => {
    heights = heights.map((below, index) => below + points[index][side][kind]);
    return h("path", { d: `${steps(heights)}V${top}z`, style: `fill: var(--${kind})` });
  });
  const outline = h("path", { class: "outline", d: steps(points.map((point) => total(point.untouched))) });
  const marks = points.flatMap((point, index) =>
    point.marks
      .filter((mark) => side === "governed" || mark === "compaction")
      .map((mark, above) =>
        h("span", { class: "mark", style: `${left(index)}; --above: ${above}` }, MARKS[mark]),
      ),
  );
  const ticks = levels(points.length).filter((tick) => tick > 0 && tick <= points.length);
  return h(
    "div",
    { class: "plot" },
    scale.map((level) =>
      h(
        "div",
        { class: "level", style: `bottom: ${(100 * level) / top}%` },
        h("span", {}, tokens(level).replace(/\.0+(?=\D)/, "")),
      ),
    ),
    h(
      "svg",
      { viewBox: `0 0 ${points.length} ${top}`, preserveAspectRatio: "none" },
      areas.reverse(),
      side === "governed" ? outline : [],
    ),
    marks,
    ticks.map((tick) => h("span", { class: "tick", style: left(tick - 1) }, tick)),
    h("div", { class: "cursor" }),
  );
}

function readOut(point, index, estimated) {
  const swatch = (kind) => h("span", { class: "swatch", style: `background: var(--${kind})` });
  const heads = Object.entries(KINDS).map(([kind, name]) => h("th", {}, swatch(kind), name));
  const rows = Object.entries(SIDES).map(([side, name]) => {
    const parts = Object.keys(KINDS).map((kind) => `~${tokens(point[side][kind])}`);
    const cells = [name, ...parts, (estimated.includes(side) ? "~" : "") + tokens(total(point[side]))];
    return h(
      "tr",
      {},
      cells.map((cell) => h("td", {}, cell)),
    );
  });
  const place = h("th", {}, `Request ${index + 1}, event ${point.seq}`);
  byId("readout").replaceChildren(h("tr", {}, place, heads, h("th", {}, "Total")), ...rows);
}

/** Draws a session's points. `choose` gets the first event after the request before the chosen one. */
export function showChart({ points, estimated }, choose) {
  const chart = byId("chart");
  const sizes = points.map((point) => Math.max(total(point.untouched), total(point.governed)));
  const peak = sizes.reduce((most, size) => Math.max(most, size), 1);
  const figures = Object.entries(SIDES).map(([side, name]) => {
    const source = h("span", { class: "soft" }, estimated.includes(side) ? " estimated" : " as reported");
    return h("div", {}, h("h3", {}, name, source), plot(points, side, levels(peak)));
  });
  chart.replaceChildren(...figures);
  chart.ariaValueMax = points.length;
  const used = Object.keys(MARKS).filter((mark) => points.some((point) => point.marks.includes(mark)));
  byId("mark-key").replaceChildren(...used.map((mark) => h("li", {}, `${MARKS[mark]} ${mark}`)));

  let current;
  const pointAt = (index) => {
    current = index;
    const point = points[index];
    for (const cursor of chart.querySelectorAll(".cursor")) {
      cursor.style.left = `${(100 * (index + 0.5)) / points.length}%`;
    }
    const spoken = Object.keys(SIDES).map((side) => `${tokens(total(point[side]))} ${side}`);
    chart.ariaValueNow = index + 1;
    chart.ariaValueText = [`Request ${index + 1}`, ...spoken, ...point.marks].join(", ");
    readOut(point, index, estimated);
  };
  const chooseCurrent = () => choose(points[current - 1]?.seq ?? 0);
  pointAt(Math.max(0, sizes.indexOf(peak)));

  for (const area of chart.querySelectorAll(".plot")) {
    area.onpointermove = ({ offsetX }) => {
      const index = Math.floor((offsetX / area.clientWidth) * points.length);
      pointAt(Math.max(0, Math.min(points.length - 1, index)));
    };
    area.onclick = chooseCurrent;
  }
  chart.onkeydown = (event) => {
    const index = moved(event.key, current, points.length);
    if (index !== undefined) pointAt(index);
    else if (event.key === "Enter") chooseCurrent();
    else return;
    event.preventDefault();
  };
}
