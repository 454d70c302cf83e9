const { agents, moments, sidesAt } = JSON.parse(document.getElementById("story").textContent);
const PACE = { busy: 1400, quiet: 300 }; // milliseconds a moment
const SIDE_BY_SIDE = 0.23; // how far from a cell's middle each of two agents stands

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const onFloor = (floor, part) => document.querySelector(`[data-floor="${floor}"] ${part}`);
const tokens = new Map(all(".token").map((token) => [Number(token.dataset.agent), token]));
const last = moments.length - 1;

let now = 0;
let followed = null;
let timer = null;

function opinionsAt(moment) {
  const opinions = agents.map((agent) => agent.opinion);
  for (const { events } of moments.slice(0, moment + 1)) {
    for (const event of events) opinions[event.agent] = event.opinion;
  }
  return opinions;
}

const cellOf = (agent) => agents[agent].path[moments[now].step] ?? agents[agent].path.at(-1);
const eventsOf = (moment) => moment.events.filter((event) => followed === null || event.agent === followed);
const nextWith = (wanted) => moments.findIndex((moment, at) => at > now && wanted(moment));
const nextTurn = () => nextWith((moment) => eventsOf(moment).some((event) => event.turned));
const isThought = (moment) => moment.events.some((event) => event.partner === null);
// Back and Next skip the steps of a walk at which nothing is said. Play and the slider show them.
const isStop = (moment) => moment === moments[0] || isThought(moment) || eventsOf(moment).length > 0;
const hearsNews = () => isThought(moments[now]) && eventsOf(moments[now]).every((event) => event.heardNews);
const heardNow = () => (followed !== null && hearsNews() ? agents[followed].heard : []);

// Even the least sure agent gets a tint, so that its side shows.
function paint(element, opinion) {
  element.classList.toggle("silent", !opinion);
  if (!opinion) return;
  const beyond = opinion.place - sidesAt;
  const strength = 20 + 80 * (beyond >= 0 ? beyond / (1 - sidesAt) : -beyond / sidesAt);
  element.dataset.side = beyond >= 0 ? "yes" : "no";
  element.style.setProperty("--tint", `color-mix(in srgb, var(--${element.dataset.side}) ${strength}%, white)`);
  element.style.setProperty("--now", opinion.place);
  element.style.setProperty("--on-tint", strength > 92 ? "white" : "black");
}

function showTokens(opinions) {
  const sharing = Map.groupBy(tokens.keys(), (agent) => String(cellOf(agent)));
  for (const [agent, token] of tokens) {
    const [x, y, floor] = cellOf(agent);
    const here = sharing.get(String(cellOf(agent)));
    const [aside, size] = here.length > 1 ? [agent === here[0] ? -SIDE_BY_SIDE : SIDE_BY_SIDE, 0.7] : [0, 1];
    const layer = onFloor(floor, ".tokens");
    if (token.parentNode !== layer) layer.append(token);
    token.style.transform = `translate(${x + 0.5 + aside}px, ${y + 0.5}px) scale(${size})`;
    token.classList.toggle("followed", agent === followed);
    paint(token, opinions[agent]);
  }
}

function showMeetings() {
  for (const layer of all(".meetings")) layer.replaceChildren();
  const met = moments[now].events.filter((event) => event.partner !== null && tokens.has(event.agent));
  for (const [x, y, floor] of new Map(met.map(({ agent }) => [String(cellOf(agent)), cellOf(agent)])).values()) {
    const layer = onFloor(floor, ".meetings");
    const mark = layer.appendChild(document.createElementNS(layer.namespaceURI, "path"));
    mark.setAttribute("d", `M${x + 0.04} ${y + 0.04}h.92v.92h-.92z`);
  }
}

