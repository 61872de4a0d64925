// Each node's and receiver's totals over the chosen span, from the site's report.

import { get } from "../base/api.js";
import { span, spanSeconds } from "./scope.js";

/** A total hardly changes in a hundredth of its span. */
const REFRESHES_PER_SPAN = 100;
const LONGEST_PAUSE_MS = 60_000;
/** However large the site, one open page keeps the gateway busy for at most this share. */
const MOST_LOAD = 0.05;

export class Totals {
  nodes = new Map();
  receivers = new Map();
  /** The delivery that a device should reach. */
  target = null;
  #read = null;

  async refresh(site) {
    const [seconds, { until, since }] = [spanSeconds(site), span(site)];
    if (!this.#isDue(site, seconds, until)) return;
    const began = performance.now();
    const read = (this.#read = { seconds, until, ended: Infinity, took: 0 });
    try {
      const report = await get(site.path("report"), { since, until });
      if (read === this.#read) this.#take(report);
    } catch (error) {
      this.#read = null;
      throw error;
    } finally {
      read.ended = performance.now();
      read.took = read.ended - began;
    }
  }

  #isDue(site, seconds, until) {
    if (this.#read?.seconds !== seconds) return true;
    const [waited, step] = [performance.now() - this.#read.ended, seconds / REFRESHES_PER_SPAN];
    const incomplete = this.nodes.size + this.receivers.size < site.nodes.size / 2;
    const outdated = incomplete || until - this.#read.until > step || waited > LONGEST_PAUSE_MS;
    return outdated && waited > this.#read.took / MOST_LOAD;
  }

  #take({ nodes, receivers, target }) {
    const byNode = (rows) => new Map(rows.map((row) => [row.node, row]));
    [this.nodes, this.receivers, this.target] = [byNode(nodes), byNode(receivers), target];
  }
}
