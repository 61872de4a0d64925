// The links, on a canvas, since there may be ten thousand.
//
// A line has two halves, and the half at a node shows how well that node hears the other. A link
// with no way back colours the whole line.

import { h } from "../../base/dom.js";
import { colour } from "../../base/theme.js";
import { CROWD } from "./nodes.js";

/** In the order of drawing. Width and dashes repeat what the colour says. */
const STYLES = {
  warming: { width: 1 },
  good: { width: 1 },
  silent: { width: 1.2, dash: [3, 4] },
  unstable: { width: 1.8 },
  poor: { width: 2.4 },
};
const OPACITY = { faint: 0.16, calm: 0.55, strong: 0.9 };

const midway = (a, b) => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });

export class LinkLayer {
  element = h("canvas", { "data-from": "links" });
  #lines = [];

  /** Pair each link with its way back. Panning does not repeat this. */
  update(links) {
    this.#lines = links.all().map((link) => ({ link, back: links.find(link.dst, link.src) }));
  }

  render(scene) {
    const { camera, pixels } = scene;
    const context = this.#blank(camera);
    const batches = new Map();
    for (const { link, back } of this.#lines) {
      const weight = weightOf(link, scene);
      const [from, to] = [pixels.get(link.src), pixels.get(link.dst)];
      if (!weight || !from || !to || !(camera.sees(from) || camera.sees(to))) continue;
      const key = `${weight} ${link.state ?? "warming"}`;
      if (!batches.has(key)) batches.set(key, []);
      const shared = back && weightOf(back, scene);
      batches.get(key).push([shared ? midway(from, to) : from, to]);
    }
    for (const [weight, opacity] of Object.entries(OPACITY)) {
      for (const [state, { width, dash = [] }] of Object.entries(STYLES)) {
        context.strokeStyle = colour(state, opacity);
        context.lineWidth = weight === "strong" ? Math.max(1.4, width) : 1;
        context.setLineDash(dash);
        for (const [from, to] of batches.get(`${weight} ${state}`) ?? []) {
          context.beginPath();
          context.moveTo(from.x, from.y);
          context.lineTo(to.x, to.y);
          context.stroke();
        }
      }
    }
  }

  #blank({ width, height }) {
    const canvas = this.element;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
  }
}

/** A far link that is weak is normal, so only links in use stand out. Null hides a link. */
function weightOf({ src, dst, used, cause }, { focus, dependants, allLinks, pixels }) {
  const crowded = pixels.size > CROWD;
  if (src === focus) return used ? "strong" : "calm";
  if (dst === focus && dependants.has(src)) return "strong";
  if (dst === focus && used) return "calm";
  if (!used) return allLinks || (cause === "interference" && !crowded) ? "faint" : null;
  if (focus != null || crowded) return "faint";
  return cause ? "strong" : "calm";
}
