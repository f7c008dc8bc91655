// The picture, the notice that covers it, the readings under it, and points marked on it.

export const $ = (id) => document.getElementById(id);
export const chosen = (name) => document.querySelector(`input[name=${name}]:checked`).value;

const KEY_STEP = 0.025;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
let cross = [0.5, 0.5];
let onPoint = null;

/** Covers the picture. `action` is a button's label and its handler. */
export function notify(title, text = "", action = null) {
  // Writing the same text again would make a screen reader repeat it.
  if ($("notice-title").textContent !== title) $("notice-title").textContent = title;
  if ($("notice-text").textContent !== text) $("notice-text").textContent = text;
  $("notice").hidden = false;
  $("notice-action").hidden = !action;
  [$("notice-action").textContent, $("notice-action").onclick] = action ?? ["", null];
  showReadings({});
}

export const notifyLoading = () => notify("Starting the model…", "A server's first start can take a minute.");

export function report(problem, action = null) {
  notify(problem.title ?? "Something went wrong", problem.message, action);
}

export function reveal(readings) {
  $("notice").hidden = true;
  showReadings(readings);
}

function showReadings({ fps, delayMs, width, height }) {
  $("rate").textContent = Number.isFinite(fps) ? Math.round(fps) : "–";
  $("delay").textContent = Number.isFinite(delayMs) ? `${Math.round(delayMs)} ms` : "–";
  $("size").textContent = width ? `${width} × ${height}` : "–";
}

export function fitStage(width, height) {
  if (width) $("picture").style.setProperty("--shape", width / height);
}

/** Hands each marked point, as shares of the width and height, to `handler`. Null turns marking off. */
export function takePoints(handler) {
  onPoint = handler;
  $("pointer").hidden = !handler;
}

function moveCross(point) {
  cross = point.map((share) => Math.round(Math.min(1, Math.max(0, share)) * 1e4) / 1e4);
  Object.assign($("cross").style, { left: `${100 * cross[0]}%`, top: `${100 * cross[1]}%` });
}

function mark() {
  $("cross").animate({ opacity: [1, 0], scale: [1, 2] }, 500);
  onPoint(cross);
}

$("video").onresize = ({ target }) => fitStage(target.videoWidth, target.videoHeight);
$("pointer").onclick = (event) => {
  const box = $("pointer").getBoundingClientRect();
  moveCross([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
  mark();
};
$("pointer").onkeydown = (event) => {
  if (event.key in ARROWS) moveCross(cross.map((share, axis) => share + KEY_STEP * ARROWS[event.key][axis]));
  else if (event.key === "Enter" || event.key === " ") mark();
  else return;
  event.preventDefault();
};
moveCross(cross);
