// One WebRTC connection to the server, whose picture plays on the stage.

import { Problem, lost, pause, read, request } from "./api.js";
import { $ } from "./stage.js";

const GATHER_MS = 1500;
const CONNECT_MS = 6000;
// In kbit/s. Left alone, Chromium starts at 300, and drops frames for the minute that it takes to climb.
const CAMERA_BITRATES = "x-google-start-bitrate=1500;x-google-min-bitrate=800";

export class Blocked extends Problem {
  constructor() {
    super(
      "WebRTC did not get through",
      "It needs UDP between browser and server, which SSH tunnels, proxies and some firewalls do not carry. " +
        "Start layerflow with --host 0.0.0.0, and open the page on the server's own machine or network.",
    );
  }
}

function until(target, event, isReady, timeoutMs) {
  const ready = new Promise((resolve) => {
    const check = () => isReady() && resolve();
    target.addEventListener(event, check);
    check();
  });
  return Promise.race([ready, pause(timeoutMs)]);
}

export class Link {
  #connection;
  #stream;
  #before = {};

  /** Sends `camera` if there is one. The link lasts until `signal` aborts. */
  static async open(path, iceServers, signal, camera = null) {
    signal.throwIfAborted();
    if (!window.RTCPeerConnection) throw new Blocked();
    const link = new Link();
    const connection = (link.#connection = new RTCPeerConnection({ iceServers }));
    signal.addEventListener("abort", () => link.#close());
    const { sender, receiver } = connection.addTransceiver(camera ?? "video", {
      direction: camera ? "sendrecv" : "recvonly",
    });
    // Every change of size would start the model afresh.
    const degradationPreference = "maintain-resolution";
    if (camera) await sender.setParameters({ ...sender.getParameters(), degradationPreference });
    await connection.setLocalDescription();
    const hasGathered = () => connection.iceGatheringState === "complete";
    if (iceServers.length) await until(connection, "icegatheringstatechange", hasGathered, GATHER_MS);

    const response = await request("POST", path, { body: connection.localDescription.sdp, type: "application/sdp" });
    link.address = response.headers.get("Location");
    const sdp = (await response.text()).replace(/^a=fmtp:.*profile-level-id.*/gm, `$&;${CAMERA_BITRATES}`);
    if (signal.aborted) link.#close();
    signal.throwIfAborted();
    $("video").srcObject = link.#stream = new MediaStream([receiver.track]);
    await connection.setRemoteDescription({ type: "answer", sdp });
    const isSettled = () => ["connected", "failed"].includes(connection.connectionState);
    await until(connection, "connectionstatechange", isSettled, CONNECT_MS);
    signal.throwIfAborted();
    if (connection.connectionState !== "connected") throw new Blocked();
    return link;
  }

  async #close() {
    if ($("video").srcObject === this.#stream) $("video").srcObject = null;
    // If this does not arrive, the server lets the peer expire.
    if (this.address) await request("DELETE", this.address).catch(() => {});
    this.#connection.close();
  }

  /** The server's status of this peer, and readings since the last call. */
  async status() {
    const status = await read(this.address).catch((error) => {
      throw error.status === 410 ? error : lost(); // 410 says why the server ended it
    });
    if (this.#connection.connectionState === "failed") throw lost();
    const now = {};
    for (const entry of (await this.#connection.getStats()).values()) {
      if (entry.type !== "candidate-pair" || entry.nominated) now[entry.type] = entry;
    }
    const before = this.#before;
    this.#before = now;
    const growth = (type, key) => now[type]?.[key] - before[type]?.[key];
    const mean = (type, total, count) => growth(type, total) / growth(type, count) || 0;
    const trip = now["candidate-pair"]?.currentRoundTripTime ?? 0;
    const browserS =
      mean("outbound-rtp", "totalEncodeTime", "framesEncoded") +
      mean("outbound-rtp", "totalPacketSendDelay", "packetsSent") +
      (now["outbound-rtp"] ? trip : trip / 2) +
      mean("inbound-rtp", "totalProcessingDelay", "framesDecoded");
    const frames = growth("inbound-rtp", "framesDecoded");
    return {
      ...status,
      playing: now["inbound-rtp"]?.framesDecoded > 0,
      fps: (1000 * frames) / growth("inbound-rtp", "timestamp"),
      delayMs: frames ? 1000 * (browserS + status.delay_s) : NaN,
      width: now["inbound-rtp"]?.frameWidth,
      height: now["inbound-rtp"]?.frameHeight,
    };
  }
}
