// Shows the place that the address names: all sessions, or one. A live page does so again whenever the journal changes.

import { byId, h, keepingFocus, prose } from "./dom.js";
import { leftOut, showOverview } from "./overview.js";
import { address, go, here } from "./place.js";
import { showSession } from "./session.js";
import { ask, isLive, loadIndex, loadSession, maskedSecrets } from "./source.js";
import { LACKS } from "./terms.js";

const POLL_MS = 200;

let index = isLive ? undefined : loadIndex();
const onlySession = index?.sessions.length === 1 ? index.sessions[0].id : undefined;
/** What is on the page: the session, if it is one, with its details and the version of the journal. */
let shown = {};
/** The last place in the list of all sessions, with how far it was scrolled. */
const overview = { place: {}, scroll: 0 };
let latestLoad = 0;

function showPicker(session) {
  const picker = byId("session");
  const option = ({ id, title }) => h("option", { value: id }, (title ?? id).slice(0, 60));
  if (picker.length !== index.sessions.length + 1) {
    picker.replaceChildren(h("option", { value: "" }, "All sessions"), ...index.sessions.map(option));
  }
  picker.value = session ?? "";
  picker.hidden = onlySession !== undefined;
  picker.onchange = () => go({ session: picker.value });
}

function showNotices(details) {
  const { id, level } = details?.listed ?? {};
  const lacks = `To stay small, this page leaves out ${LACKS[level]}. \`governor audit ${id} --html FILE\` writes a page with all.`;
  const notices = [
    ...(details && isLive ? [] : index.notices),
    maskedSecrets > 0 && `${maskedSecrets} secret${maskedSecrets === 1 ? " is" : "s are"} masked.`,
    details ? level in LACKS && lacks : leftOut(index.sessions),
  ];
  byId("left-out").replaceChildren(...prose(notices.filter(Boolean).join(" ")).filter(Boolean));
}

/** The details of a session, or undefined with a message for the user if there is no such session. */
async function load(session, isUpdate) {
  const isLoaded = session !== undefined && session === shown.session && !isUpdate;
  if (isLoaded) return shown;
  const version = isLive && (await ask({ ask: "version", session }));
  let details;
  let trouble = "";
  try {
    details = session === undefined ? undefined : await loadSession(session);
  } catch ({ message }) {
    trouble = message;
  }
  if (!details || !index) index = await loadIndex();
  return { session: details && session, details, version, trouble };
}

/** Draws the current place. Unless it `isUpdate`, the page also moves to what the place is about. */
async function show({ isUpdate = false, scroll } = {}) {
  const thisLoad = ++latestLoad;
  const loaded = await load(here().session ?? onlySession, isUpdate);
  if (thisLoad !== latestLoad) return;
  const [place, before, { session, details, trouble }] = [here(), shown, loaded];
  if (before.details === undefined && details) overview.scroll = scrollY;
  if (!details) overview.place = { ...place, session: undefined };
  shown = loaded;

  for (const view of document.querySelectorAll("[data-view]")) {
    view.hidden = view.dataset.view !== (details ? "session" : "all");
  }
  byId("back").hidden = !details || onlySession !== undefined;
  byId("back").href = address(overview.place);
  byId("trouble").textContent = trouble;
  showPicker(session);
  showNotices(details);
  let target;
  keepingFocus(() => {
    if (details) target = showSession(details, place, isUpdate);
    else showOverview(index, place);
  });
  if (isUpdate) return;

  const isNewRanking = !details && place.part && !byId("sessions-section").contains(document.activeElement);
  if (isNewRanking && !document.activeElement.dataset.key) target = byId("sessions-section");
  if (scroll !== undefined) scrollTo(0, scroll);
  else if (target) moveTo(target, place);
  else if (session !== before.session) scrollTo(0, details || trouble ? 0 : overview.scroll);
  else if (document.activeElement !== document.body)
    document.activeElement.scrollIntoView({ block: "nearest" });
}

/** A request is chosen on the chart, which stays in sight as far as the list below it allows. */
function moveTo(target, { request }) {
  target.focus({ preventScroll: true });
  if (request) target.scrollIntoView({ block: "nearest" });
  else target.closest("section").scrollIntoView();
}

async function follow() {
  try {
    const version = await ask({ ask: "version", session: shown.session });
    if (version !== shown.version) await show({ isUpdate: true });
  } catch {
    byId("trouble").textContent = "`governor ui` does not answer. The page shows what it had last.";
    shown.version = undefined;
  }
  setTimeout(follow, POLL_MS);
}

/** A page from a file may not be allowed to store anything. */
function setUpTheme() {
  const { style } = document.documentElement;
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {}
  };
  style.colorScheme = withStorage((storage) => storage.getItem("governor-theme")) ?? "";
  byId("theme").onclick = () => {
    const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem("governor-theme", style.colorScheme));
  };
}

setUpTheme();
history.scrollRestoration = "manual";
addEventListener("hashchange", ({ detail }) => show({ scroll: detail ? undefined : history.state?.scroll }));
await show();
if (isLive) follow();
