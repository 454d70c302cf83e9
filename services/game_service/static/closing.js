// The last page: how it ended, the ranking, who was a program, and the completion code.
import { cue, find, make, nameOf, say, showSection, study, writtenScore } from "./dom.js";
import { isGuest } from "./seat.js";

const ENDINGS = {
  completed: ["The game is over", "Thank you for playing."],
  inactive: ["The game is over", "You answered too few rounds to complete it."],
  stopped: ["The game was ended early", "The organiser ended it. Thank you for playing."],
  no_team: ["No team could be formed", "Too few players came in time. Thank you for waiting."],
  full: ["The study is full", "It has all the teams that it needs. Thank you for your interest."],
  no_consent: ["You did not agree", "Nothing about you has been stored. You may close this page."],
  moved: ["Your seat has moved", "The organiser made a new link to it. Open that link to go on. Your answers are kept."],
  elsewhere: [
    "You have joined already",
    "This Prolific id has joined in another browser, and its answers are stored. Go back to that browser, or ask the organiser for a link to your seat.",
  ],
};

export function showClosing({ ending, code, ranking = [], outcomesAwaited, base, bonus, report }) {
  const [title, farewell] = ENDINGS[ending];
  cue(title);
  say("#closing h1", title);
  say("#farewell", farewell);
  say("#earnings", base && `Your fee is ${base}.${bonus ? ` Your bonus is ${bonus}.` : ""}`);
  say("#disclosure", disclosure(ranking));
  say("#awaited", outcomesAwaited && `Outcomes still to come: ${outcomesAwaited}. Open this link again, in this browser, for the final ranking.`);
  showCode(code);
  showRanking(ranking);
  offerReport(report);
  find("#again").hidden = !isGuest || ending !== "no_team";
  showSection("closing");
}

function showCode(code) {
  find("#completion").hidden = isGuest || !code;
  say("#code", code);
  find("#prolific").href = `https://app.prolific.com/submissions/complete?${new URLSearchParams({ cc: code })}`;
}

function disclosure(ranking) {
  const programs = ranking.filter(({ kind }) => kind !== "person");
  const swaps = programs
    .filter(({ inPlaceOf }) => inPlaceOf)
    .map(({ inPlaceOf }) => {
      const own = ranking.some(({ you, name }) => you && name === inPlaceOf);
      return ` A bot's forecasts were shown in place of ${own ? "yours" : `those of ${inPlaceOf}`}.`;
    });
  const count = programs.length === 1 ? "One of your team was a computer program" : `${programs.length} of your team were computer programs`;
  return programs.length > 0 && `${count}, as labelled below.${swaps.join("")}`;
}

function showRanking(ranking) {
  const twoRanks = study.showsBonuses === "1" && ranking.some(({ rank, bonusRank }) => rank !== bonusRank);
  const rows = ranking.map((seat) =>
    make(
      "tr",
      seat.you ? "you" : "",
      make("td", "", seat.rank ?? "–"),
      make("td", "", nameOf(seat.you ? { name: "You" } : seat)),
      make("td", "number", seat.score === undefined ? "–" : writtenScore(seat.score)),
      ...(twoRanks ? [make("td", "number", seat.bonusRank ?? "–")] : []),
    ),
  );
  find("#bonus-rank").hidden = !twoRanks;
  find("#ranking tbody").replaceChildren(...rows);
  find("#ranking").hidden = rows.length === 0;
}

/** Shows the link to the report once it is ready. The service takes some seconds to make it, and then keeps it. */
async function offerReport(path) {
  say("#report", path && "Preparing the report…");
  if (!path) return;
  find("#report").href = path;
  await fetch(path).catch(() => null);
  say("#report", "See the report");
}
