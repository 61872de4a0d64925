// The list of gateways, and of the devices that depend on one.

import { change, count, delivered } from "../base/format.js";
import { dependantsOf } from "../live/nodes.js";
import { inGroup } from "../live/scope.js";
import { note } from "../parts/basics.js";
import { shareMeter } from "../parts/nodes.js";
import { MINOR, ifKnown, nodeColumn, numberColumn, textColumn } from "./columns.js";
import { conditionColumn, lastHeardColumn } from "./devices.js";
import { List } from "./list.js";
import { held } from "./sources.js";

const HARM = "lose their route, or miss the delivery target";

const decibels = (value) => change(value, " dB");

export function gatewayList(site, size, prefix) {
  const rank = (gateway) => gateway.rank + (gateway.receiving?.uptime ?? 1) / 2;
  return new List({
    title: "Gateways, worst first",
    noun: "gateways",
    from: "links",
    size,
    prefix,
    keyOf: ({ node }) => node,
    columns: () => gatewayColumns(site),
    source: held(() => site.gateways, rank),
  });
}

function gatewayColumns(site) {
  const gateways = site.gateways;
  const number = (...definition) => ifKnown(gateways, numberColumn(...definition));
  const total = (field) => (gateway) => (gateway.role ? gateway.receiving?.[field] : null);
  const dependants = (gateway) => (gateway.senders ? dependantsOf(gateway).length : null);
  const growth = (share) => change(100 * (share ?? NaN), "%");
  return [
    nodeColumn(site, "Gateway"),
    conditionColumn(),
    number("Uptime", "uptime", total("uptime"), delivered, { unit: "%" }),
    number("Dependants", "dependants", dependants, count),
    number("Devices heard", "senders", total("senders"), count, MINOR),
    number("Frames", "frames", total("frames"), count, MINOR),
    number("Load vs. before", "load", total("load_change"), growth, { ...MINOR, unit: "%" }),
    number("Signal vs. before", "signal", total("signal_change"), decibels, {
      ...MINOR,
      unit: "dB",
    }),
    lastHeardColumn(site),
  ];
}

/** What would happen if the node `id` failed. */
export function dependantList(site, id) {
  const rows = () =>
    dependantsOf(site.known.get(id) ?? {}).filter(({ node }) => inGroup(site.known.get(node)));
  const share = (title, field, more) => {
    const cell = (row) => shareMeter(site, row[field]);
    const looks = { unit: "%", cell, numeric: false, ...more };
    return ifKnown(
      rows(),
      numberColumn(title, field, (row) => row[field], null, looks),
    );
  };
  const group = textColumn("Group", "group", ({ node }) => site.known.get(node)?.group, MINOR);
  return new List({
    title: "If it fails",
    noun: "dependants",
    from: "links",
    size: 10,
    prefix: "dependants-",
    keyOf: ({ node }) => node,
    intro: () => rows().length > 0 && note(`Without it, these devices would ${HARM}.`),
    nothing: () => `Without it, none of the devices would ${HARM}.`,
    columns: () => [
      nodeColumn(site, "Device"),
      ifKnown(rows(), group),
      share("Delivery", "delivery", MINOR),
      share("Without it", "delivery_without"),
    ],
    source: held(rows, (row) => row.delivery_without ?? 1),
  });
}
