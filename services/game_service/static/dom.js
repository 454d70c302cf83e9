// All text goes in as text: nothing here or elsewhere sets HTML.
export const find = (selector) => document.querySelector(selector);
export const study = find("#study").dataset;
const STUDY_TITLE = document.title;
export const percent = (probability) => `${Math.round(100 * probability)}%`;

/** Formats a score to three places, with a half rounded up. `toFixed` alone would follow the binary value. */
export const writtenScore = (score) => (Math.round(Math.round(score * 1e9) / 1e6) / 1e3).toFixed(3);

/** Returns a round's number as players see it. They count each phase's rounds from 1. */
export const roundInPhase = ({ phase, round }) => (phase === "training" ? round : round - study.training);
export const roundName = (turn) => `${turn.phase === "training" ? "training " : ""}round ${roundInPhase(turn)}`;

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Sets an element's text, and hides it if there is none. Unchanged text is left alone, or it would be read aloud again. */
export function say(selector, text) {
  const element = find(selector);
  element.hidden = !text;
  if (element.textContent !== (text || "")) element.textContent = text || "";
}

/** Puts a cue in the tab's title, for a player who waits in another tab. */
export function cue(words) {
  document.title = words ? `${words} · ${STUDY_TITLE}` : STUDY_TITLE;
}

export function showSection(id) {
  if (!find(`#${id}`).hidden) return;
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== id;
  find(`#${id} h1`).focus();
}

/** Returns a name, with a label if the seat is known not to be a person's. */
export function nameOf({ name, kind }) {
  const label = kind && kind !== "person" ? [" ", make("span", `tag ${kind}`, kind)] : [];
  return make("span", "name", make("bdi", "", name), ...label);
}
