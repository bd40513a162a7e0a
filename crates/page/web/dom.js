// Makes and updates elements. Recorded text only ever becomes text nodes.

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no element ${id}.`);
  return element;
}

/**
 * An element with these attributes and children. Strings among the children stay text.
 * @param {string} tag
 * @param {Record<string, string | number | boolean | undefined>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const isSvg = tag === "svg" || tag === "path";
  const node = isSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, String(value));
  }
  append(node, children);
  return node;
}

/**
 * @param {Element} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child !== "") parent.append(child instanceof Node ? child : String(child));
}

/**
 * What tells an element from its siblings: its `data-key`, or the address that it leads to.
 * @param {Element} element
 */
const keyOf = (element) => element.getAttribute("data-key") ?? element.getAttribute("href");

/**
 * Gives an element these children, and changes only what differs. A live page is redrawn at every request, and the
 * nodes that stay keep their focus, their selection and their scroll position.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  const wanted = [...h("div", {}, children).childNodes];
  const present = [...parent.childNodes];
  for (const [index, node] of wanted.entries()) {
    const old = present[index];
    if (old) update(old, node);
    else parent.append(node);
  }
  for (const surplus of present.slice(wanted.length)) surplus.remove();
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} node
 */
function update(old, node) {
  if (old.isEqualNode(node)) return;
  const areElements = old instanceof Element && node instanceof Element;
  if (!areElements || old.tagName !== node.tagName || keyOf(old) !== keyOf(node)) {
    old.replaceWith(node);
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
    // The reader decides which sections are open.
    if (name === "open") continue;
    const value = node.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  fill(old, [...node.childNodes]);
}

/**
 * Redraws. If the element with the focus is gone then, the focus goes to its like, or else to the part that held it.
 * @template T
 * @param {() => T} redraw
 */
export function keepingFocus(redraw) {
  const focused = document.activeElement;
  const scope = focused?.parentElement?.closest("[id]");
  const result = redraw();
  if (!focused || focused.isConnected || !(scope instanceof HTMLElement)) return result;
  const key = keyOf(focused);
  const like = [...scope.querySelectorAll("a, [data-key]")].find((node) => key && keyOf(node) === key);
  focusQuietly(like instanceof HTMLElement ? like : scope);
  return result;
}

/**
 * Gives any element the focus, without scrolling.
 * @param {HTMLElement} element
 */
export function focusQuietly(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/**
 * The element that an event happened in, or the nearest one around it that matches.
 * @param {Event} event
 * @param {string} selector
 */
export function targetOf({ target }, selector) {
  const element = target instanceof Element ? target.closest(selector) : null;
  return element instanceof HTMLElement ? element : undefined;
}

/**
 * Where a navigation key leads among `length` things, or undefined for any other key.
 * @param {string} key
 * @param {number} index
 * @param {number} length
 */
export function moved(key, index, length) {
  const steps = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, PageUp: -10, PageDown: 10 };
  const step = { ...steps, Home: -length, End: length }[key];
  return step && Math.max(0, Math.min(length - 1, index + step));
}
