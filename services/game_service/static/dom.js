// All text goes in as text: nothing here or elsewhere sets HTML.
export const find = (selector) => document.querySelector(selector);
export const study = find("#study").dataset;
export const percent = (probability) => `${Math.round(100 * probability)}%`;

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Sets an element's text, and hides it if there is none. */
export function say(selector, text) {
  Object.assign(find(selector), { textContent: text || "", hidden: !text });
}

export function showSection(id) {
  if (!find(`#${id}`).hidden) return;
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== id;
  find(`#${id} h1`).focus();
}

/** A name, with a label if the seat is known not to be a person's. */
export function nameOf({ name, kind }) {
  const label = kind && kind !== "person" ? [" ", make("span", `tag ${kind}`, kind)] : [];
  return make("span", "name", make("bdi", "", name), ...label);
}
