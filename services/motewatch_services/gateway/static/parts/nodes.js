// A node's condition, delivery, battery, place and route, in words.

import { h } from "../base/dom.js";
import {
  DAY,
  delivered,
  dotted,
  duration,
  fixed,
  metres,
  phrase,
  reading,
} from "../base/format.js";
import { isSilent } from "../live/nodes.js";
import { badge, meter, nodeLink } from "./basics.js";

/** A battery's trend says little about a time further off than this. */
const FORESEEABLE_DAYS = 365;
/** A delivery this far below the target is shown as poor. */
const FAR_BELOW = 0.15;

export function conditionText(node) {
  const muted = node.muted?.muted && !node.retired && "Muted";
  return [...node.conditions.map(({ label }) => label), muted].filter(Boolean).join("; ");
}

export function conditionBadges(node) {
  const muted = node.muted?.muted && !node.retired && h("span.tag", "Muted");
  return h(
    "span.badges",
    node.conditions.map(({ state, label }) => badge(state, label)),
    muted,
  );
}

/**
 * The share of a span's frames that arrived, where time spent silent counts as lost. Without a
 * frame counter, it is the share of the time in which the node was not silent.
 */
export const deliveryOf = (node) => node.sending?.availability;

export function missesTarget(site, node) {
  return !node.retired && (deliveryOf(node) ?? 1) < site.totals.target;
}

export function deliveryText(node) {
  return isSilent(node) ? "None now" : delivered(deliveryOf(node));
}

export function deliveryMeter(site, node) {
  if (!isSilent(node)) return shareMeter(site, deliveryOf(node));
  const before = deliveryOf(node) > 0 && deliveryOf(node) < 1 && delivered(deliveryOf(node));
  return h("span.detail", "None now", before && `, ${before} overall`);
}

/** A share of frames, coloured by how it stands to the target. */
export function shareMeter(site, share) {
  const short = site.totals.target - share;
  return meter(share, short <= 0 ? "good" : short < FAR_BELOW ? "unstable" : "poor", delivered);
}

export function batteryLevel({ level }) {
  return `${Math.round(level)}%`;
}

/** A level that is estimated from a voltage is shown with that voltage. */
export function batteryDetail(battery) {
  const { value, unit } = battery;
  return dotted(unit !== "%" && `${reading(value)}\u00a0${unit}`, batteryOutlook(battery));
}

export function batteryOutlook({ days_left: days }) {
  if (days == null || days > FORESEEABLE_DAYS) return "";
  return days > 0 ? `${duration(days * DAY)} left` : "flat";
}

export function batteryText(battery) {
  return battery && dotted(batteryLevel(battery), batteryDetail(battery));
}

/** In degrees where the site has them, and otherwise in its metres. */
export function coordinates({ x, y, latitude, longitude }) {
  if (latitude != null) return `${fixed(latitude, 5)}°, ${fixed(longitude, 5)}°`;
  return `(${fixed(x, 1)}, ${fixed(y, 1)})`;
}

export function place(position) {
  if ((position?.x ?? position?.latitude) == null) return phrase(position?.reason);
  const radius = position.error_m
    ? ` ±\u00a0${metres(position.error_m).replace(" ", "\u00a0")}`
    : "";
  const floor = position.floor != null && `floor ${position.floor}`;
  return dotted(position.room, coordinates(position) + radius, floor);
}

export function route(site, { route }) {
  const hop = (node, at) => [at > 0 && h("span.arrow", " → "), nodeLink(site, node)];
  return route?.length > 1 && route.map(hop);
}
