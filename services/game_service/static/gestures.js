// Tells a value that the slider passes over from one that the player lets go of. A gesture is a drag or a held key.
const SCROLLING_KEYS = { PageUp: -1, PageDown: 1, Home: -Infinity, End: Infinity };
const movesSlider = ({ key }) => key.startsWith("Arrow") || key in SCROLLING_KEYS;

/**
 * Follows the gestures on a slider. Each belongs to what `currentOpening` returned when it began: one unbroken chance to answer.
 * `moved` and `letGo` are given that opening. It is null if the gesture began in none, or was broken off.
 */
export function followGestures(slider, { currentOpening, moved, letGo }) {
  let gesture = null;

  function end(opening) {
    gesture = null;
    letGo(opening);
  }

  slider.addEventListener("pointerdown", ({ isPrimary, button }) => {
    if (isPrimary && button === 0) gesture = { opening: currentOpening() };
  });
  slider.addEventListener("keydown", (event) => {
    const isDragging = gesture && !gesture.key && slider.matches(":active");
    if (!movesSlider(event) || isDragging) return;
    gesture = { key: event.key, opening: event.repeat ? gesture?.opening : currentOpening() };
  });
  slider.addEventListener("input", () => {
    moved(gesture ? gesture.opening : currentOpening());
    if (!gesture) end(currentOpening()); // a tap, or a screen reader's step
  });
  addEventListener("pointerup", ({ isPrimary }) => isPrimary && gesture && !gesture.key && end(gesture.opening));
  addEventListener("keyup", ({ key }) => key === gesture?.key && end(gesture.opening));
  for (const interruption of ["pointercancel", "blur"]) addEventListener(interruption, () => gesture && end(null));
}

/** While a stage is taller than the window, the keys that scroll a page do so, and leave the slider alone. */
export function keepScrollingKeys(stage, controls) {
  controls.addEventListener("keydown", (event) => {
    if (!(event.key in SCROLLING_KEYS) || stage.getBoundingClientRect().bottom + scrollY <= innerHeight) return;
    event.preventDefault();
    const distance = SCROLLING_KEYS[event.key] * 0.85 * (innerHeight - controls.offsetHeight);
    scrollTo(0, Math.min(Math.max(scrollY + distance, 0), document.body.scrollHeight));
  });
}
