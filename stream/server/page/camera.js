// The visitor's own camera, there and back. The page never shows the unprocessed picture.

import { Problem, refusal, seconds, write } from "./api.js";
import { Link } from "./link.js";
import { $, chosen, notify, notifyLoading, report, reveal, takePoints } from "./stage.js";

const WANTED = { video: { width: 640, height: 480, frameRate: 30 } };
const REFUSALS = {
  NotAllowedError: [
    "The camera was refused",
    "Allow the camera for this page, with the icon beside the address or in your system's privacy settings.",
  ],
  NotFoundError: ["No camera was found", "Plug one in, and try again."],
  NotReadableError: ["The camera is in use", "Close the other program or tab that has it, and try again."],
};

const choice = () => ({ effect: chosen("effect"), preset: chosen("preset") });

function offer(box, name, values, initial) {
  box.replaceChildren();
  for (const value of values) {
    const label = document.createElement("label");
    const input = Object.assign(document.createElement("input"), { type: "radio", name, value });
    input.checked = value === initial;
    label.append(input, value[0].toUpperCase() + value.slice(1));
    box.append(label);
  }
}

async function openCamera(signal) {
  if (!navigator.mediaDevices) {
    throw new Problem(
      "The camera needs a secure page",
      "Browsers give the camera only to HTTPS pages and to localhost. " +
        "Start layerflow with --tls-cert and --tls-key, or open this page on the machine that runs it.",
    );
  }
  const stream = await navigator.mediaDevices.getUserMedia(WANTED).catch((error) => {
    throw new Problem(...(REFUSALS[error.name] ?? ["The camera did not start", error.message]));
  });
  const [track] = stream.getVideoTracks();
  signal.addEventListener("abort", () => track.stop());
  if (signal.aborted) track.stop();
  return track;
}

async function run(site, signal) {
  notify("Waiting for the camera…", "Your browser may ask for permission.");
  const track = await openCamera(signal);
  signal.throwIfAborted();
  notify("Connecting…");
  const link = await Link.open(`camera?${new URLSearchParams(choice())}`, site.ice_servers, signal, track);

  // One at a time, so that the last choice wins. The status below notices a lost server.
  let sent = Promise.resolve();
  const send = (method, path, value) =>
    (sent = sent.then(() => write(method, link.address + path, value)).catch(() => {}));
  const hint = ([x, y]) => send("POST", "/hints", { x, y, figure: chosen("hint") === "figure" });

  for (const id of ["effects", "presets"]) {
    $(id).addEventListener("change", () => send("PUT", "/choice", choice()), { signal });
  }
  for await (const _ of seconds(signal)) {
    if (track.readyState === "ended") throw new Problem("The camera stopped", "Plug it in again, and try again.");
    await sent;
    const status = await link.status();
    signal.throwIfAborted();
    const wanted = choice();
    if (status.effect !== wanted.effect || status.preset !== wanted.preset) send("PUT", "/choice", wanted);
    if (status.error) report(refusal("No picture", status.error));
    else if (status.state === "live" && status.playing) reveal(status);
    else if (status.state === "no signal") notify("Waiting for the camera…", "It is on, but sends no picture.");
    else notifyLoading();
    // The debug sheet has several panels, so a point on it is no point of the picture.
    $("hints").disabled = wanted.effect === "debug" || !$("notice").hidden;
    takePoints($("hints").disabled ? null : hint);
  }
}

export function showCamera(site, shown) {
  const { effects, effect, presets, preset } = site.camera;
  offer($("effects"), "effect", effects, effect);
  offer($("presets"), "preset", presets, preset);

  const invite = () =>
    notify("See your camera in layers", "The picture goes to this server and back to you. Nobody else can watch it.", [
      "Turn on camera",
      start,
    ]);

  async function start() {
    const session = new AbortController();
    const signal = AbortSignal.any([shown, session.signal]);
    signal.addEventListener("abort", () => {
      $("camera-off").hidden = $("hints").disabled = true;
      takePoints(null);
    });
    $("camera-off").hidden = false;
    $("camera-off").onclick = () => {
      session.abort();
      invite();
      $("notice-action").focus();
    };
    try {
      await run(site, signal);
    } catch (problem) {
      if (signal.aborted) return;
      session.abort();
      report(problem, ["Try again", start]);
      $("notice-action").focus();
    }
  }
  invite();
}
