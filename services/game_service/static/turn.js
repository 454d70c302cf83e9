// One stage of a round: the evidence, the others' forecasts, the slider and the feedback.
import { secondsLeft } from "./clock.js";
import { find, make, nameOf, percent, say, showSection, study } from "./dom.js";
import { call } from "./seat.js";

const LAST_CALL_SECONDS = 0.7;
const slider = find("#slider");
let open = null; // the turn that waits for this player's answer
let moved = false;

export function showTurn(turn) {
  const playing = !turn.paused && turn.stage !== "briefing";
  showSection("turn");
  Object.assign(find("#turn").dataset, { round: turn.round, stage: turn.paused ? "paused" : turn.stage });
  showHeading(turn);
  showPart("#briefing", !playing, showBriefing, turn);
  showPart("#evidence", playing, showEvidence, turn);
  showPart("#others", playing && turn.others.length > 0, showOthers, turn);
  showPart("#feedback", playing && turn.stage === "feedback", showFeedback, turn);
  showPart("#answer", playing && turn.stage !== "feedback", showSlider, turn);
  open = turn.asked ? turn : null;
  say("#status", playing && !turn.asked && turn.stage !== "feedback" && "Waiting for the others…");
}

function showPart(selector, visible, fill, turn) {
  find(selector).hidden = !visible;
  if (visible) fill(turn);
}

function showHeading({ phase, round }) {
  const alone = phase === "training";
  say("#phase", alone ? "Training" : "With your team");
  say("#round", alone ? `Round ${round} of ${study.training}` : `Round ${round - study.training} of ${study.rounds - study.training}`);
}

function showBriefing({ paused, phase, indicator }) {
  const own = indicator ? `Your indicator is ${indicator}. ` : "";
  const [title, text] = paused
    ? ["The game is paused", "Keep this page open. The timer starts afresh when the game goes on."]
    : phase === "training"
      ? ["Get ready", `${own}First you forecast alone. These rounds don't count toward your rank.`]
      : ["Now with your team", `${own}Forecast, see what the others said, then give your final forecast. These rounds decide your rank.`];
  say("#briefing h2", title);
  say("#briefing p", text);
}

function showEvidence({ indicator, reading, question }) {
  say("#question", question);
  find("#gauge").hidden = !indicator;
  if (!indicator) return;
  say("#indicator", indicator);
  say("#reading", percent(reading));
  find("#gauge .track div").style.width = percent(reading);
}

function showOthers(turn) {
  const rows = [{ name: "You", forecast: turn.first }, ...turn.others].map((seat) => {
    const answered = seat.forecast !== undefined;
    const bar = make("div", "");
    bar.style.width = percent(seat.forecast ?? 0);
    return make("li", "", nameOf(seat), make("div", "track", bar), make("span", "number", answered ? percent(seat.forecast) : "missed"));
  });
  find("#others ul").replaceChildren(...rows);
}

function showFeedback({ indicator, outcome, first, final, roundScore, score }) {
  const [yes, no] = indicator ? ["It rained", "It did not rain"] : ["The answer is yes", "The answer is no"];
  const said = final ?? first;
  const sentences = [
    said === undefined ? "You missed this round." : `You said ${percent(said)}.`,
    roundScore === undefined ? "" : `Score ${roundScore.toFixed(3)}.`,
    score === undefined ? "" : `Your average is ${score.toFixed(3)}; lower is better.`,
  ];
  find("#feedback").dataset.outcome = outcome;
  say("#feedback h2", outcome === undefined ? "The outcome is not known yet" : outcome ? yes : no);
  say("#feedback p", sentences.join(" "));
}

function showSlider({ stage, indicator, asked, first, final }) {
  const subject = indicator ? "chance of rain" : "chance of yes";
  say("#answer label", stage === "revise" ? `Your final ${subject}` : `Your ${subject}`);
  slider.value = 100 * (final ?? first ?? 0.5);
  moved = false;
  enable(asked);
  showValue();
  if (asked) slider.focus({ preventScroll: true });
}

function showValue() {
  slider.ariaValueText = find("#answer output").value = `${slider.value}%`;
}

function enable(enabled) {
  slider.disabled = find("#answer button").disabled = !enabled;
}

async function send() {
  if (!open) return;
  const { seat, round, stage } = open;
  const report = (text) => find(`#turn[data-round="${round}"][data-stage="${stage}"]`) && say("#status", text);
  open = null;
  enable(false);
  report("Sending…");
  try {
    const { forecast } = await call("/api/answer", { seat, round, stage, forecast: slider.value / 100 });
    report(`Saved: ${percent(forecast)}. Waiting for the others…`);
  } catch (refusal) {
    say("#status", `Not saved. ${refusal.message}`);
  }
}

slider.addEventListener("input", () => {
  moved = true;
  showValue();
});

// The next stage can open within a blink, and a held key or a double click must not answer that too.
slider.addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (!event.repeat) send();
});
find("#answer button").addEventListener("click", (event) => {
  event.preventDefault();
  if (event.detail < 2) send();
});

setInterval(() => moved && secondsLeft() < LAST_CALL_SECONDS && send(), 100);
