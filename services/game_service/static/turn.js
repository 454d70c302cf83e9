// One stage of a round: the evidence, the others' forecasts and the feedback.
import { cue, find, make, nameOf, percent, roundInPhase, say, showSection, study, writtenScore } from "./dom.js";
import { showSlider } from "./slider.js";

export function showTurn(turn) {
  const playing = !turn.paused && turn.stage !== "briefing";
  const stage = turn.paused ? "paused" : turn.stage;
  const shown = find("#turn").dataset;
  const isNew = shown.round !== String(turn.round) || shown.stage !== stage;
  Object.assign(shown, { round: turn.round, stage });
  showHeading(turn);
  cue(cueFor(turn));
  showSection("turn");
  showPart("#briefing", !playing, showBriefing, turn);
  showPart("#evidence", playing, showEvidence, turn);
  find("#forecasts").replaceChildren(); // the slider's description would read them out even while hidden
  showPart("#others", playing && turn.others.length > 0, showOthers, turn);
  showPart("#feedback", stage === "feedback", showFeedback, turn);
  find("#answer").hidden = !playing || stage === "feedback";
  showSlider(turn);
  if (isNew) scrollTo(0, 0);
  if (isNew && find("#answer").hidden) find(playing ? "#feedback h2" : "#briefing h2").focus({ preventScroll: true });
}

function cueFor({ paused, stage, asked }) {
  if (paused) return "Paused";
  if (stage === "briefing") return "▶ Get ready to play";
  return asked ? "▶ Your turn" : "Playing";
}

function showPart(selector, visible, fill, turn) {
  find(selector).hidden = !visible;
  if (visible) fill(turn);
}

function showHeading(turn) {
  const alone = turn.phase === "training";
  say("#phase", alone ? "Training" : "With your team");
  say("#round", `Round ${roundInPhase(turn)} of ${alone ? study.training : study.rounds - study.training}`);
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
  say("#indicator", indicator);
  say("#reading", indicator && percent(reading));
  if (indicator) find("#gauge .track div").style.width = percent(reading);
}

function showOthers(turn) {
  const rows = [{ name: "You", forecast: turn.first }, ...turn.others].map((seat) => {
    const answered = seat.forecast !== undefined;
    const bar = make("div", "");
    bar.style.width = percent(seat.forecast ?? 0);
    return make("li", "", nameOf(seat), make("div", "track", bar), make("span", "number", answered ? percent(seat.forecast) : "missed"));
  });
  find("#forecasts").replaceChildren(...rows);
}

function showFeedback({ indicator, outcome, first, final, roundScore, score }) {
  const [yes, no] = indicator ? ["It rained", "It did not rain"] : ["The answer is yes", "The answer is no"];
  const said = final ?? first;
  const sentences = [
    said === undefined ? "You missed this round." : `You said ${percent(said)}.`,
    roundScore === undefined ? "" : `Score ${writtenScore(roundScore)}.`,
    score === undefined ? "" : `Your average is ${writtenScore(score)}; lower is better.`,
  ];
  find("#feedback").dataset.outcome = outcome;
  say("#feedback h2", outcome === undefined ? "The outcome is not known yet" : outcome ? yes : no);
  say("#feedback p", sentences.join(" "));
}
