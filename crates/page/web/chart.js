// The context at each request, stacked by kind: untouched beside governed, on one scale.

import { byId, fill, h, moved, targetOf } from "page/dom.js";
import { tokens } from "page/format.js";
import { isLive } from "page/source.js";
import { KINDS, MARKS } from "page/terms.js";

/** @type {Side[]} */
const SIDES = ["untouched", "governed"];

/** The request under the cursor. On a live page, a cursor that is on the last request moves on with the session. */
const cursor = { index: 0, isAtEnd: true };

/** @param {number[]} parts */
const total = (parts) => parts.reduce((sum, part) => sum + part, 0);

/**
 * The multiples of a round step that reach from zero to `top`, at most six.
 * @param {number} top
 */
function levels(top) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(top / 5, 1)));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit * 5 >= top) ?? 10);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => index * step);
}

/**
 * @param {Point[]} points
 * @param {Side} side
 * @param {number[]} scale
 */
function plot(points, side, scale) {
  const top = scale.at(-1) ?? 1;
  /** @param {number[]} heights */
  const steps = (heights) => `M0 ${top}${heights.map((height) => `V${top - height}h1`).join("")}`;
  /** @param {number} index */
  const left = (index) => `left: ${(100 * (index + 0.5)) / points.length}%`;

  const areas = Object.keys(KINDS).map((kind, position) => {
    const heights = points.map((point) => total(point[side].slice(0, position + 1)));
    return h("path", { d: `${steps(heights)}V${top}z`, style: `fill: var(--${kind})` });
  });
  const outline = h("path", { class: "outline", d: steps(points.map((point) => total(point.untouched))) });
  const off = h("path", {
    class: "off",
    d: `${steps(points.map(({ isOff }) => (isOff ? top : 0)))}V${top}z`,
  });
  const marks = points.flatMap((point, index) =>
    point.marks
      .filter((mark) => side === "governed" || mark === "compaction" || mark === "cacheBreak")
      .map((mark, above) => {
        const style = `${left(index)}; --above: ${above}`;
        return h("span", { class: "mark", "data-index": index, style }, MARKS[mark].sign);
      }),
  );
  const lines = scale.map((level) => {
    const label = h("span", {}, tokens(level).replace(/\.0+(?=\D)/, ""));
    return h("div", { class: "level", style: `bottom: ${(100 * level) / top}%` }, label);
  });
  const ticks = levels(points.length).flatMap((tick) => {
    const point = points[tick - 1];
    return point ? h("span", { class: "tick", style: left(tick - 1) }, point.number) : [];
  });
  const frame = { viewBox: `0 0 ${points.length} ${top}`, preserveAspectRatio: "none" };
  const shapes = side === "governed" ? [off, areas.reverse(), outline] : areas.reverse();
  return h(
    "div",
    { class: "plot" },
    lines,
    h("svg", frame, shapes),
    marks,
    ticks,
    h("div", { class: "cursor" }),
  );
}

/**
 * The chart's key, with the sizes at one request.
 * @param {Point} point
 * @param {boolean[]} isUsed For each kind, whether any request has some of it.
 * @param {Side[]} estimated
 */
function readOut(point, isUsed, estimated) {
  const entries = Object.entries(KINDS).map(([kind, { name, about }], position) => {
    if (!isUsed[position]) return [];
    const [before, after] = SIDES.map((side) => `~${tokens(point[side][position] ?? 0)}`);
    return h(
      "li",
      {},
      h("span", {}, h("i", { class: "swatch", style: `background: var(--${kind})` }), name),
      h("b", {}, before === after ? `${before}` : `${before} → ${after}`),
      h("small", {}, about),
    );
  });
  const sizes = SIDES.map(
    (side) => `${estimated.includes(side) ? "~" : ""}${tokens(total(point[side]))} ${side}`,
  );
  const off = point.isOff ? ". The governor was off." : "";
  fill(byId("request"), `Request ${point.number}, event ${point.seq}: ${sizes.join(", ")}${off}`);
  fill(byId("cache-break"), point.cacheBreak);
  fill(byId("readout"), entries);
}

/**
 * Draws a session's requests. Returns a function that puts the cursor on the request with an index.
 * @param {Point[]} points
 * @param {Session} session
 * @param {(point: Point) => void} choose Gets a request that the user picks.
 */
export function showChart(points, { estimated, wasGoverned, isUpdate }, choose) {
  if (points.length === 0) return () => {};
  const chart = byId("chart");
  const sizes = points.map((point) => Math.max(total(point.untouched), total(point.governed)));
  const peak = sizes.reduce((most, size) => Math.max(most, size), 1);
  const names = { untouched: "Untouched", governed: wasGoverned ? "Governed" : "If governed" };
  const figures = SIDES.map((side) => {
    const source = h("span", { class: "soft" }, estimated.includes(side) ? " estimated" : " as reported");
    return h("div", {}, h("h3", {}, names[side], source), plot(points, side, levels(peak)));
  });
  fill(chart, figures);
  chart.setAttribute("aria-valuemax", String(points.length));
  const used = new Set(points.flatMap((point) => point.marks));
  const key = [...used].sort().map((mark) => h("li", {}, `${MARKS[mark].sign} ${MARKS[mark].about}`));
  fill(byId("mark-key"), key);
  const isUsed = Object.keys(KINDS).map((_, position) =>
    points.some((point) => point.untouched[position] || point.governed[position]),
  );

  /** @param {number} index */
  const pointAt = (index) => {
    cursor.index = Math.max(0, Math.min(points.length - 1, index));
    cursor.isAtEnd = cursor.index === points.length - 1;
    const point = points[cursor.index];
    if (!point) return;
    chart.style.setProperty("--cursor", `${(100 * (cursor.index + 0.5)) / points.length}%`);
    const spoken = [
      `Request ${point.number}`,
      ...SIDES.map((side) => `${tokens(total(point[side]))} ${side}`),
      ...point.marks.map((mark) => MARKS[mark].about),
    ];
    chart.setAttribute("aria-valuenow", String(cursor.index + 1));
    chart.setAttribute("aria-valuetext", spoken.join(", "));
    readOut(point, isUsed, estimated);
  };
  if (isUpdate && !cursor.isAtEnd) pointAt(cursor.index);
  else pointAt(isLive ? points.length : sizes.indexOf(peak));

  const chooseCurrent = () => {
    const point = points[cursor.index];
    if (point) choose(point);
  };
  /** @param {MouseEvent} event */
  const follow = (event) => {
    const area = targetOf(event, ".plot")?.getBoundingClientRect();
    if (!area) return false;
    const marked = targetOf(event, ".mark")?.dataset.index;
    pointAt(Number(marked ?? Math.floor(((event.clientX - area.left) / area.width) * points.length)));
    return true;
  };
  chart.onpointermove = (event) => void follow(event);
  // A finger does not move before it taps.
  chart.onclick = (event) => {
    if (follow(event)) chooseCurrent();
  };
  chart.onkeydown = (event) => {
    const index = moved(event.key, cursor.index, points.length);
    if (index !== undefined) pointAt(index);
    else if (event.key === "Enter") chooseCurrent();
    else return;
    event.preventDefault();
  };
  return pointAt;
}
