// One WebRTC connection to the server, whose picture plays on the stage.

import { Problem, lost, pause, read, request } from "./api.js";
import { $ } from "./stage.js";

const GATHER_MS = 1500;
const CONNECT_MS = 8000;

export class Blocked extends Problem {
  constructor() {
    super(
      "WebRTC did not get through",
      "It needs UDP between this browser and the server, which SSH tunnels, proxies and some firewalls " +
        "do not carry. Open the page on the server's own network, with layerflow started with --host.",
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
    if (camera) await sender.setParameters({ ...sender.getParameters(), degradationPreference: "maintain-resolution" });
    await connection.setLocalDescription();
    if (iceServers.length) {
      await until(connection, "icegatheringstatechange", () => connection.iceGatheringState === "complete", GATHER_MS);
    }

    const response = await request("POST", path, connection.localDescription.sdp, "application/sdp");
    link.address = `.${response.headers.get("Location")}`;
    const sdp = await response.text();
    if (signal.aborted) link.#close();
    signal.throwIfAborted();
    $("video").srcObject = new MediaStream([receiver.track]);
    await connection.setRemoteDescription({ type: "answer", sdp });
    const isSettled = () => ["connected", "failed"].includes(connection.connectionState);
    await until(connection, "connectionstatechange", isSettled, CONNECT_MS);
    signal.throwIfAborted();
    if (connection.connectionState !== "connected") throw new Blocked();
    return link;
  }

  #close() {
    this.#connection.close();
    if ($("video").srcObject?.getTracks()[0].readyState === "ended") $("video").srcObject = null;
    // If this does not arrive, the server lets the peer expire.
    if (this.address) request("DELETE", this.address).catch(() => {});
  }

  /** The server's status of this peer, and readings since the last call. */
  async status() {
    const status = await read(this.address).catch((error) => Promise.reject(error.status === 410 ? error : lost()));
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
