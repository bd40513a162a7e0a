// Shows the place that the address names: all sessions, or one. A live page does so again whenever the journal changes.

import { byId, fill, focusQuietly, h, keepingFocus } from "page/dom.js";
import { prose } from "page/format.js";
import { leftOut, showOverview } from "page/overview.js";
import { address, go, here } from "page/place.js";
import { problemWith, showSession } from "page/session.js";
import { ask, isLive, loadIndex, loadSession, maskedSecrets, messageOf, NoAnswer } from "page/source.js";
import { LACKS } from "page/terms.js";

const POLL_MS = 200;

/**
 * @typedef {object} Loaded
 * @property {string} [name] The session as the address names it.
 * @property {Details} [details]
 * @property {unknown} [version] What the server had when they were loaded.
 * @property {string} [problem] Why there are no details.
 */

let index = await loadIndex();
const onlySession = !isLive && index.sessions.length === 1 ? index.sessions[0]?.id : undefined;
/** @type {Loaded} */
let shown = {};
/** The last place in the list of all sessions, with how far it was scrolled. */
const overview = { place: {}, scroll: 0 };
let latestLoad = 0;

/** @param {string | undefined} session */
function showPicker(session) {
  const picker = /** @type {HTMLSelectElement} */ (byId("session"));
  if (picker.length !== index.sessions.length + 1) {
    const options = index.sessions.map(({ id, title }) =>
      h("option", { value: id }, (title ?? id).slice(0, 60)),
    );
    fill(picker, h("option", { value: "" }, "All sessions"), options);
  }
  picker.value = session ?? "";
  picker.hidden = onlySession !== undefined;
  picker.onchange = () => go({ session: picker.value });
}

/** @param {Details | undefined} details */
function showNotices(details) {
  const notices = details && isLive ? [] : [...index.notices];
  if (maskedSecrets > 0)
    notices.push(`${maskedSecrets} secret${maskedSecrets === 1 ? " is" : "s are"} masked.`);
  if (!details) {
    notices.push(leftOut(index.sessions));
  } else if (details.listed.level in LACKS) {
    const { id, level } = details.listed;
    notices.push(`To stay small, this page leaves out ${LACKS[level]}.`);
    notices.push(`\`governor audit ${id} --html FILE\` writes a page with all.`);
  }
  fill(byId("left-out"), prose(notices.filter(Boolean).join(" ")));
}

/** @param {string} problem */
const showProblem = (problem) => fill(byId("problem"), prose(problem));

/**
 * @param {string | undefined} name
 * @param {boolean} isUpdate
 * @returns {Promise<Loaded>}
 */
async function load(name, isUpdate) {
  if (shown.details && name === shown.name && !isUpdate) return shown;
  const version = isLive && (await ask({ ask: "version", session: name }));
  let problem = "";
  try {
    if (name !== undefined) return { name, version, details: await loadSession(name) };
  } catch (error) {
    if (error instanceof NoAnswer) throw error;
    problem = messageOf(error);
  }
  index = await loadIndex();
  return { name, version, problem };
}

/**
 * Draws the current place. Unless it `isUpdate`, the page also moves to what the place is about.
 * @param {{ isUpdate?: boolean, scroll?: number }} occasion
 */
async function show({ isUpdate = false, scroll }) {
  const thisLoad = ++latestLoad;
  const loaded = await load(here().session ?? onlySession, isUpdate);
  if (thisLoad !== latestLoad) return;
  const place = here();
  const { details } = loaded;
  const isNew = details?.listed.id !== shown.details?.listed.id;
  if (details && !shown.details) overview.scroll = scrollY;
  if (!details) overview.place = { ...place, session: undefined };
  shown = loaded;

  for (const view of document.querySelectorAll("[data-view]")) {
    view.toggleAttribute("hidden", view.getAttribute("data-view") !== (details ? "session" : "all"));
  }
  byId("back").hidden = !details || onlySession !== undefined;
  byId("back").setAttribute("href", address(overview.place));
  const problem = details ? problemWith(details, place) : (loaded.problem ?? "");
  showProblem(problem);
  showPicker(details?.listed.id);
  showNotices(details);
  const target = keepingFocus(() => {
    if (details) return showSession(details, place, { isUpdate: isUpdate && !isNew, isNew });
    showOverview(index, place);
    return rankingToShow(place);
  });
  if (isUpdate && !isNew) return;

  if (target) focusQuietly(target);
  else if (isNew && thisLoad > 1) focusQuietly(byId("title"));
  if (scroll !== undefined) scrollTo(0, scroll);
  // A request is chosen on the chart, which stays in sight as far as the list below it allows.
  else if (target && place.request) target.scrollIntoView({ block: "nearest" });
  else if (target) target.closest("section")?.scrollIntoView();
  else if (problem || (isNew && details)) scrollTo(0, 0);
  else if (isNew) scrollTo(0, overview.scroll);
  else if (document.activeElement !== document.body)
    document.activeElement?.scrollIntoView({ block: "nearest" });
}

/**
 * The list of sessions, if the reader has just asked from elsewhere on the page to have it ranked.
 * @param {Place} place
 */
function rankingToShow({ part }) {
  const list = byId("sessions-section");
  const focused = document.activeElement;
  return part && !list.contains(focused) && !focused?.hasAttribute("data-key") ? list : undefined;
}

/** @param {unknown} error */
function showFailure(error) {
  showProblem(`${messageOf(error)} The page shows what it had last.`);
  shown.version = undefined;
}

async function follow() {
  try {
    const version = await ask({ ask: "version", session: shown.name });
    if (String(version) !== String(shown.version)) await show({ isUpdate: true });
  } catch (error) {
    showFailure(error);
  }
  setTimeout(follow, POLL_MS);
}

function setUpTheme() {
  const { style } = document.documentElement;
  // A page from a file may not be allowed to store anything.
  try {
    style.colorScheme = localStorage.getItem("governor-theme") ?? "";
  } catch {}
  byId("theme").onclick = () => {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
    try {
      localStorage.setItem("governor-theme", style.colorScheme);
    } catch {}
  };
}

setUpTheme();
history.scrollRestoration = "manual";
addEventListener("hashchange", (event) => {
  const isRepeated = event instanceof CustomEvent;
  show({ scroll: isRepeated ? undefined : history.state?.scroll }).catch(showFailure);
});
await show({}).catch(showFailure);
if (isLive) follow();
