// Elements are only ever built here, and a string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @param {string} tag A tag, and its classes after dots.
 * @param {Record<string, string>} attributes Those that begin with -- are custom properties.
 * @param {...Child} children
 */
export function element(tag, attributes, ...children) {
  const [name = "", ...classes] = tag.split(".");
  const made = ["svg", "polyline", "polygon"].includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  made.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("--")) made.style.setProperty(key, value);
    else made.setAttribute(key, value);
  }
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

/** @type {(tag: string, ...children: Child[]) => Element} */
export const tag = (name, ...children) => element(name, {}, ...children);

/** @param {string} id */
export function part(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page lacks #${id}`);
  return found;
}

/**
 * Changes only what differs, so that the focus, a selection and a tooltip all stay.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function patch(parent, children) {
  const old = [...parent.childNodes];
  for (const [i, child] of children.entries()) {
    const was = old[i];
    if (!was) parent.append(child);
    else if (was.isEqualNode(child)) continue;
    else if (was instanceof Element && child instanceof Element && was.cloneNode().isEqualNode(child.cloneNode())) {
      patch(was, [...child.childNodes]);
    } else was.replaceWith(child);
  }
  for (const extra of old.slice(children.length)) extra.remove();
}

/**
 * Draws the first of many items, and a button for the rest.
 * @template T
 * @param {T[]} items
 * @param {{key: string, most: number, none: string, choices: Choices}} list
 * @param {(item: T) => Element} draw
 */
export function some(items, { key, most, none, choices }, draw) {
  const all = choices.open.has(key);
  const drawn = items.slice(0, all ? undefined : most).map(draw);
  if (items.length === 0) drawn.push(tag("li.none", choices.filter ? "Nothing here matches the filter." : none));
  if (items.length > most) {
    const label = all ? `Show the first ${most}` : `Show all ${items.length}`;
    drawn.push(tag("li.more", element("button", { type: "button", "data-opens": key }, label)));
  }
  return drawn;
}
