// The place on the page is kept in the address, so that reload, Back and a link for a colleague all work.

import { h } from "./dom.js";

/** The current place, such as `{ session, event }` or `{ day, project }`. */
export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function address(place) {
  const stated = Object.entries(place).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(stated)}`;
}

export const link = (place, ...children) => h("a", { href: address(place) }, ...children);

/** Goes to a place. Back returns to this one, scrolled as it is now. Going to the same place shows it again. */
export function go(place) {
  history.replaceState({ scroll: scrollY }, "");
  if (address(place) !== address(here())) location.hash = address(place);
  else dispatchEvent(new CustomEvent("hashchange", { detail: "again" }));
}

/** Changes the address to what the page shows already, without adding to the history. */
export function remember(changes) {
  history.replaceState(history.state, "", address({ ...here(), ...changes }));
}

addEventListener("click", (event) => {
  const target = event.target.closest?.("a[href^='#']")?.getAttribute("href");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(Object.fromEntries(new URLSearchParams(target.slice(1))));
});
