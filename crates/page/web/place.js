// The place on the page is kept in the address, so that reload, Back and a link for a colleague all work.

import { h, targetOf } from "page/dom.js";

/**
 * @param {string} hash
 * @returns {Place}
 */
const placeAt = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

/** The current place, such as `{ session, event }` or `{ day, project }`. */
export const here = () => placeAt(location.hash);

/** @param {NewPlace} place */
export function address(place) {
  const stated = Object.entries(place).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(stated.map(([key, value]) => [key, String(value)]))}`;
}

/**
 * @param {NewPlace} place
 * @param {Child[]} children
 */
export const link = (place, ...children) => h("a", { href: address(place) }, ...children);

/**
 * The two halves of a place's `part`, such as `tool:Read`.
 * @param {Place} place
 */
export function partOf({ part = "" }) {
  const [sort = "", name = ""] = part.includes(":") ? part.split(/:(.*)/s) : [];
  return { sort, name };
}

/**
 * Goes to a place. Back returns to this one, scrolled as it is now. Going to the same place shows it again.
 * @param {NewPlace} place
 */
export function go(place) {
  history.replaceState({ scroll: scrollY }, "");
  if (address(place) !== address(here())) location.hash = address(place);
  else dispatchEvent(new CustomEvent("hashchange"));
}

/**
 * Changes the address to what the page shows already, without adding to the history.
 * @param {NewPlace} changes
 */
export function remember(changes) {
  history.replaceState(history.state, "", address({ ...here(), ...changes }));
}

addEventListener("click", (event) => {
  const hash = targetOf(event, "a[href^='#']")?.getAttribute("href");
  if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(placeAt(hash));
});
