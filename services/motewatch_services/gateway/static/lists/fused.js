// What each group of redundant sensors says together.

import { count, reading } from "../base/format.js";
import { mean } from "../base/statistics.js";
import { inGroup } from "../live/scope.js";
import { MINOR, ifKnown, numberColumn, textColumn } from "./columns.js";
import { List } from "./list.js";
import { held } from "./sources.js";

export function fusedList(site) {
  const wanted = ({ members }) => (members ?? [null]).some((id) => inGroup(site.known.get(id)));
  const byAttribute = ({ group, label, values }) =>
    Object.entries(values).map(([attribute, fused]) => ({ group, label, attribute, ...fused }));
  const rows = () => site.fused.all().filter(wanted).flatMap(byAttribute);
  const truth = ({ attribute }) => mean(site.truth.readings.all().map((each) => each[attribute]));
  const label = textColumn("State", "label", (row) => row.label, MINOR);
  const columns = () => [
    textColumn("Sensor group", "group", ({ group }) => group),
    textColumn("Attribute", "attribute", ({ attribute }) => attribute),
    numberColumn("Fused", "value", ({ value }) => value, reading),
    site.fused.size === 1 && ifKnown(rows(), numberColumn("True", "true", truth, reading, MINOR)),
    numberColumn("Spread", "spread", ({ spread }) => spread, reading, MINOR),
    numberColumn("Healthy sensors", "nodes", ({ nodes }) => nodes, count, MINOR),
    ifKnown(rows(), label),
  ];
  return new List({
    title: "Fused readings",
    noun: "readings",
    from: "fusion",
    size: 10,
    prefix: "fused-",
    keyOf: ({ group, attribute }) => JSON.stringify([group, attribute]),
    columns,
    source: held(rows, ({ group }) => group),
  });
}
