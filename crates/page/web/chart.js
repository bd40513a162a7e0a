// The context at each request, stacked by kind: untouched beside governed, on one scale.

import { byId, h, moved, tokens } from "./dom.js";
import { isLive } from "./source.js";
import { KINDS, MARKS } from "./terms.js";

const total = (parts) => parts.reduce((sum, part) => sum + part);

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
  const areas = Object.keys(KINDS).map((kind, position) => {
    heights = heights.map((below, index) => below + points[index][side][position]);
    return h("path", { d: `${steps(heights)}V${top}z`, style: `fill: var(--${kind})` });
  });
  const outline = h("path", { class: "outline", d: steps(points.map((point) => total(point.untouched))) });
  const marks = points.flatMap((point, index) =>
    point.marks
      .filter((mark) => side === "governed" || mark === "compaction" || mark === "cacheBreak")
      .map((mark, above) =>
        h(
          "span",
          { class: "mark", "data-index": index, style: `${left(index)}; --above: ${above}` },
          MARKS[mark][0],
        ),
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
    ticks.map((tick) => h("span", { class: "tick", style: left(tick - 1) }, points[tick - 1].number)),
    h("div", { class: "cursor" }),
  );
}

/** The chart's key, with the sizes at one request. */
function readOut(point, kinds, estimated) {
  const change = (before, after) => (before === after ? before : `${before} → ${after}`);
  const entry = ([kind, [name, about]], position) =>
    kinds.has(position)
      ? h(
          "li",
          {},
          h("span", {}, h("i", { class: "swatch", style: `background: var(--${kind})` }), name),
          h("b", {}, change(`~${tokens(point.untouched[position])}`, `~${tokens(point.governed[position])}`)),
          h("small", {}, about),
        )
      : [];
  const [before, after] = ["untouched", "governed"].map(
    (side) => `${estimated.includes(side) ? "~" : ""}${tokens(total(point[side]))} ${side}`,
  );
  byId("request").textContent = `Request ${point.number}, event ${point.seq}: ${before}, ${after}`;
  byId("cache-break").textContent = point.cacheBreak ?? "";
  byId("readout").replaceChildren(...Object.entries(KINDS).flatMap(entry));
}

/**
 * Draws a session's requests. `choose` gets the index of one that the user picks. Returns a function that puts
 * the cursor on a request.
 */
export function showChart(points, { estimated, wasGoverned }, choose) {
  const chart = byId("chart");
  const sizes = points.map((point) => Math.max(total(point.untouched), total(point.governed)));
  const peak = sizes.reduce((most, size) => Math.max(most, size), 1);
  const sides = { untouched: "Untouched", governed: wasGoverned ? "Governed" : "If governed" };
  const figures = Object.entries(sides).map(([side, name]) => {
    const source = h("span", { class: "soft" }, estimated.includes(side) ? " estimated" : " as reported");
    return h("div", {}, h("h3", {}, name, source), plot(points, side, levels(peak)));
  });
  chart.replaceChildren(...figures);
  chart.ariaValueMax = points.length;
  const used = Object.keys(MARKS).filter((mark) => points.some((point) => point.marks.includes(mark)));
  byId("mark-key").replaceChildren(...used.map((mark) => h("li", {}, MARKS[mark].join(" "))));
  const isUsed = (position) =>
    points.some((point) => point.untouched[position] + point.governed[position] > 0);
  const kinds = new Set([...Object.keys(KINDS).keys()].filter(isUsed));

  let current;
  const pointAt = (index) => {
    current = Math.max(0, Math.min(points.length - 1, index));
    const point = points[current];
    for (const cursor of chart.querySelectorAll(".cursor")) {
      cursor.style.left = `${(100 * (current + 0.5)) / points.length}%`;
    }
    const spoken = Object.keys(sides).map((side) => `${tokens(total(point[side]))} ${side}`);
    chart.ariaValueNow = current + 1;
    chart.ariaValueText = [
      `Request ${point.number}`,
      ...spoken,
      ...point.marks.map((mark) => MARKS[mark][1]),
    ].join(", ");
    readOut(point, kinds, estimated);
  };
  pointAt(isLive ? points.length : sizes.indexOf(peak));

  for (const area of chart.querySelectorAll(".plot")) {
    const follow = ({ clientX, target }) => {
      const { left, width } = area.getBoundingClientRect();
      pointAt(Number(target.dataset.index ?? Math.floor(((clientX - left) / width) * points.length)));
    };
    area.onpointermove = follow;
    // A finger does not move before it taps.
    area.onclick = (event) => {
      follow(event);
      choose(current);
    };
  }
  chart.onkeydown = (event) => {
    const index = moved(event.key, current, points.length);
    if (index !== undefined) pointAt(index);
    else if (event.key === "Enter") choose(current);
    else return;
    event.preventDefault();
  };
  return pointAt;
}
