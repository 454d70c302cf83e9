// The seat's token. Every tab of a browser reads the same one, and none replaces it with one of its own making.
export const link = new URLSearchParams(location.search);
export const isGuest = !link.get("PROLIFIC_PID");
const GUEST_KEY = "wocbots-seat:";
const key = GUEST_KEY + (link.get("PROLIFIC_PID") ?? "").toLowerCase();
let lastKnown = ""; // in case storage is off, or is cleared during the game

function stored(name) {
  try {
    return localStorage.getItem(name) ?? "";
  } catch {
    return "";
  }
}

export const token = () => (lastKnown = stored(key) || lastKnown);
export const guestToken = () => stored(GUEST_KEY);

/** Returns the token in a researcher's link. Without storage, the address holds our own token in the same way. */
export const linkedToken = () => new URLSearchParams(location.hash.slice(1)).get("seat")?.replace(/[^\w-]/g, "");

export function keepToken(value) {
  lastKnown = value;
  try {
    localStorage.setItem(key, value);
    history.replaceState(null, "", location.pathname + location.search);
  } catch {
    history.replaceState(null, "", `#seat=${value}`);
  }
}

export function ensureToken() {
  const bytes = crypto.getRandomValues(new Uint8Array(18));
  keepToken(token() || Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""));
}
