// A player's way through the study: consent, instructions, and then whatever the service says to show.
import { setClock } from "./clock.js";
import { showClosing } from "./closing.js";
import { find, say, showSection, study } from "./dom.js";
import { Refusal, call, hasToken, link, newToken } from "./seat.js";
import { showTurn } from "./turn.js";

function welcome() {
  if (study.fullCode) return showClosing({ ending: "full", code: study.fullCode });
  find("#naming").hidden = link.has("PROLIFIC_PID") || study.prolific === "1";
  showSection("consent");
}

async function enter(event) {
  event.preventDefault();
  find("#enter button").disabled = true;
  if (!hasToken()) newToken();
  try {
    const { admitted } = await call("/api/enter", signup());
    admitted ? follow() : location.reload();
  } catch (refusal) {
    say("#problem", refusal.message);
  }
  find("#enter button").disabled = false;
}

function signup() {
  const ids = ["PROLIFIC_PID", "STUDY_ID", "SESSION_ID", "passphrase"].map((name) => [name.toLowerCase(), link.get(name) ?? ""]);
  return { consent: true, name: find("#name").value, ...Object.fromEntries(ids) };
}

async function follow() {
  let view = { version: "" };
  try {
    while (!view.closing || view.closing.outcomesAwaited) {
      const next = await call(`/api/watch?after=${view.version}`);
      if (next.version !== view.version) show(next);
      setClock((view = next));
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    welcome(); // the token is from another study, or the researcher has moved the seat
  }
}

function show({ lobby, turn, closing }) {
  if (turn) return showTurn(turn);
  if (closing) return showClosing(closing);
  const needed = lobby.playersNeeded;
  say("#needed", needed ? `${needed} more ${needed === 1 ? "player is" : "players are"} needed.` : "The organiser will start the game.");
  showSection("lobby");
}

find("#agree").addEventListener("click", () => showSection("instructions"));
find("#decline").addEventListener("click", () => showClosing({ ending: "no_consent", code: study.noConsentCode }));
find("#enter").addEventListener("submit", enter);
find("#again").addEventListener("click", () => {
  newToken();
  location.reload();
});
addEventListener("hashchange", () => location.reload()); // a link to a seat, pasted over this page's address

hasToken() ? follow() : welcome();
