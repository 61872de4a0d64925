// The list of devices.

import { UNKNOWN, count, delivered } from "../base/format.js";
import { option } from "../base/routes.js";
import { needsAttention } from "../live/nodes.js";
import { badge } from "../parts/basics.js";
import {
  batteryText,
  conditionBadges,
  conditionText,
  deliveryMeter,
  deliveryOf,
  missesTarget,
} from "../parts/nodes.js";
import { MINOR, ifKnown, nodeColumn, numberColumn, textColumn, timeColumn } from "./columns.js";
import { List } from "./list.js";
import { held } from "./sources.js";

/** The order in which to replace batteries. */
export const byBatteryLife = ({ battery }) => battery?.priority;

export function deviceList(site, size) {
  const filters = new Map([
    ["trouble", needsAttention],
    ["below", (device) => missesTarget(site, device)],
    ["batteries", ({ battery, retired }) => battery && !retired],
  ]);
  return new List({
    title: "Devices, worst first",
    noun: "devices",
    from: "links",
    size,
    keyOf: ({ node }) => node,
    columns: () => columns(site),
    filters: () => ({
      "": "All",
      trouble: "In trouble",
      below: "Below target",
      ...(site.batteries.size > 0 && { batteries: "Batteries" }),
    }),
    source: held((show) => site.devices.filter(filters.get(show) ?? Boolean), rank),
  });
}

function rank(device, show) {
  if (show === "batteries") return byBatteryLife(device);
  const delivery = deliveryOf(device) ?? 1;
  return show === "below" ? delivery : device.rank + delivery / 2;
}

export function conditionColumn() {
  const more = { cell: conditionBadges, value: ({ rank }) => rank, prose: true };
  return textColumn("Condition", "quality", conditionText, more);
}

export function lastHeardColumn(site) {
  const when = (time) => site.clock.when(time);
  return timeColumn("Last heard", "time", ({ heard }) => heard, when, MINOR);
}

function columns(site) {
  const known = (column) => ifKnown(site.devices, column);
  const counted = site.devices.some(({ sending }) => sending?.sent);
  const onBatteries = option("show") === "batteries";
  const delivery = numberColumn(
    counted ? "Delivery" : "Time heard",
    "delivery",
    deliveryOf,
    delivered,
    {
      unit: "%",
      cell: (device) => deliveryMeter(site, device),
      numeric: false,
      minor: onBatteries,
    },
  );
  const frames = (device) => device.sending?.received;
  const spreading = (sf) => (sf == null ? UNKNOWN : `SF${sf}`);
  return [
    nodeColumn(site, "Device"),
    conditionColumn(),
    known(delivery),
    known(batteryColumn(!onBatteries)),
    known(textColumn("Group", "group", ({ group }) => group, MINOR)),
    known(textColumn("Room", "room", ({ position }) => position?.room, MINOR)),
    known(numberColumn("Spreading factor", "sf", ({ sf }) => sf, spreading, MINOR)),
    known(numberColumn("Frames", "frames", frames, count, MINOR)),
    known(numberColumn("Heard by", "receivers", ({ receivers }) => receivers, count, MINOR)),
    lastHeardColumn(site),
    textColumn("Model", null, ({ profile }) => profile, { cell: null }),
  ];
}

function batteryColumn(minor) {
  const cell = ({ battery }) =>
    battery?.state === "low"
      ? badge("warning", batteryText(battery))
      : batteryText(battery) || UNKNOWN;
  const csv = ({ battery }) => ({
    "Battery (%)": battery?.level,
    "Battery days left": battery?.days_left,
  });
  return { title: "Battery", key: "battery", value: byBatteryLife, cell, csv, minor };
}
