// The slider. The service is told where the player lets go of it, and counts that if time runs out.
import { call } from "./calls.js";
import { find, percent, roundName, say } from "./dom.js";
import { followGestures, keepScrollingKeys } from "./gestures.js";

const SETTLE_MS = 600;
const form = find("#answer");
const slider = find("#slider");
const button = find("#answer button");
// The stage on show. `forecast` is the last value that was let go of or submitted, and `held` is where a gesture is now.
let asking = { turn: {} };
let opening = {}; // new for each stage and each pause, so that no gesture outlasts either
let settling = null; // a timer, while the stage takes no input

export function showSlider(turn) {
  if (turn.round !== asking.turn.round || turn.stage !== asking.turn.stage) beginStage(turn);
  else if (turn.paused !== asking.turn.paused) dropGesture();
  asking.turn = turn;
  asking.saved ??= turn.stage === "revise" ? turn.final : turn.first;
  if (!asking.number) asking.forecast = turn.draft ?? asking.forecast; // from before a reload, or from another tab
  drawSlider();
  if (asking.forecast !== turn.draft) sendDraft(asking); // as after a restart, or a refused Submit
  const subject = turn.indicator ? "chance of rain" : "chance of yes";
  say("#answer label", turn.stage === "revise" ? `Your final ${subject}` : `Your ${subject}`);
  showState();
}

/** Starts a stage. Just after one that asked for a forecast, a press was still meant for that one, so it is ignored. */
function beginStage(turn) {
  if (["first", "revise"].includes(asking.turn.stage)) {
    clearTimeout(settling);
    settling = setTimeout(settle, SETTLE_MS);
  }
  if (isOpen() && asking.held !== undefined) reportUnsaved(asking, asking.held, "The time was up before you let go of the slider.");
  opening = {};
  asking = { turn, number: 0 };
}

function dropGesture() {
  opening = {};
  asking.held = undefined;
}

function settle() {
  settling = null;
  showState();
}

const isOpen = () => Boolean(asking.turn.asked) && !asking.sending && asking.saved === undefined;
const takesInput = () => isOpen() && settling === null;

function showState() {
  const { turn, sending, saved } = asking;
  const playing = !turn.paused && !["briefing", "feedback"].includes(turn.stage);
  const progress = saved !== undefined ? `Saved: ${percent(saved)}. Waiting for the others…` : sending ? "Sending…" : "Waiting for the others…";
  const hadFocus = form.contains(document.activeElement);
  say("#status", playing && !isOpen() && progress);
  if (hadFocus && !isOpen()) find("#status").focus({ preventScroll: true });
  const opens = isOpen() && (slider.disabled || !asking.focused);
  slider.disabled = !isOpen();
  button.disabled = !takesInput();
  if (opens) focusSlider();
}

/** Focuses the slider anew in each stage, because a screen reader speaks the evidence when it gains focus. */
function focusSlider() {
  asking.focused = true;
  slider.blur();
  slider.focus({ preventScroll: true });
}

function drawSlider() {
  slider.value = Math.round(100 * (asking.saved ?? asking.held ?? asking.forecast ?? asking.turn.first ?? 0.5));
  slider.ariaValueText = find("#value").textContent = `${slider.value}%`;
}

function slotOf({ turn: { seat, round, stage } }) {
  return { seat, round, stage };
}

function moved(begunIn) {
  if (begunIn === opening && isOpen()) asking.held = slider.value / 100;
  drawSlider();
  slider.scrollIntoView({ block: "nearest" });
}

function letGo(begunIn) {
  if (begunIn === opening && asking.held !== undefined) {
    choose(asking.held);
    sendDraft(asking);
  }
  asking.held = undefined;
  drawSlider();
}

/** Notes a choice. Choices are numbered by time, so the latest counts, whichever tab or call arrives last. */
function choose(forecast) {
  asking.forecast = forecast;
  asking.number = Math.max(Date.now(), asking.number + 1);
}

async function sendDraft(stage) {
  const { forecast, number } = stage;
  const wanted = () => stage.number === number && !stage.sending && stage.saved === undefined;
  try {
    const reply = await call("/api/draft", { body: { ...slotOf(stage), forecast, number }, wanted });
    if (wanted() && number && reply.forecast !== forecast) reportOther(stage, forecast, reply.forecast);
  } catch (refusal) {
    if (wanted()) reportUnsaved(stage, forecast, refusal.message);
  }
}

async function submit(event) {
  event.preventDefault();
  if (!takesInput() || event.repeat) return;
  const stage = asking;
  const forecast = slider.value / 100;
  choose(forecast);
  dropGesture();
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

followGestures(slider, { currentOpening: () => (takesInput() ? opening : null), moved, letGo });
keepScrollingKeys(find("#turn"), form);
slider.addEventListener("keydown", (event) => event.key === "Enter" && submit(event));
button.addEventListener("click", submit);
