// The buttons that overrule the governor. The page shows a button's outcome when the journal has it.

import { fill, h, targetOf } from "page/dom.js";
import { prose } from "page/format.js";
import { ask, messageOf } from "page/source.js";

/**
 * Why the last click failed, by its question. The message stays beside the button until that is clicked again.
 * @type {Map<string, string>}
 */
const failures = new Map();

/**
 * @param {string} key What stays the same when the button changes its meaning, so that it keeps the focus.
 * @param {string} state
 * @param {string} name
 * @param {object} question
 */
function control(key, state, name, question) {
  const asks = JSON.stringify(question);
  return h(
    "span",
    { class: "control" },
    h("span", { role: "status" }, state),
    h("button", { type: "button", "data-key": key, "data-asks": asks }, name),
    h("span", { class: "failed", "aria-live": "assertive" }, prose(failures.get(asks) ?? "")),
  );
}

/**
 * @param {Session} session
 * @param {Entry} entry
 * @returns {Child}
 */
export function keepControl({ id, controls }, { ref, kind, isGone }) {
  if (!controls || !ref || !kind || isGone) return [];
  if (controls.kept.includes(ref)) return control(ref, "Kept", "Undo", { ask: "undoKeep", session: id, ref });
  return control(ref, "", "Keep", { ask: "keep", session: id, ref });
}

/**
 * @param {Session} session
 * @returns {Child}
 */
export function switchControl({ id, controls }) {
  if (!controls) return [];
  if (controls.isOff) return control("switch", "The governor is off.", "Turn on", { ask: "on", session: id });
  return control("switch", "The governor is on.", "Turn off", { ask: "off", session: id });
}

addEventListener("click", async (event) => {
  const button = targetOf(event, "button[data-asks]");
  const asks = button?.dataset.asks;
  // The second half of a double click would undo the first.
  if (!button || !asks || event.detail > 1) return;
  try {
    await ask(JSON.parse(asks));
    failures.delete(asks);
  } catch (error) {
    failures.set(asks, messageOf(error));
  }
  if (button.nextElementSibling) fill(button.nextElementSibling, prose(failures.get(asks) ?? ""));
});
