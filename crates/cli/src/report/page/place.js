// The place on the page is kept in the address, so that reload, Back and a link for a colleague all work.

import { h } from "./dom.js";

/** The current place, such as `{ session, event }` or `{ day, project }`. */
export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(place) {
  const stated = Object.entries(place).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(stated)}`;
}

export const link = (place, ...children) => h("a", { href: address(place) }, ...children);

/** Goes to a place. Back returns to this one. */
export function go(place) {
  location.hash = address(place);
}

/** Changes the address to what the page shows already, without adding to the history. */
export function remember(changes) {
  history.replaceState(null, "", address({ ...here(), ...changes }));
}
