// Calls to the service. Each is tried until the service replies, and each is safe to repeat.
import { token } from "./seat.js";

const TIMEOUT_MS = 8000;
const RETRY_MS = 700;
const SLOWEST_LINK_MS = 2000;
const timings = [];

export class Refusal extends Error {}

/** Returns the shortest of the last few round trips, since any one call can be held up. */
export const roundTripMs = () => (timings.length ? Math.min(...timings.slice(-3), SLOWEST_LINK_MS) : 0);

/**
 * Calls the service and returns its reply. `held` is for a call whose reply the service may delay, so it is not timed.
 * Once `wanted` returns false, the call is not tried again, and returns nothing.
 */
export async function call(path, { body, as, held = false, wanted = () => true } = {}) {
  while (wanted()) {
    const sent = performance.now();
    const reply = await attempt(path, body, as ?? token()).catch(() => null);
    document.getElementById("offline").hidden = Boolean(reply);
    if (reply && !held) timings.push(performance.now() - sent);
    if (reply?.ok) return reply.content;
    if (reply) throw new Refusal(reply.content.error);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function attempt(path, body, bearer) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${bearer}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    keepalive: Boolean(body), // so that a forecast arrives even if the player leaves the page at once
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status >= 500) return null;
  return { ok: response.ok, content: await response.json() };
}
