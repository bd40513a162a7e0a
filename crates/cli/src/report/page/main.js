// Shows the place that the address names: all sessions, or one. A session's data is parsed only when it is shown.

import { showChart } from "./chart.js";
import { showDecisions } from "./decisions.js";
import { byId, h } from "./dom.js";
import { LACKS, showOverview } from "./overview.js";
import { go, here } from "./place.js";
import { showSummary } from "./summary.js";
import { KINDS } from "./terms.js";

const read = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const index = read("index");
const isAlone = index.sessions.length === 1;

/** The request that a place is about: the one that it names, that carries its event, or has most of its kind. */
function requestAt(points, { request, event, part }) {
  if (request) return request - 1;
  if (event) return points.findLastIndex((point) => point.seq < event) + 1;
  const kind = Object.keys(KINDS).findIndex((name) => part === `kind:${name}`);
  const sizes = points.map((point) => Math.max(point.untouched[kind], point.governed[kind]));
  return kind < 0 ? undefined : sizes.reduce((most, size, at) => (size > sizes[most] ? at : most), 0);
}

/** Returns the element that the place is about, if any. */
function showSession(position, place) {
  const { id, title, project, level } = index.sessions[position];
  const bare = { title: `Session ${id}`, about: "", findings: [], headlines: [], tables: [], notes: [] };
  const details = read(`session-${position}`) ?? { summary: bare, requests: [], decisions: [] };
  showSummary(details.summary, id);
  byId("prompt").textContent = [title, project].filter(Boolean).join(" · ");
  byId("left-out").textContent =
    level in LACKS
      ? `To stay small, this page leaves out ${LACKS[level]}. \`governor audit ${id} --html FILE\` writes a page with all.`
      : "";

  const points = details.requests.map(([seq, untouched, governed, marks]) => {
    return { seq, untouched, governed: governed ?? untouched, marks };
  });
  const explain = ({ reason, rule }) => index.explanations[reason ?? `rule:${rule}`] ?? "";
  const entries = details.decisions.map((entry) => ({ ...entry, why: explain(entry) }));
  byId("context").hidden = points.length === 0;
  byId("decisions").hidden = entries.length === 0;

  const request = requestAt(points, place);
  if (points.length > 0) {
    const choose = (chosen) =>
      go({ ...here(), session: id, request: chosen + 1, event: undefined, of: undefined });
    const pointAt = showChart(points, details, choose);
    if (request !== undefined) pointAt(request);
  }
  // A request's decisions are those since the request before it.
  const from = place.request ? (points[request - 1]?.seq ?? 0) + 1 : Number(place.event ?? 0);
  showDecisions(entries, details.wasGoverned, { ...place, session: id }, from);

  const isDecision =
    entries.some((entry) => entry.seq === Number(place.event)) || /^(tool|rule):/.test(place.part);
  if (isDecision && entries.length > 0) return byId("decisions");
  return request !== undefined && points.length > 0 ? byId("context") : undefined;
}

let shownBefore;
function show() {
  const place = here();
  const position = isAlone ? 0 : index.sessions.findIndex((session) => session.id === place.session);
  for (const view of document.querySelectorAll("[data-view]")) {
    view.hidden = view.dataset.view !== (position < 0 ? "all" : "session");
  }
  byId("back").hidden = isAlone || position < 0;
  byId("session").value = position;

  let target;
  if (position < 0) {
    showSummary(index.summary);
    showOverview(index, place);
    target = place.part ? byId("sessions-section") : undefined;
  } else {
    target = showSession(position, place);
  }
  if (position !== shownBefore) scrollTo(0, 0);
  if (place.request && position === shownBefore) byId("list").focus({ preventScroll: true });
  else target?.scrollIntoView();
  shownBefore = position;
}

const picker = byId("session");
const option = ({ id, title }, value) => h("option", { value }, (title ?? id).slice(0, 60));
picker.append(h("option", { value: -1 }, "All sessions"));
for (const [position, session] of index.sessions.entries()) picker.append(option(session, position));
picker.hidden = isAlone;
picker.onchange = () => go({ session: index.sessions[picker.value]?.id });
addEventListener("hashchange", show);
show();

byId("theme").onclick = () => {
  const { style } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
};
