// The countdown. It only displays the service's clock, which alone decides what is late.
import { find } from "./dom.js";

let endsAt = 0;
let seconds = 1;

export const secondsLeft = () => Math.max(endsAt - performance.now(), 0) / 1000;

export function setClock(view) {
  endsAt = performance.now() + 1000 * view.secondsLeft;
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
