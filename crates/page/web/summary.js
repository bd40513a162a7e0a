// The findings, headlines, tables and notes of one session or of all.

import { byId, clipped, h, prose } from "./dom.js";
import { link } from "./place.js";
import { ABOUT, KINDS } from "./terms.js";

/** A table whose rows have `cells`, and perhaps a `place` to lead to and the `share` of a bar. */
export function table(columns, rows) {
  const bar = (share) => h("td", { class: "share" }, h("div", { class: "bar", style: `--share: ${share}%` }));
  const line = ({ cells: [name, ...figures], place, share, hint }) =>
    h(
      "tr",
      {},
      h("td", {}, place ? link(place, clipped(name)) : clipped(name), hint ? h("small", {}, hint) : []),
      figures.map((figure, column) =>
        h("td", columns[column] ? { "data-column": columns[column] } : {}, figure),
      ),
      share === undefined ? [] : bar(share),
    );
  const heads = columns.map((name) => h("th", {}, name));
  return h("table", {}, h("tr", { class: "heads" }, h("th"), heads), rows.map(line));
}

export function showSummary({ title, about, findings, headlines, tables, notes }, currentSession) {
  const placeOf = ({ session = currentSession, event, part }) => ({ session, event, part });
  const finding = (found) =>
    h(
      "li",
      {},
      h("span", { class: "figure" }, found.figure),
      h(
        "div",
        {},
        h("p", {}, link(placeOf(found), found.evidence)),
        h("p", { class: "soft" }, prose(found.action)),
      ),
    );
  const headline = ({ name, figure, detail, isSaving }) =>
    h(
      "div",
      { class: isSaving ? "saving" : "" },
      h("dt", {}, prose(name)),
      h("dd", { class: "figure" }, figure),
      h("dd", { class: "detail" }, detail),
      h("dd", { class: "soft" }, ABOUT[name] ?? ""),
    );
  const row = (row) => ({
    ...row,
    place: placeOf(row),
    hint: row.part?.startsWith("kind:") ? KINDS[row.part.slice("kind:".length)][1] : undefined,
  });
  const section = ({ key, title, columns, rows }) =>
    h(
      "section",
      {},
      h("h2", {}, title),
      h("p", { class: "soft" }, ABOUT[key]),
      table(columns, rows.map(row)),
    );

  document.title = `${title}: context audit`;
  byId("title").textContent = title;
  byId("about").textContent = about;
  byId("findings").hidden = findings.length === 0;
  byId("finding-list").replaceChildren(...findings.map(finding));
  byId("headlines").replaceChildren(...headlines.map(headline));
  byId("tables").replaceChildren(...tables.map(section));
  byId("notes").replaceChildren(...notes.map((note) => h("p", {}, prose(note))));
}
