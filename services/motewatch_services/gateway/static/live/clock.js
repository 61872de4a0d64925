// A site's own time, and whether data is still arriving. A replayed site lives in the past.

import { ago, moment } from "../base/format.js";
import { median, quantile } from "../base/statistics.js";

/** Data is overdue after this many of the usual gaps between a node's frames. */
const OVERDUE_GAPS = 4;
const LEAST_OVERDUE_SECONDS = 15;
/** Assumed for a site that sends no frames to measure a pace by. */
const UNKNOWN_PACE = 3600;
/** "Live" means that data arrived this recently. Workers report an arrival once a minute. */
const LIVE_SECONDS = 120;
/** Data that is this old when it arrives is a recording or a backlog, and not a slow clock. */
const PAST_SECONDS = 3600;

export class Clock {
  /** The time of the latest result, in Unix seconds by the site's clock. */
  newest = null;
  /** The usual seconds between a node's frames. */
  pace = null;
  /** When data last arrived, by the server's clock. */
  #arrived = 0;
  #watching = false;
  #networkSilent = false;
  #server;

  constructor(server) {
    this.#server = server;
  }

  advance({ nodes, sensors, positions, progress, incidents }) {
    this.pace = median(nodes.all().map(({ pace }) => pace));
    // A node with no role has only been named, and its time says when that was.
    const heard = nodes.all().filter(({ role }) => role);
    const results = [...heard, ...sensors.values(), ...positions.values(), ...progress.values()];
    const times = results.map(({ time }) => time).filter(Number.isFinite);
    // A few nodes with clocks far ahead must not make all the others look old.
    const credible = Math.max(this.#server.now, quantile(times, 0.9)) + this.patience;
    const newest = quantile(
      times.filter((time) => time <= credible),
      1,
    );
    const arrivals = [this.#arrived, ...progress.all().map(({ arrival }) => arrival)];
    // A result cannot have arrived before it happened, and one that is new has arrived just now.
    if (newest <= this.#server.now) arrivals.push(newest);
    if (this.#watching && this.newest != null && newest > this.newest) {
      arrivals.push(this.#server.now);
    }
    [this.newest, this.#arrived, this.#watching] = [newest, Math.max(...arrivals), true];
    this.#networkSilent = incidents.all().some(({ rule }) => rule === "network_silent");
  }

  /** Results that turn up after a break in the connection may have arrived at any time in it. */
  lookAway() {
    this.#watching = false;
  }

  /**
   * `live` and `replaying` while data arrives. After that, `recorded` for old data, and for
   * present data first `waiting` and then, once more is overdue, `quiet`.
   */
  get state() {
    if (this.newest == null) return "empty";
    const arriving = this.#idle <= Math.min(LIVE_SECONDS, this.patience);
    if (this.isPast) return arriving ? "replaying" : "recorded";
    if (this.#networkSilent || this.#idle > this.patience) return "quiet";
    return arriving ? "live" : "waiting";
  }

  get isPast() {
    return this.#arrived - this.newest > PAST_SECONDS;
  }

  /** The site's present. A recording's stands still at its last result. */
  get now() {
    if (this.newest == null) return this.#server.now;
    return this.isPast ? this.newest : Math.max(this.newest, this.#server.now);
  }

  /** Seconds without data after which it is overdue. */
  get patience() {
    return Math.max(LEAST_OVERDUE_SECONDS, OVERDUE_GAPS * (this.pace ?? UNKNOWN_PACE));
  }

  age(time) {
    return time == null ? null : Math.max(0, this.now - time);
  }

  /** Such as `5 min ago`, or in a recording a date. */
  when(time) {
    return this.isPast ? moment(time) : ago(this.age(time));
  }

  get #idle() {
    return this.#server.now - this.#arrived;
  }
}
