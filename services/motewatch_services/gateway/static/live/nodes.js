// What is known of each node, gathered from every worker, and what is wrong with it.

import { DAY, dotted, phrase, words } from "../base/format.js";
import { quantile } from "../base/statistics.js";

/** A node's possible conditions, worst first. Each has the `state` that colours it. */
const CONDITIONS = {
  silent: "poor",
  faulty: "poor",
  poor: "poor",
  warning: "unstable",
  unstable: "unstable",
  note: "warming",
  warming: "warming",
  good: "good",
  passing: "warming",
  retired: "silent",
};
/** A phone or tag that is in range is placed far more often than this. */
const LEFT_AFTER_SECONDS = 600;
const SILENCES = ["node_silent", "receiver_down"];
const RANKS = Object.keys(CONDITIONS);

export const isSilent = ({ conditions }) => conditions[0].kind === "silent";

/** Whether somebody should look at it. Delivery that is merely unstable is no reason. */
export const needsAttention = ({ rank }) => rank <= RANKS.indexOf("warning");

/** By id: each node's own message, with its other results beside it. */
export function gatherNodes(site) {
  const tables = [site.nodes, site.sensors, site.positions];
  const ids = new Set(tables.flatMap((table) => [...table.keys()]));
  const sinks = new Set(site.nodes.all().map(({ route }) => route?.at(-1)));
  const senders = new Set(site.links.all().map(({ src }) => src));
  const incidents = Map.groupBy(site.incidents.values(), ({ subject }) => subject);
  const gather = (id) => {
    const node = {
      ...site.nodes.get(id),
      node: id,
      sendsFrames: senders.has(id),
      sensor: site.sensors.get(id),
      position: site.positions.get(id),
      battery: batteryNow(site.batteries.get(id), site.clock),
      muted: site.muted.get(id),
      incidents: incidents.get(id) ?? [],
      sending: site.totals.nodes.get(id),
      receiving: site.totals.receivers.get(id),
    };
    node.retired = Boolean(node.retired || node.muted?.retired);
    node.gateway = node.role === "receiver" || sinks.has(id) || isBaseStation(node);
    node.heard = lastHeard(node);
    node.left = hasLeft(node, site.clock);
    node.conditions = conditionsOf(node);
    node.rank = node.conditions[0].rank;
    return [id, node];
  };
  return new Map([...ids].map(gather));
}

/** Those that would lose their route or fall below the target without `node`, worst first. */
export function dependantsOf(node) {
  const counted = node.receiving?.dependants ?? [];
  const rows = [...counted, ...(node.dependants ?? []).map((id) => ({ node: id }))];
  return [...Map.groupBy(rows, (row) => row.node).values()].map(([first]) => first);
}

/** Its `days_left` were counted from its last reading, which may be days old. */
function batteryNow(battery, clock) {
  if (battery?.days_left == null) return battery;
  return { ...battery, days_left: Math.max(0, battery.days_left - clock.age(battery.time) / DAY) };
}

/** An anchor that sends no frames and no readings is there to listen. */
function isBaseStation({ position, sendsFrames, sensor }) {
  return position?.anchor && !sendsFrames && !sensor;
}

/** A node known only by its name has a `time` but no `role`. An anchor's time is not kept up. */
function lastHeard({ role, time, sensor, position }) {
  return quantile([role && time, sensor?.time, !position?.anchor && position?.time], 1);
}

/** A nameless node that is known only by its position, and has had none while others went on. */
function hasLeft({ name, role, sensor, gateway, heard }, clock) {
  return !(name || role || sensor || gateway) && clock.newest - heard > LEFT_AFTER_SECONDS;
}

/** Worst first, and never empty. */
function conditionsOf(node) {
  if (node.retired) return [condition("retired", "Retired")];
  const found = troubles(node).sort((a, b) => a.rank - b.rank);
  if (found.length) return found;
  if (node.left) return [condition("passing", "Not seen lately")];
  if (node.passer_by) return [condition("passing", "New or passing")];
  const warming = (node.state ?? node.sensor?.state) === "warming";
  return [warming ? condition("warming", "Warming up") : condition("good", "Good")];
}

/** By the name of its rule, so that an incident is not listed beside the state that it is about. */
function troubles({ state, cause, sensor, battery, incidents }) {
  const found = new Map();
  const add = (rule, kind, ...label) => found.set(rule, condition(kind, dotted(...label)));
  for (const { rule, severity } of incidents) {
    const kind = SILENCES.includes(rule) ? "silent" : severity === "info" ? "note" : "warning";
    if (rule !== "shared_event") add(rule, kind, phrase(rule));
  }
  const why = cause !== "unknown" && words(cause);
  if (state === "silent") add("node_silent", "silent", "Silent", why);
  if (state === "down") add("receiver_down", "silent", "Receiver down");
  if (state === "poor" || state === "unstable") {
    const kind = state === "unstable" && found.has("delivery_degraded") ? "warning" : state;
    add("delivery_degraded", kind, `${phrase(state)} delivery`, why);
  }
  if (sensor?.state === "faulty") {
    add("sensor_faulty", "faulty", `Faulty ${sensor.attribute ?? "sensor"}`, sensor.kind);
  }
  if (battery?.state === "low") add("battery_low", "warning", "Battery low");
  return [...found.values()];
}

function condition(kind, label) {
  return { kind, label, state: CONDITIONS[kind], rank: RANKS.indexOf(kind) };
}
