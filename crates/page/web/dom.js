// What every part of the page uses. Recorded text only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

/** An element with these attributes and children. Strings among the children stay text. */
export function h(tag, attributes = {}, ...children) {
  const isSvg = tag === "svg" || tag === "path";
  const node = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) node.append(child);
  return node;
}

/** A name on one line. If it is too long, a path loses its folders before its file name. */
export function clipped(name) {
  const file = name.includes("`") ? "" : (name.match(/[/\\][^/\\]{1,40}$/)?.[0] ?? "");
  const start = name.slice(0, name.length - file.length);
  return h("span", { class: "clipped", title: name }, h("span", {}, start), file);
}

/** Rounded as the terminal shows it. */
export function tokens(count) {
  if (count < 1000) return `${count}`;
  if (count < 9950) return `${(count / 1000).toFixed(1)}k`;
  return count < 999_500 ? `${Math.round(count / 1000)}k` : `${(count / 1e6).toFixed(2)}M`;
}

/** Where a navigation key leads among `length` things, or undefined for any other key. */
export function moved(key, index, length) {
  const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, PageUp: -10, PageDown: 10 };
  const step = { ...steps, Home: -length, End: length }[key];
  return step && Math.max(0, Math.min(length - 1, index + step));
}

/** As the terminal shows them. What has no price is never shown as zero dollars, and `+` says that some has none. */
export function dollars(usd, lacksPrices = false) {
  return usd === null ? "no price" : `$${usd.toFixed(usd < 0.1 ? 3 : 2)}${lacksPrices ? "+" : ""}`;
}

/** Text in which `backticks` mark code. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** Redraws, and gives the focus to the new element with the `data-key` or the address of the one that had it. */
export function keepingFocus(redraw) {
  const nameOf = (node) => node.dataset.key ?? node.getAttribute("href");
  const focused = document.activeElement;
  const scope = focused.parentElement?.closest("[id]");
  redraw();
  if (focused.isConnected || !nameOf(focused)) return;
  const candidates = [...(scope?.querySelectorAll("a, [data-key]") ?? [])];
  candidates.find((node) => nameOf(node) === nameOf(focused))?.focus({ preventScroll: true });
}
