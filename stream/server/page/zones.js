// The owner's editor for a feed's zones.

import { read, write } from "./api.js";
import { $, chosen, takePoints } from "./stage.js";

function shape(tag, attributes) {
  const element = document.createElementNS($("outlines").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** `attempt` runs an action and shows its failure. */
export async function editZones(path, shown, attempt) {
  let zones = await read(path);
  let corners = [];
  if (shown.aborted) return;

  async function save(wanted) {
    zones = await (await write("PUT", path, wanted)).json();
    draw();
  }

  function row(zone) {
    const item = Object.assign(document.createElement("li"), { className: zone.kind });
    const label = [zone.kind === "watch" ? "Watch" : "Ignore", zone.name].filter(Boolean).join(": ");
    const remove = Object.assign(document.createElement("button"), { type: "button", textContent: "Remove" });
    remove.ariaLabel = `Remove ${label}`;
    remove.onclick = () => attempt(() => save(zones.filter((other) => other !== zone)));
    item.append(label, remove);
    return item;
  }

  function draw() {
    if (shown.aborted) return;
    const kind = chosen("kind");
    $("outlines").replaceChildren(
      ...zones.map((zone) => shape("polygon", { class: zone.kind, points: zone.points.join(" ") })),
      shape("polygon", { class: `${kind} draft`, points: corners.join(" ") }),
      shape("path", { class: kind, d: corners.map((corner) => `M${corner}h0`).join("") }),
    );
    $("zone-list").replaceChildren(...zones.map(row));
    $("zone-add").disabled = corners.length < 3;
    $("zone-undo").disabled = !corners.length;
  }

  function setCorners(points) {
    corners = points;
    draw();
  }

  takePoints((point) => setCorners([...corners, point]));
  $("zone-undo").onclick = () => setCorners(corners.slice(0, -1));
  $("zones").onchange = ({ target }) => target.name === "kind" && draw();
  $("zones").onsubmit = (event) => {
    event.preventDefault();
    attempt(async () => {
      await save([...zones, { points: corners, kind: chosen("kind"), name: $("zone-name").value }]);
      $("zone-name").value = "";
      setCorners([]);
    });
  };
  shown.addEventListener("abort", () => {
    $("zones").hidden = true;
    $("outlines").replaceChildren();
    takePoints(null);
  });
  $("zones").hidden = false;
  draw();
}
