// The nodes' marks and labels.

import { patch, set, svg } from "../../base/dom.js";
import { needsAttention } from "../../live/nodes.js";

const DISC = "M-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0-11 0";
const SHAPES = {
  node: DISC,
  inactive: DISC,
  anchor: "M0-8 8 0 0 8-8 0z",
  gateway: "M-7-7h14v14h-14zM0 4v-4M-3-3l3 3 3-3",
  trouble: "M0-9.5 9.5 7h-19zM0-3.5v4.5M0 3.2v1.6",
  silent: "M-7.5 0a7.5 7.5 0 1 0 15 0a7.5 7.5 0 1 0-15 0M-3-3l6 6M3-3l-6 6",
};
/** With more nodes than this in view, marks shrink, and only those that matter are labelled. */
export const CROWD = 120;
const LABEL = { letters: 22, letterWidth: 6.2, height: 13, below: 21, margin: 14 };
/** Which nodes are labelled first, and drawn on top. */
const [FOCUS, GATEWAY, DEPENDANT, TROUBLE, ORDINARY, UNLABELLED] = [0, 1, 2, 3, 4, 5];
/** The opacity of ordinary nodes while a node's dependants are shown. */
const BACKGROUND = 0.35;

export function mark(kind) {
  return svg("path.mark", { d: SHAPES[kind], "data-kind": kind });
}

function kindOf(node) {
  const { kind } = node.conditions[0];
  if (kind === "silent") return "silent";
  if (needsAttention(node)) return "trouble";
  if (node.gateway) return "gateway";
  if (kind === "retired" || kind === "passing") return "inactive";
  return node.position?.anchor ? "anchor" : "node";
}

export class NodeLayer {
  /** One for each importance. The most important is last, and so on top. */
  #tiers = Array.from({ length: UNLABELLED + 1 }, () => svg("g"));
  element = svg("g", { "data-from": "positions" }, this.#tiers);
  #groups = new Map();

  render(scene) {
    const { site, camera, pixels, selected, dependants } = scene;
    const seen = new Map([...pixels].filter(([, pixel]) => camera.sees(pixel)));
    for (const [id, { group }] of this.#groups) {
      if (seen.has(id)) continue;
      group.remove();
      this.#groups.delete(id);
    }
    const crowded = seen.size > CROWD;
    set(this.element, { class: crowded && "crowded" });
    set(this.#tiers[UNLABELLED - ORDINARY], { opacity: dependants.size > 0 && BACKGROUND });
    const nodes = [...seen.keys()].map((id) => site.known.get(id));
    const ranked = nodes.map((node) => [importance(node, scene), node]).sort(([a], [b]) => a - b);
    const labels = [];
    for (const [rank, node] of ranked) {
      const [id, pixel, kind] = [node.node, seen.get(node.node), kindOf(node)];
      const text = shorten(site.nameOf(id));
      const wanted = rank < (crowded ? ORDINARY : UNLABELLED);
      const shift = Math.round(shiftIntoView(pixel.x, text, camera.width));
      const place = { x: pixel.x + shift, y: pixel.y };
      const label = wanted && claim(labels, place, text, rank <= GATEWAY) ? text : "";
      const entry = this.#entry(id, this.#tiers[UNLABELLED - rank]);
      const look = `${kind} ${shift} ${label}`;
      if (look !== entry.look) patch(entry.group, parts(kind, label, shift));
      entry.look = look;
      set(entry.group, {
        transform: `translate(${pixel.x.toFixed(1)} ${pixel.y.toFixed(1)})`,
        "data-gateway": node.gateway,
        "data-selected": id === selected,
        "data-dependant": dependants.has(id),
      });
    }
  }

  #entry(id, tier) {
    if (!this.#groups.has(id)) this.#groups.set(id, { group: svg("g.node", { "data-node": id }) });
    const entry = this.#groups.get(id);
    if (entry.group.parentNode !== tier) tier.append(entry.group);
    return entry;
  }
}

function importance(node, { focus, dependants }) {
  if (node.node === focus) return FOCUS;
  if (node.gateway) return GATEWAY;
  if (dependants.has(node.node)) return DEPENDANT;
  if (needsAttention(node)) return dependants.size ? ORDINARY : TROUBLE;
  return node.passer_by || node.left ? UNLABELLED : ORDINARY;
}

function parts(kind, label, shift) {
  const text = label && svg("text", { x: shift, y: LABEL.below }, label);
  return [svg("circle.ring", { r: 12 }), mark(kind), text];
}

function shorten(text) {
  const letters = [...text];
  return letters.length > LABEL.letters ? `${letters.slice(0, LABEL.letters - 1).join("")}…` : text;
}

function halfWidth(text) {
  return (text.length * LABEL.letterWidth) / 2;
}

/** How far a label must move sideways so that the map's edge does not cut it off. */
function shiftIntoView(x, text, width) {
  if (x < 0 || x > width) return 0;
  const room = halfWidth(text) + LABEL.margin;
  return Math.min(Math.max(x, room), width - room) - x;
}

/** Take the room for a label, unless another has it and this one may do without. */
function claim(labels, { x, y }, text, always) {
  const half = halfWidth(text);
  const overlaps = (other) =>
    Math.abs(other.y - y) < LABEL.height && Math.abs(other.x - x) < other.half + half;
  const free = labels.length < CROWD && !labels.some(overlaps);
  return (always || free) && labels.push({ x, y, half });
}
