// Where the data comes from: the file itself, or the server of `governor ui`.

import { byId } from "./dom.js";

const embedded = (id) => JSON.parse(byId(id)?.textContent ?? "null");
const embeddedIndex = embedded("index");

export const isLive = embeddedIndex === null;
export const maskedSecrets = embedded("masked");

/** Asks the server. An answer that is an error is thrown, with the server's words. */
export async function ask(question) {
  const response = await fetch(location.pathname, { method: "POST", body: JSON.stringify(question) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export const loadIndex = () => embeddedIndex ?? ask({ ask: "index" });

/** A session's details, with its row in the index as `listed`. A file's are parsed only when they are shown. */
export function loadSession(id) {
  if (isLive) return ask({ ask: "session", session: id });
  const position = embeddedIndex.sessions.findIndex((session) => session.id === id);
  if (position < 0) throw new Error(`This page has no session ${JSON.stringify(id)}.`);
  const summary = { title: `Session ${id}`, about: "", findings: [], headlines: [], tables: [], notes: [] };
  const details = embedded(`session-${position}`) ?? { summary, requests: [], entries: [] };
  return { ...details, listed: embeddedIndex.sessions[position] };
}

/** The text of an entry, or undefined if the page does not have it. */
export const loadOriginal = (entry) =>
  isLive && entry.ref ? ask({ ask: "text", ref: entry.ref }) : entry.original;
