// Figures and names, written as the terminal writes them.

import { h } from "page/dom.js";

/**
 * A name on one line. If it is too long, a path loses its folders before its file name.
 * @param {string} name
 */
export function clipped(name) {
  const file = name.includes("`") ? "" : (name.match(/[/\\][^/\\]{1,40}$/)?.[0] ?? "");
  const start = name.slice(0, name.length - file.length);
  return h("span", { class: "clipped", title: name }, h("span", {}, start), file);
}

/** @param {number} count */
export function tokens(count) {
  if (count < 1000) return `${count}`;
  if (count < 9950) return `${(count / 1000).toFixed(1)}k`;
  return count < 999_500 ? `${Math.round(count / 1000)}k` : `${(count / 1e6).toFixed(2)}M`;
}

/**
 * What has no price is never shown as zero dollars, and `+` says that the sum leaves out some requests.
 * @param {number | null} usd
 */
export function dollars(usd, isIncomplete = false) {
  return usd === null ? "no price" : `$${usd.toFixed(usd < 0.1 ? 3 : 2)}${isIncomplete ? "+" : ""}`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/**
 * Text in which `backticks` mark code.
 * @param {string} text
 */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/**
 * A word that a shell takes as it is.
 * @param {string} word
 */
export const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
