// Prints a crowd's verdict on each row, as a line of JSON.
//
//   WOCBOTS_TOKEN=... node dist/predict.js http://127.0.0.1:8080 '[{"customer": "000042"}]' [QUESTION]

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

type Row = Record<string, string | number | boolean | null>;

interface Verdict {
  id: string;
  prediction: string; // empty if there is no verdict
  probability: number | null;
  probabilities: Record<string, number>; // for classes
  value: number | null; // for a number, with the ends of its interval
  lower: number | null;
  upper: number | null;
  confidence: string;
  absent: Record<string, string>;
  decision: number;
  release: number;
  reasons: string[];
}

interface Answer {
  verdicts: Verdict[];
  notes: string[];
}

const TRIES = 4;
const TIMEOUT_MS = 60_000;
const WORTH_A_RETRY = [429, 502, 503, 504];

async function predict(url: string, token: string, rows: Row[], question = ""): Promise<Answer> {
  const request = {
    method: "POST",
    headers: {
      "Authorization": `Bearer ${token}`,
      "Content-Type": "application/json",
      "Idempotency-Key": randomUUID(), // the same on every try, so that the rows are decided only once
    },
    body: JSON.stringify({ rows, question }),
  };
  for (let tries = 1; ; tries++) {
    const isLast = tries === TRIES;
    const response = await fetch(`${url}/v1/predict`, { ...request, signal: AbortSignal.timeout(TIMEOUT_MS) })
      .catch((failure) => (isLast ? Promise.reject(failure) : null));
    if (response?.ok) return (await response.json()) as Answer;
    if (response && (isLast || !WORTH_A_RETRY.includes(response.status))) throw new Error(await reason(response));
    await sleep(1000 * tries);
  }
}

async function reason(response: Response): Promise<string> {
  const body = (await response.json().catch(() => ({}))) as { error?: { message: string } };
  return body.error?.message ?? `HTTP status ${response.status}`; // a proxy's errors have another form
}

const [url, rows, question] = process.argv.slice(2);
try {
  const { verdicts, notes } = await predict(url, process.env.WOCBOTS_TOKEN ?? "", JSON.parse(rows), question);
  for (const note of notes) console.error(note);
  for (const verdict of verdicts) console.log(JSON.stringify(verdict));
} catch (failure) {
  console.error((failure as Error).message);
  process.exitCode = 1;
}
