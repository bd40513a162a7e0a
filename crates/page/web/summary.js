// The findings, headlines, tables and notes of one session or of all.

import { byId, fill, h } from "page/dom.js";
import { clipped, prose } from "page/format.js";
import { address, link, partOf } from "page/place.js";
import { ABOUT, KINDS } from "page/terms.js";

/** These tables say where to look first, so they stand above the rest. */
const LEADING_TABLES = ["prompts", "troubles"];

/**
 * @param {string[]} columns
 * @param {Line[]} lines
 */
export function table(columns, lines) {
  const heads = columns.map((name) => h("th", {}, name));
  const rows = lines.map((line) => row(line, columns));
  return h("table", {}, h("tr", { class: "heads" }, h("th"), heads), rows);
}

/**
 * @param {Line} line
 * @param {string[]} columns
 */
function row({ name, figures, place, hint, share, colour, isCurrent }, columns) {
  const label = clipped(name);
  if (colour) label.prepend(h("i", { class: "swatch", style: `background: ${colour}` }));
  // A chosen row leads back to all, so its address cannot name it.
  const key = isCurrent === undefined ? undefined : name;
  const bar = h("div", { class: "bar", style: `--share: ${share}%` });
  return h(
    "tr",
    {},
    h(
      "td",
      {},
      h("a", { href: address(place), "aria-current": isCurrent, "data-key": key }, label),
      hint ? h("small", {}, hint) : [],
    ),
    figures.map((figure, column) => h("td", { "data-column": columns[column] || undefined }, figure)),
    share === undefined ? [] : h("td", { class: "share" }, bar),
  );
}

/**
 * @param {Link} target
 * @param {string | undefined} currentSession
 * @returns {NewPlace}
 */
function placeOf({ session, event, part, prompt, host }, currentSession) {
  const inSession = session ?? currentSession;
  return inSession ? { session: inSession, prompt, event, part } : { part, host };
}

/** @param {Headline} headline */
function headline({ name, figure, detail, isSaving }) {
  return h(
    "div",
    { class: isSaving ? "saving" : "" },
    h("dt", {}, prose(name)),
    h("dd", { class: "figure" }, figure),
    h("dd", { class: "detail" }, detail),
    h("dd", { class: "soft" }, ABOUT[name] ?? ""),
  );
}

/**
 * @param {Advice} advice
 * @param {string | undefined} session
 */
function finding(advice, session) {
  return h(
    "li",
    {},
    h("span", { class: "figure" }, advice.figure),
    h(
      "div",
      {},
      h("p", {}, link(placeOf(advice, session), advice.evidence)),
      h("p", { class: "soft" }, prose(advice.action)),
    ),
  );
}

/**
 * @param {Table} table
 * @param {string | undefined} session
 */
function section({ key, title, columns, rows }, session) {
  const lines = rows.map((row) => {
    const [name = "", ...figures] = row.cells;
    const part = partOf(row.part ? { part: row.part } : {});
    const remark =
      row.remark && h("span", { class: "failed" }, link(placeOf(row.remark, session), row.remark.text));
    const hint = part.sort === "kind" ? KINDS[part.name]?.about : remark;
    return { name, figures, place: placeOf(row, session), share: row.share, hint };
  });
  return h(
    "section",
    {},
    h("h2", {}, title),
    h("p", { class: "soft" }, ABOUT[key] ?? ""),
    table(columns, lines),
  );
}

/**
 * @param {Summary} summary
 * @param {string} [session]
 */
export function showSummary({ title, about, findings, headlines, tables, notes }, session) {
  const leading = tables.filter(({ key }) => LEADING_TABLES.includes(key));
  const others = tables.filter(({ key }) => !LEADING_TABLES.includes(key));
  document.title = `${title}: context audit`;
  fill(byId("title"), title);
  fill(byId("about"), about);
  byId("findings").hidden = findings.length === 0;
  fill(
    byId("finding-list"),
    findings.map((advice) => finding(advice, session)),
  );
  fill(byId("headlines"), headlines.map(headline));
  fill(
    byId("dearest"),
    leading.map((table) => section(table, session)),
  );
  fill(
    byId("tables"),
    others.map((table) => section(table, session)),
  );
  fill(
    byId("notes"),
    notes.map((note) => h("p", {}, typeof note === "string" ? prose(note) : note)),
  );
}
