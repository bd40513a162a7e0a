// Shows one of the page's reports: a session, or the sum of all. Each is parsed only when it is chosen.

import { showChart } from "./chart.js";
import { showDecisions } from "./decisions.js";
import { byId, clipped, h } from "./dom.js";

function headline({ name, figure, detail, isSaving }) {
  const parts = [h("dd", { class: "figure" }, figure), h("dd", { class: "soft" }, detail)];
  return h("div", { class: isSaving ? "saving" : "" }, h("dt", {}, name), parts);
}

function table({ title, columns, rows }) {
  const bar = (share) => h("td", {}, h("div", { class: "bar", style: `--share: ${100 * share}%` }));
  const line = ({ cells, share }) =>
    h(
      "tr",
      {},
      cells.map((cell, column) => h("td", {}, column === 0 ? clipped(cell) : cell)),
      share === null ? [] : bar(share),
    );
  const head = h(
    "tr",
    {},
    h("th"),
    columns.map((name) => h("th", {}, name)),
  );
  return h("section", {}, h("table", {}, h("caption", {}, title), head, rows.map(line)));
}

function show(report) {
  const { sheet, points = [], entries = [] } = report;
  document.title = `${sheet.title}: context audit`;
  byId("title").textContent = sheet.title;
  byId("about").textContent = sheet.about;
  byId("headlines").replaceChildren(...sheet.headlines.map(headline));
  byId("tables").replaceChildren(...sheet.tables.map(table));
  byId("notes").replaceChildren(...sheet.notes.map((note) => h("p", {}, note)));
  byId("context").hidden = points.length === 0;
  byId("decisions").hidden = entries.length === 0;
  const goTo = showDecisions(entries);
  if (points.length > 0) showChart(report, goTo);
}

const reports = [...document.querySelectorAll('script[type="application/json"]')];
const names = JSON.parse(reports.pop().textContent);
const picker = byId("session");
// The sum is written last and offered first.
const options = names.map((name, index) => h("option", { value: index }, name));
picker.append(options.pop(), ...options);
picker.hidden = names.length === 1;
picker.value = names.length - 1;
picker.onchange = () => show(JSON.parse(reports[picker.value].textContent));
picker.onchange();

byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
};
