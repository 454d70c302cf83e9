// The slider. The service is told where it stands, and counts that if time runs out: the page's clock decides nothing.
import { call } from "./calls.js";
import { find, percent, roundName, say } from "./dom.js";

export const DRAFT_EVERY_MS = 200;
const SETTLE_MS = 600;
const slider = find("#slider");
const button = find("#answer button");
let asking = { turn: {} }; // the stage on show, and what the player has done in it
let settling = null; // a timer, while Submit is held back

export function showSlider(turn) {
  if (turn.round !== asking.turn.round || turn.stage !== asking.turn.stage) beginStage(turn);
  asking.turn = turn;
  asking.saved ??= turn.stage === "revise" ? turn.final : turn.first;
  if (!asking.number) asking.forecast = turn.draft ?? asking.forecast; // from before a reload, or from another tab
  setSlider(asking.saved ?? asking.forecast ?? turn.first ?? 0.5);
  if (asking.forecast !== turn.draft && !asking.draftTimer) sendDraft(asking); // as after a restart, or a refused Submit
  const subject = turn.indicator ? "chance of rain" : "chance of yes";
  say("#answer label", turn.stage === "revise" ? `Your final ${subject}` : `Your ${subject}`);
  showState();
}

/** Starts a stage. If the last one timed out, Submit is held back, even across the bots' stage, so a late press answers nothing. */
function beginStage(turn) {
  if (isOpen()) {
    clearTimeout(settling);
    settling = setTimeout(settle, SETTLE_MS);
  }
  asking = { turn, number: 0 };
}

function settle() {
  settling = null;
  showState();
}

const isOpen = () => Boolean(asking.turn.asked) && !asking.sending && asking.saved === undefined;

function showState() {
  const { turn, sending, saved } = asking;
  const playing = !turn.paused && !["briefing", "feedback"].includes(turn.stage);
  const progress = saved !== undefined ? `Saved: ${percent(saved)}. Waiting for the others…` : sending ? "Sending…" : "Waiting for the others…";
  const hadFocus = find("#answer").contains(document.activeElement);
  say("#status", playing && !isOpen() && progress);
  if (hadFocus && !isOpen()) find("#status").focus({ preventScroll: true });
  const opens = isOpen() && (slider.disabled || !asking.focused);
  slider.disabled = !isOpen();
  button.disabled = !isOpen() || settling !== null;
  if (opens) focusSlider();
}

/** Focuses the slider anew in each stage, because a screen reader speaks the evidence when it gains focus. */
function focusSlider() {
  asking.focused = true;
  slider.blur();
  slider.focus({ preventScroll: true });
}

function setSlider(forecast) {
  slider.value = Math.round(100 * forecast);
  slider.ariaValueText = find("#value").textContent = `${slider.value}%`;
}

function slotOf({ turn: { seat, round, stage } }) {
  return { seat, round, stage };
}

/** Schedules a draft. Drafts are numbered by time, so the latest move counts, whichever tab or call arrives last. */
function moved() {
  const stage = asking;
  setSlider((stage.forecast = slider.value / 100));
  stage.number = Math.max(Date.now(), stage.number + 1);
  stage.draftTimer ??= setTimeout(() => sendDraft(stage), DRAFT_EVERY_MS);
}

async function sendDraft(stage) {
  const { forecast, number } = stage;
  const wanted = () => stage.number === number && !stage.sending && stage.saved === undefined;
  stage.draftTimer = null;
  try {
    const reply = await call("/api/draft", { body: { ...slotOf(stage), forecast, number }, wanted });
    if (wanted() && number && reply.forecast !== forecast) reportOther(stage, forecast, reply.forecast);
  } catch (refusal) {
    if (wanted()) reportUnsaved(stage, forecast, refusal.message);
  }
}

async function submit() {
  if (button.disabled) return;
  const stage = asking;
  const forecast = (stage.forecast = slider.value / 100);
  stage.number ||= Date.now();
  stage.sending = true;
  showState();
  try {
    stage.saved = (await call("/api/answer", { body: { ...slotOf(stage), forecast } })).forecast;
    if (stage.saved === forecast) say("#unsaved", "");
    else reportOther(stage, forecast, stage.saved);
  } catch (refusal) {
    reportUnsaved(stage, forecast, refusal.message);
  }
  stage.sending = false;
  if (stage === asking) showSlider(stage.turn);
}

function reportOther(stage, forecast, counted) {
  reportUnsaved(stage, forecast, `${percent(counted)} counts, which came in time or from another tab.`);
}

/** Shows a warning, which stays until another answer has been saved. */
function reportUnsaved({ turn }, forecast, reason) {
  const which = turn.phase === "training" ? "forecast" : turn.stage === "revise" ? "final forecast" : "first forecast";
  say("#unsaved", `Not saved: your ${which} of ${percent(forecast)} in ${roundName(turn)}. ${reason}`);
}

slider.addEventListener("input", moved);

// The next stage can open within a blink, and a held key or a double click must not answer that too.
slider.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (!event.repeat) submit();
});
button.addEventListener("click", (event) => {
  event.preventDefault();
  if (event.detail < 2) submit();
});
