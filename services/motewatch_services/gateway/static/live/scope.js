// What the views are narrowed to: a span of time that ends at the site's present, and a group.

import { DAY, duration } from "../base/format.js";
import { option } from "../base/routes.js";

/** The spans on offer, by their seconds. */
export const SPANS = new Map([
  [600, "10 minutes"],
  [7200, "2 hours"],
  [DAY, "24 hours"],
  [7 * DAY, "7 days"],
  [30 * DAY, "30 days"],
  [365 * DAY, "year"],
]);
/** The span first shown holds this many of a node's frames, so its delivery is good to 1 %. */
const FRAMES = 100;

export function spanSeconds({ clock: { pace } }) {
  const chosen = Number(option("span"));
  if (chosen > 0 && Number.isFinite(chosen)) return chosen;
  const spans = [...SPANS.keys()];
  return pace == null ? DAY : (spans.find((span) => span >= FRAMES * pace) ?? spans.at(-1));
}

/** Such as `last 7 days`. */
export function spanName(seconds) {
  return `last ${SPANS.get(seconds) ?? duration(seconds)}`;
}

/** Its bounds in Unix seconds, as the REST API takes them. */
export function span(site) {
  const until = Math.floor(site.clock.now) + 1;
  return { since: Math.max(0, until - spanSeconds(site)), until };
}

export function inGroup(node) {
  return !option("group") || node?.group === option("group");
}
