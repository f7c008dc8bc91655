// Lists the sources, and shows one at a time.

import { read } from "./api.js";
import { showCamera } from "./camera.js";
import { showFeed } from "./feed.js";
import { $, report } from "./stage.js";

let shown = new AbortController();

function addSource(label, panel, show) {
  const button = Object.assign(document.createElement("button"), { textContent: label });
  button.onclick = () => {
    if (button.ariaCurrent === "true") return;
    shown.abort();
    shown = new AbortController();
    for (const other of $("sources").children) other.ariaCurrent = other === button;
    for (const aside of document.querySelectorAll("aside")) aside.hidden = aside.id !== panel;
    show(shown.signal);
  };
  $("sources").append(button);
}

addEventListener("pagehide", () => shown.abort());
addEventListener("pageshow", (event) => event.persisted && location.reload());

try {
  const site = await read("site");
  for (const name of site.feeds) addSource(name, "feed-panel", (signal) => showFeed(site, name, signal));
  if (site.camera) addSource("My camera", "camera-panel", (signal) => showCamera(site, signal));
  $("sources").firstChild.click();
} catch (problem) {
  report(problem, ["Try again", () => location.reload()]);
}
