// Plays MJPEG on the stage. An image element could too, but it freezes without a word when the stream breaks.

import { lost, request } from "./api.js";
import { $, fitStage } from "./stage.js";

const HEAD = /Content-Length: (\d+)\r\n\r\n/;
const LONGEST_HEAD = 100;

async function* jpegs(reader) {
  let waiting = new Uint8Array();
  for (let chunk; (chunk = (await reader.read()).value); ) {
    waiting = new Uint8Array(await new Blob([waiting, chunk]).arrayBuffer());
    for (let head; (head = HEAD.exec(String.fromCharCode(...waiting.subarray(0, LONGEST_HEAD)))); ) {
      const start = head.index + head[0].length;
      const end = start + Number(head[1]);
      if (waiting.length < end) break;
      yield new Blob([waiting.subarray(start, end)], { type: "image/jpeg" });
      waiting = waiting.subarray(end);
    }
  }
}

export class Mjpeg {
  #frames = 0;
  #before = { frames: NaN, ms: NaN };
  #ended = false;

  /** It plays until `signal` aborts. */
  static async open(path, signal) {
    const response = await request("GET", path, { signal });
    const player = new Mjpeg();
    const end = () => (player.#ended = true);
    signal.addEventListener("abort", () => ($("mjpeg").hidden = true));
    player.#play(response.body.getReader(), signal).then(end, end);
    return player;
  }

  async #play(reader, signal) {
    const canvas = $("mjpeg");
    for await (const jpeg of jpegs(reader)) {
      const picture = await createImageBitmap(jpeg);
      signal.throwIfAborted();
      Object.assign(canvas, { width: picture.width, height: picture.height, hidden: false });
      fitStage(picture.width, picture.height);
      canvas.getContext("bitmaprenderer").transferFromImageBitmap(picture);
      this.#frames++;
    }
  }

  /** Since the last call. */
  readings() {
    if (this.#ended) throw lost();
    const [before, now] = [this.#before, { frames: this.#frames, ms: performance.now() }];
    this.#before = now;
    const fps = (1000 * (now.frames - before.frames)) / (now.ms - before.ms);
    return { playing: now.frames > 0, fps, width: $("mjpeg").width, height: $("mjpeg").height };
  }
}
