// Requests to the server. Paths are relative, so that the page also works under a proxy's prefix.

export const token = new URLSearchParams(location.search).get("token") ?? "";
const TIMEOUT_MS = 15000;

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

export async function request(method, path, body, type = "application/json") {
  const response = await fetch(path, {
    method,
    body,
    headers: { Authorization: `Bearer ${token}`, ...(body && { "Content-Type": type }) },
    keepalive: method === "DELETE", // outlives a closing tab
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => Promise.reject(lost()));
  if (response.ok) return response;
  const title = { 401: "This address is no longer valid", 429: "The server is full" }[response.status];
  throw Object.assign(refusal(title ?? "That did not work", await response.text()), { status: response.status });
}

export const read = async (path) => (await request("GET", path)).json();
export const write = (method, path, value) => request(method, path, JSON.stringify(value));

/** Yields once a second until the signal aborts. */
export async function* seconds(signal) {
  while (!signal.aborted) {
    yield;
    await pause(1000);
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
