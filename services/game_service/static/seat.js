// The seat's token, and the calls made with it.
const PATIENCE_MS = 8000;
const RETRY_MS = 700;

export const link = new URLSearchParams(location.search);
const key = `wocbots-seat:${link.get("PROLIFIC_PID") ?? ""}`;
let token = recall();

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** From a link that the researcher made, or an earlier visit. Without storage, the address keeps it. */
function recall() {
  const given = new URLSearchParams(location.hash.slice(1)).get("seat");
  if (given) return remember(given);
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

function remember(value) {
  try {
    localStorage.setItem(key, value);
    history.replaceState(null, "", location.pathname + location.search);
  } catch {
    history.replaceState(null, "", `#seat=${value}`);
  }
  return value;
}

export const hasToken = () => Boolean(token);

export function newToken() {
  const bytes = crypto.getRandomValues(new Uint8Array(18));
  token = remember(Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""));
}

/** Tries until the service replies. Every call is safe to repeat. */
export async function call(path, body) {
  for (;;) {
    const reply = await attempt(path, body).catch(() => null);
    document.getElementById("offline").hidden = Boolean(reply);
    if (reply?.ok) return reply.content;
    if (reply) throw new Refusal(reply.status, reply.content.error);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function attempt(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.status >= 500) return null;
  return { ok: response.ok, status: response.status, content: await response.json() };
}
