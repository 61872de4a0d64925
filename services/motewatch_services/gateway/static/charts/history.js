// One link's or node's past over the chosen span, with its silences and the truth beside it.

import { get } from "../base/api.js";
import { span } from "../live/scope.js";
import { dates, line, shade, timeAxis } from "./chart.js";

export const LINE_POINTS = 400;
/** Fewer than for a line, so that a bar holds several frames even of a slow device. */
export const BAR_POINTS = 120;

/** The chosen span, but for any part of it before the site began. */
export function chartSpan(site) {
  const { since, until } = span(site);
  return { since: Math.min(until - 1, Math.max(since, site.details.since ?? since)), until };
}

/**
 * The `rows` of a history, and the `layout` that every chart of them takes. A silent row has no
 * figures, so it breaks a line; the layout shades it, and the times when motewatch was away.
 */
export async function readHistory(site, points, ...levels) {
  const bounds = span(site);
  const [{ items: rows }, { items: blind }] = await Promise.all([
    get(site.path(...levels, "history"), { ...bounds, points }),
    get(site.path("blind"), bounds),
  ]);
  const shapes = [
    ...rows
      .filter(({ silent }) => silent)
      .map(({ start, period }) => shade("Silent", "silent", start, start + period)),
    ...blind.map(({ time, until }) => shade("Not listening", "unstable", time, until)),
  ];
  return { rows, layout: { x: timeAxis(chartSpan(site)), shapes } };
}

/** The times of the rows that have the first field, then each field's values. Silence is kept. */
export function series(rows, ...fields) {
  const kept = rows.filter((row) => row.silent || row[fields[0]] != null);
  return [dates(kept), ...fields.map((field) => kept.map((row) => row[field]))];
}

/** Nothing stores the simulator's truth, so its line starts when the view opens. */
export class TruthLine {
  #truths = [];

  note(truth) {
    if (!truth || truth.time === this.#truths.at(-1)?.time) return;
    if (this.#truths.push(truth) > LINE_POINTS) this.#truths.shift();
  }

  of(field) {
    const values = this.#truths.map((truth) => (Object.hasOwn(truth, field) ? truth[field] : null));
    return line("Truth", "truth", dates(this.#truths), values, { dash: "dot", width: 2.2 });
  }
}
