// Where the data comes from: the file itself, or the server of `governor ui`.

/** @param {string} id */
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
/** @type {Index | null} */
const embeddedIndex = embedded("index");

export const isLive = embeddedIndex === null;
/** @type {number} */
export const maskedSecrets = embedded("masked") ?? 0;

/** The server has not answered, so the same question may succeed later. */
export class NoAnswer extends Error {
  constructor() {
    super("`governor ui` does not answer.");
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Asks the server. An answer that is an error is thrown, with the server's words.
 * @param {object} question
 */
export async function ask(question) {
  let response;
  let body;
  try {
    response = await fetch(location.pathname, { method: "POST", body: JSON.stringify(question) });
    body = await response.text();
  } catch {
    throw new NoAnswer();
  }
  if (!response.ok) throw new Error(body);
  return JSON.parse(body);
}

/** @returns {Promise<Index>} */
export const loadIndex = async () => embeddedIndex ?? ask({ ask: "index" });

/**
 * The details of the session whose id is, or begins with, this name. A file's are parsed only when they are shown.
 * @param {string} name
 * @returns {Promise<Details>}
 */
export async function loadSession(name) {
  if (embeddedIndex === null) return ask({ ask: "session", session: name });
  const listed = findSession(embeddedIndex.sessions, name);
  const details = embedded(`session-${embeddedIndex.sessions.indexOf(listed)}`);
  const title = `Session ${listed.id}`;
  const summary = { title, about: "", findings: [], headlines: [], tables: [], notes: [] };
  return { summary, story: [], switches: [], requests: [], entries: [], ...details, listed };
}

/**
 * @param {Listed[]} sessions
 * @param {string} name
 */
function findSession(sessions, name) {
  const exact = sessions.find(({ id }) => id === name);
  if (exact) return exact;
  const beginning = sessions.filter(({ id }) => id.startsWith(name));
  // The ids of a session's sub-agents begin with its own.
  const [found, ...others] = beginning.filter(
    ({ id }) => !beginning.some((it) => id.startsWith(`${it.id}/`)),
  );
  if (!found) throw new Error(`This page has no session ${JSON.stringify(name)}.`);
  if (others.length > 0) throw new Error(`Several sessions begin with ${JSON.stringify(name)}.`);
  return found;
}

/**
 * The text of an entry, or undefined if the page does not have it.
 * @param {Shown} entry
 * @returns {Promise<string | undefined>}
 */
export const loadOriginal = async (entry) =>
  isLive && entry.ref ? ask({ ask: "text", ref: entry.ref }) : entry.original;
