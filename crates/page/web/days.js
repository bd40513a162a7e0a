// The cost of each day, as bars along a time axis on which long idle stretches are shortened.

import { byId, fill, h, moved, targetOf } from "page/dom.js";
import { address } from "page/place.js";
import { sumBy, UNKNOWN } from "page/sums.js";

const DAY_MS = 86_400_000;
/** The narrowest day, in pixels. More days than fit make the chart scroll. */
const DAY_WIDTH = 6;
/** A longer idle stretch takes only this many days' room. */
const LONGEST_GAP = 2;
/** About so many pixels lie between two dates on the axis. */
const DATE_WIDTH = 110;

/**
 * Where each day stands on the axis, and whether a shortened stretch comes before it.
 * @param {Sum<string>[]} days
 */
function layOut(days) {
  let slot = -1;
  return days.map((day, index) => {
    const before = days[index - 1];
    const idle = before ? (Date.parse(day.name) - Date.parse(before.name)) / DAY_MS - 1 : 0;
    slot += 1 + Math.min(idle, LONGEST_GAP);
    return { day, slot, followsGap: idle > LONGEST_GAP };
  });
}

/** @param {Event} event */
function readOut(event) {
  const text = targetOf(event, "a")?.dataset.readout;
  if (text) fill(byId("day-readout"), text);
}

/** @param {KeyboardEvent} event */
function moveAmongBars(event) {
  const bars = [...byId("days").querySelectorAll("a")];
  const current = bars.findIndex((bar) => bar.matches(":focus"));
  const index = moved(event.key, current, bars.length);
  if (index === undefined) return;
  event.preventDefault();
  bars[index]?.focus();
}

/**
 * @param {Cell[]} cells
 * @param {(project: string) => string} colourOf
 * @param {Place} place
 */
export function showDays(cells, colourOf, place) {
  const dated = cells.filter((cell) => cell.day !== UNKNOWN);
  const days = sumBy(dated, (cell) => cell.day).sort((one, other) => one.name.localeCompare(other.name));
  const chosen = days.find((day) => day.name === place.day) ?? days.at(-1);
  byId("days-section").hidden = !chosen;
  if (!chosen) return;

  const inDollars = days.some((day) => day.usd);
  /** @param {Sum<string>} sum */
  const size = (sum) => (inDollars ? (sum.usd ?? 0) : sum.requests);
  /** @param {Sum<string>} sum */
  const figure = (sum) => (inDollars ? sum.cost : `${sum.requests} requests`);
  /** @param {Sum<string>} day */
  const inWords = (day) => `${day.name}: ${day.cost}, ${day.requests} requests`;
  const dearest = days.reduce((most, day) => (size(day) > size(most) ? day : most));
  const placed = layOut(days);
  const slots = (placed.at(-1)?.slot ?? 0) + 1;
  /** @param {number} slot */
  const at = (slot, width = 1) => `left: ${(100 * slot) / slots}%; width: ${(100 * width) / slots}%`;

  const bars = placed.map(({ day, slot }) => {
    const parts = sumBy(day.cells, (cell) => colourOf(cell.project)).map((part) =>
      h("i", { style: `height: ${(100 * size(part)) / size(dearest)}%; background: ${part.name}` }),
    );
    const isChosen = day.name === place.day;
    const attributes = {
      href: address({ ...place, day: isChosen ? undefined : day.name }),
      title: `${day.name}: ${figure(day)}`,
      "aria-label": `${day.name}: ${figure(day)}`,
      "aria-current": isChosen,
      "data-key": day.name,
      "data-readout": inWords(day),
      style: at(slot),
      // The bars are one stop for the Tab key, and the arrow keys move among them.
      tabindex: day === chosen ? 0 : -1,
    };
    return h("a", attributes, parts);
  });
  const gaps = placed
    .filter(({ followsGap }) => followsGap)
    .map(({ slot }) => h("b", { style: at(slot - LONGEST_GAP, LONGEST_GAP) }, "⋯"));

  const [chart, frame] = [byId("days"), byId("days-scroll")];
  const width = Math.max(frame.clientWidth, slots * DAY_WIDTH);
  const slotsForDate = (DATE_WIDTH * slots) / width;
  const dates = [];
  let free = 0;
  for (const { day, slot } of placed) {
    if (slot < free || (slot > 0 && slots - slot < 0.7 * slotsForDate)) continue;
    dates.push(h("span", { class: "soft", style: at(slot) }, day.name));
    free = slot + slotsForDate;
  }

  const isFirstDrawing = chart.childElementCount === 0;
  fill(chart, bars, gaps, dates);
  chart.style.minWidth = `${slots * DAY_WIDTH}px`;
  chart.onkeydown = moveAmongBars;
  chart.addEventListener("focusin", readOut);
  chart.addEventListener("pointerover", readOut);
  fill(byId("days-top"), figure(dearest));
  byId("days-more").hidden = width <= frame.clientWidth;
  if (!chart.matches(":hover, :focus-within")) fill(byId("day-readout"), inWords(chosen));
  const chosenBar = bars[days.indexOf(chosen)];
  if (isFirstDrawing && chosenBar instanceof HTMLElement) frame.scrollLeft = chosenBar.offsetLeft;
}
