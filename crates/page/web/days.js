// The cost of each day, as bars on a true time axis.

import { byId, dollars, h, moved } from "./dom.js";
import { link } from "./place.js";

export const UNKNOWN = "unknown";
const DAY_MS = 86_400_000;
/** The narrowest day, in pixels. A longer range scrolls. */
const DAY_WIDTH = 9;

/** Adds up cells by a key, the dearest first. */
export function sumBy(cells, key) {
  const sums = [...Map.groupBy(cells, key)].map(([name, cells]) => {
    const sum = (field) => cells.reduce((sum, cell) => sum + cell[field], 0);
    const usd = cells.some((cell) => cell.usd !== null) ? sum("usd") : null;
    const cost = dollars(usd, sum("lacksPrices") > 0);
    return { name, cells, usd, cost, requests: sum("requests"), sent: sum("sent"), cached: sum("cached") };
  });
  return sums.sort((one, other) => other.usd - one.usd || other.requests - one.requests);
}

/** The days that the axis names: the first of each month, or in a short range every few days. */
function ticks(first, length) {
  const day = (index) => new Date(first + index * DAY_MS).toISOString().slice(0, 10);
  const all = Array.from({ length }, (_, index) => [index, day(index)]);
  const step = Math.ceil(length / 3);
  return all.filter(([index, day]) => (length > 62 ? day.endsWith("-01") : index % step === 0));
}

export function showDays(cells, colourOf, place) {
  const dated = cells.filter((cell) => cell.day !== UNKNOWN);
  const days = sumBy(dated, (cell) => cell.day).sort((one, other) => one.name.localeCompare(other.name));
  byId("days-section").hidden = days.length === 0;
  if (days.length === 0) return;

  const inDollars = days.some((day) => day.usd);
  const size = (sum) => (inDollars ? (sum.usd ?? 0) : sum.requests);
  const shown = (sum) => (inDollars ? sum.cost : `${sum.requests} requests`);
  const dearest = days.reduce((most, day) => (size(day) > size(most) ? day : most));
  const chosen = days.find((day) => day.name === place.day) ?? days.at(-1);
  const first = Date.parse(days[0].name);
  const offset = (day) => (Date.parse(day.name) - first) / DAY_MS;
  const length = offset(days.at(-1)) + 1;
  const at = (index) => `left: ${(100 * index) / length}%; width: ${100 / length}%`;
  const readOut = (day) => {
    byId("day-readout").textContent = `${day.name}: ${day.cost}, ${day.requests} requests`;
  };

  const bars = days.map((day) => {
    const parts = sumBy(day.cells, (cell) => colourOf(cell.project)).map((part) =>
      h("i", { style: `height: ${(100 * size(part)) / size(dearest)}%; background: ${part.name}` }),
    );
    const bar = link({ ...place, day: day.name === place.day ? undefined : day.name }, parts);
    bar.title = bar.ariaLabel = `${day.name}: ${shown(day)}`;
    bar.ariaCurrent = day.name === place.day;
    bar.dataset.key = day.name;
    bar.style.cssText = at(offset(day));
    // The bars are one stop for the Tab key, and the arrow keys move among them.
    bar.tabIndex = day === chosen ? 0 : -1;
    bar.onfocus = bar.onpointerenter = () => readOut(day);
    return bar;
  });
  const axis = ticks(first, length).map(([index, day]) =>
    h("span", { class: "soft", style: at(index) }, day.slice(0, length > 62 ? 7 : 10)),
  );
  const isFirstDrawing = byId("days").childElementCount === 0;
  byId("days").replaceChildren(...bars, ...axis);
  byId("days").style.minWidth = `${length * DAY_WIDTH}px`;
  byId("days").onkeydown = (event) => {
    const index = moved(event.key, bars.indexOf(event.target), bars.length);
    if (index === undefined) return;
    event.preventDefault();
    bars[index].focus();
  };
  byId("days-top").textContent = shown(dearest);
  readOut(chosen);
  if (isFirstDrawing) byId("days-scroll").scrollLeft = bars[days.indexOf(chosen)].offsetLeft;
}
