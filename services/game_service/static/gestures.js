// Tells a value that the slider passes over from one that the player lets go of. A gesture is a drag or a held key.
const SCROLLING_KEYS = { PageUp: -1, PageDown: 1, Home: -Infinity, End: Infinity };
const movesSlider = ({ key }) => key.startsWith("Arrow") || key in SCROLLING_KEYS;

/**
 * Follows the gestures on a slider. Each belongs to what `currentOpening` returned when it began: one unbroken chance to answer.
 * `moved` and `letGo` are given that opening. It is null if the gesture began in none, or was broken off.
 */
export function followGestures(slider, { currentOpening, moved, letGo }) {
  let gesture = null;
  const pointers = new Set(); // those that went down on the slider, and are still down

  function end(opening) {
    gesture = null;
    letGo(opening);
  }

  /** A drag that is broken off lasts until its pointer is lifted, or each of its moves would pass for a tap. */
  function breakOff() {
    if (!gesture) return;
    gesture = pointers.size ? { opening: null } : null;
    letGo(null);
  }

  slider.addEventListener("pointerdown", ({ pointerId, isPrimary, button }) => {
    if (button !== 0) return;
    if (isPrimary) pointers.clear(); // no other is down, though one may have been lifted in another window
    if (!pointers.size) gesture = { opening: currentOpening() };
    pointers.add(pointerId);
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
  addEventListener("pointerup", ({ pointerId }) => {
    if (pointers.delete(pointerId) && !pointers.size && gesture && !gesture.key) end(gesture.opening);
  });
  addEventListener("keyup", ({ key }) => key === gesture?.key && end(gesture.opening));
  addEventListener("pointercancel", ({ pointerId }) => pointers.delete(pointerId) && breakOff());
  addEventListener("blur", breakOff);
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
