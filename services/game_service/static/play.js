// A player's way through the study: consent, instructions, and then whatever the service says to show.
import { Refusal, call } from "./calls.js";
import { setClock } from "./clock.js";
import { showClosing } from "./closing.js";
import { cue, find, say, showSection } from "./dom.js";
import { ensureToken, guestToken, isGuest, keepToken, link, linkedToken } from "./seat.js";
import { showTurn } from "./turn.js";

let watches = 0; // how many watch loops have begun; only the newest goes on

async function arrive() {
  const linked = linkedToken();
  try {
    if (linked) await takeSeat(linked);
  } catch (refusal) {
    say("#link-refused p", refusal.message);
    return showSection("link-refused");
  }
  await welcome();
}

async function welcome() {
  if (!(await asNewcomer())) return;
  cue("");
  showSection("consent");
}

/** Takes the seat of a link. The browser keeps its own token unless the service accepts the link's. */
async function takeSeat(linked) {
  await call("/api/take-seat", { as: linked, body: { guest_token: guestToken() } });
  keepToken(linked);
}

/** Returns a newcomer's standing. Anyone else is shown where they stand, which another tab may have changed. */
async function asNewcomer() {
  const found = await call(`/api/standing${location.search}`);
  if (found.standing === "new") return found;
  if (found.standing === "joined") follow();
  else showClosing({ ending: found.standing, code: found.code });
}

async function decline() {
  const newcomer = await asNewcomer();
  if (newcomer) showClosing({ ending: "no_consent", code: newcomer.code });
}

async function enter(event) {
  event.preventDefault();
  ensureToken();
  const ids = ["PROLIFIC_PID", "STUDY_ID", "SESSION_ID", "passphrase"].map((name) => [name.toLowerCase(), link.get(name) ?? ""]);
  await join("/api/enter", { consent: true, name: find("#name").value, ...Object.fromEntries(ids) }, "#problem");
}

async function join(path, body, complaint) {
  try {
    await call(path, { body });
    await asNewcomer();
  } catch (refusal) {
    say(complaint, refusal.message);
  }
}

async function follow() {
  try {
    await watch(++watches);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await welcome(); // the seat has moved, or the study is a new one
  }
}

async function watch(number) {
  let view = { version: "" };
  while (!view.closing || view.closing.mayChange) {
    const next = await call(`/api/watch?after=${view.version}`, { held: Boolean(view.version) });
    if (number !== watches) return;
    if (next.version !== view.version) show(next);
    setClock((view = next));
  }
}

function show({ lobby, turn, closing }) {
  if (turn) return showTurn(turn);
  if (closing) return showClosing(closing);
  const needed = lobby.playersNeeded;
  say("#needed", needed ? `${needed} more ${needed === 1 ? "player is" : "players are"} needed.` : "The organiser will start the game.");
  cue("Waiting");
  showSection("lobby");
}

find("#naming").hidden = !isGuest;
find("#agree").addEventListener("click", () => showSection("instructions"));
find("#decline").addEventListener("click", decline);
find("#enter").addEventListener("submit", enter);
find("#again").addEventListener("click", () => join("/api/wait-again", {}, "#no-room"));
find("#link-refused a").href = location.pathname + location.search;
addEventListener("hashchange", arrive); // a link to a seat, pasted over this page's address
addEventListener("beforeunload", (event) => {
  if (!find("#lobby").hidden || !find("#turn").hidden) event.preventDefault();
});

arrive();
