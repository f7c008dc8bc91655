// Watching a feed, over WebRTC or MJPEG. A lost connection is tried again for as long as the feed is shown.

import { pause, read, refusal, request, seconds } from "./api.js";
import { Blocked, Link } from "./link.js";
import { Mjpeg } from "./mjpeg.js";
import { $, chosen, notify, notifyLoading, report, reveal } from "./stage.js";
import { editZones } from "./zones.js";

const RETRY_MS = 2000;

function show(feed, readings, playing) {
  if (feed.error) report(refusal("No picture", feed.error));
  else if (playing) reveal(readings);
  else if (feed.state === "loading") notifyLoading();
  else notify("Waiting for a picture…", "It appears as soon as the source sends one.");
}

async function watchWebRtc(site, path, signal) {
  const link = await Link.open(`${path}/whep`, site.ice_servers, signal);
  for await (const _ of seconds(signal)) {
    const status = await link.status();
    signal.throwIfAborted();
    show(status, status, status.playing);
  }
}

async function watchMjpeg(_site, path, signal) {
  const player = await Mjpeg.open(`${path}/mjpeg`, signal);
  for await (const _ of seconds(signal)) {
    const feed = await read(path);
    signal.throwIfAborted();
    const readings = player.readings();
    show(feed, readings, readings.playing);
  }
}

async function saveSnapshot(name, path) {
  const href = URL.createObjectURL(await (await request("GET", `${path}/snapshot.jpg`)).blob());
  Object.assign(document.createElement("a"), { href, download: `${name}.jpg` }).click();
  URL.revokeObjectURL(href);
}

export async function showFeed(site, name, shown) {
  const path = `feeds/${encodeURIComponent(name)}`;
  const attempt = async (action) => {
    $("feed-error").textContent = "";
    await action().catch((problem) => ($("feed-error").textContent = problem.message));
  };
  $("snapshot").onclick = () => attempt(() => saveSnapshot(name, path));
  if (site.owner) attempt(() => editZones(`${path}/zones`, shown, attempt));

  notify("Connecting…");
  while (!shown.aborted) {
    const session = new AbortController();
    const signal = AbortSignal.any([shown, session.signal]);
    $("transports").onchange = () => {
      $("fallback").hidden = true;
      session.abort();
      notify("Connecting…");
    };
    const watch = chosen("transport") === "webrtc" ? watchWebRtc : watchMjpeg;
    const ended = new Promise((resolve) => signal.addEventListener("abort", resolve));
    const problem = await Promise.race([ended, watch(site, path, signal).catch((error) => error)]);
    if (signal.aborted) continue;
    session.abort();
    if (problem instanceof Blocked) {
      document.querySelector("input[value=mjpeg]").checked = true;
      $("fallback").hidden = false;
    } else {
      report({ title: problem.title, message: `${problem.message} This page keeps trying.` });
      await pause(RETRY_MS);
    }
  }
}
