// Requests to the server, and their failures.

const token = new URLSearchParams(location.search).get("token") ?? "";
const TIMEOUT_MS = 15000;
const FIRST_LOOK_MS = 250;

/** A failure with a title, and a text that says what to do. */
export class Problem extends Error {
  constructor(title, text) {
    super(text);
    this.title = title;
  }
}

export const lost = () =>
  new Problem("The connection was lost", "Check that layerflow is still running and that you are online.");

const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

/** What the server said, which is one line without a capital or a full stop. */
export const refusal = (title, line) => new Problem(title, sentence(line.trim()));

export async function request(method, path, { body, type, signal = AbortSignal.timeout(TIMEOUT_MS) } = {}) {
  const response = await fetch(path, {
    method,
    body,
    headers: { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": type }) },
    keepalive: method === "DELETE", // outlives a closing tab
    signal,
  }).catch(() => Promise.reject(lost()));
  if (response.ok) return response;
  const title = { 401: "This address is no longer valid", 429: "The server is full" }[response.status];
  const problem = refusal(title ?? "That did not work", await response.text());
  throw Object.assign(problem, { status: response.status });
}

export const read = async (path) => (await request("GET", path)).json();
export const write = (method, path, value) =>
  request(method, path, { body: JSON.stringify(value), type: "application/json" });

/** Yields once a second, and sooner at first, until the signal aborts. */
export async function* seconds(signal) {
  for (let ms = FIRST_LOOK_MS; !signal.aborted; ms = Math.min(1000, 2 * ms)) {
    yield;
    await pause(ms);
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