function showTrail() {
  const path = followed === null ? [] : agents[followed].path.slice(0, moments[now].step + 1);
  for (const drawing of all("[data-floor]")) {
    const strokes = path.map(([x, y, floor], step) =>
      floor === Number(drawing.dataset.floor) ? `${path[step - 1]?.[2] === floor ? "L" : "M"}${x + 0.5} ${y + 0.5}` : "",
    );
    drawing.querySelector(".trail").setAttribute("d", strokes.join(""));
  }
}

function showRoster(opinions) {
  all(".roster button").forEach((button, agent) => {
    paint(button, opinions[agent]);
    button.querySelector(".opinion").textContent = opinions[agent]?.text ?? "absent";
    button.classList.toggle("heard", heardNow().includes(agent));
    button.setAttribute("aria-pressed", agent === followed);
  });
}

function made(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function told(event, before) {
  const met = event.partner === null ? "" : ` met ${agents[event.partner].name}`;
  const change = made("span", `${before.text} → ${event.opinion.text}`);
  const turn = event.turned ? [" ", made("mark", "changed sides")] : [];
  return made("li", made("b", agents[event.agent].name), `${met}: `, change, ...turn, made("small", event.reason));
}

const introduced = ({ name, opinion, columns }) =>
  made("li", made("b", name), `: ${opinion?.text ?? "sat out"}`, made("small", `reads ${columns.join(", ")}`));

function showEvents() {
  const before = opinionsAt(now - 1);
  const chosen = followed === null ? agents : [agents[followed]];
  const lines = now ? eventsOf(moments[now]).map((event) => told(event, before[event.agent])) : chosen.map(introduced);
  const voices = heardNow().map((agent) => made("small", `${agents[agent].name}, then at ${before[agent].text}`));
  if (voices.length) lines.push(made("li", "Whom it hears one by one:", ...voices));
  const quiet = followed === null ? "No opinions are traded." : `${agents[followed].name} hears nothing.`;
  byId("events").replaceChildren(...(lines.length ? lines : [made("li", quiet)]));
  byId("moment").textContent = moments[now].title;
}

function showControls() {
  byId("slider").value = now;
  byId("slider").setAttribute("aria-valuetext", moments[now].title);
  byId("play").textContent = timer ? "Pause" : "Play";
  // Not `disabled`, which would take the focus away from someone at the keyboard.
  const spent = { first: !now, back: !now, next: nextWith(isStop) < 0, last: now === last, turn: nextTurn() < 0 };
  for (const [id, isSpent] of Object.entries(spent)) byId(id).setAttribute("aria-disabled", isSpent);
}

function show(moment, playing = false) {
  now = Math.min(Math.max(moment, 0), last);
  clearTimeout(timer);
  const pace = eventsOf(moments[now]).length ? PACE.busy : PACE.quiet;
  timer = playing && now < last ? setTimeout(() => show(now + 1, true), pace) : null;
  const opinions = opinionsAt(now);
  for (const part of [showTokens, showMeetings, showTrail, showRoster, showEvents, showControls]) part(opinions);
}

const actions = {
  first: () => show(0),
  back: () => show(moments.slice(0, now).findLastIndex(isStop)),
  play: () => (timer ? show(now) : show(now === last ? 0 : now + 1, true)),
  next: () => show(Math.max(nextWith(isStop), now)),
  last: () => show(last),
  turn: () => show(Math.max(nextTurn(), now)),
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
byId("slider").addEventListener("input", (event) => show(event.target.valueAsNumber));

for (const element of all("[data-agent]")) {
  element.addEventListener("click", () => {
    const { agent, moment } = element.dataset;
    followed = moment === undefined && followed === Number(agent) ? null : Number(agent);
    show(Number(moment ?? now));
  });
}

// Home and End go on scrolling the page, and the arrows a table, unless the focus is in the player.
document.addEventListener("keydown", (event) => {
  const arrows = event.target.closest(".table") ? {} : { ArrowLeft: actions.back, ArrowRight: actions.next };
  const ends = event.target.closest(".player") ? { Home: actions.first, End: actions.last } : {};
  const action = { ...arrows, ...ends }[event.key];
  if (!action || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  action();
});

show(0);
