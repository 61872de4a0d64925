// What the simulator reveals, and how far the estimates are from it.

import { distance, mean, median } from "../base/statistics.js";
import { Table } from "./table.js";

export class Truth {
  nodes = new Table("truth/nodes", "node");
  links = new Table("truth/links", "src", "dst");
  readings = new Table("truth/readings", "node");
  #world = new Table("truth/world");
  tables = [this.nodes, this.links, this.readings, this.#world];

  get world() {
    return this.#world.find();
  }

  prr({ src, dst }) {
    return mean(this.links.find(src, dst)?.recent ?? []);
  }

  /** Metres between a node's estimated and true place. */
  miss(position) {
    const truth = position?.x != null && !position.anchor && this.nodes.get(position.node);
    return truth ? distance(position, truth) : null;
  }

  /** The median miss in metres, and the mean error of the estimated PRR. */
  errors({ positions, links }) {
    const off = (link) => Math.abs((link.prr_estimated ?? NaN) - (this.prr(link) ?? NaN));
    return {
      metres: median(positions.all().map((position) => this.miss(position))),
      prr: mean(
        links
          .all()
          .filter(({ state }) => state !== "silent")
          .map(off),
      ),
    };
  }

  /** Each message covers a few frames. Enough of them are kept to cover a PRR's `window`. */
  noteLink(link, window) {
    const before = this.links.find(link.src, link.dst);
    if (before?.time === link.time) return;
    const intervals = Math.ceil((window ?? link.frames) / link.frames);
    link.recent = link.frames ? [...(before?.recent ?? []), link.prr].slice(-intervals) : [];
    this.links.put(link);
  }
}
