// The countdown. It reaches zero at the last moment at which a forecast would still arrive in time.
import { roundTripMs } from "./calls.js";
import { find } from "./dom.js";

const MARGIN_MS = 200; // for a call that is slower than the last few
let endsAt = 0;
let seconds = 1;

const secondsLeft = () => Math.max(endsAt - performance.now(), 0) / 1000;

export function setClock(view) {
  endsAt = performance.now() + 1000 * view.secondsLeft - roundTripMs() - MARGIN_MS;
  seconds = view.seconds || 1;
  draw();
}

function written(left) {
  const two = (part) => String(Math.floor(part)).padStart(2, "0");
  if (left < 60) return `${left} s`;
  if (left < 3600) return `${Math.floor(left / 60)}:${two(left % 60)}`;
  return `${Math.floor(left / 3600)} h ${two((left % 3600) / 60)}`;
}

function draw() {
  const clock = find("section:not([hidden]) .clock");
  if (!clock) return;
  clock.querySelector("progress").value = secondsLeft() / seconds;
  clock.querySelector("span").textContent = written(Math.ceil(secondsLeft()));
}

setInterval(draw, 100);
