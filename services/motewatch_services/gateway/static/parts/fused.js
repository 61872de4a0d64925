// What each group of sensors says together.

import { h } from "../dom.js";
import { count, reading } from "../format.js";
import { mean } from "../statistics.js";
import { note } from "./basics.js";
import { grid } from "./grid.js";

const MOST_ROWS = 50;

export function fusedTable(site) {
  const rows = site.fused.all().flatMap(({ group, label, values }) =>
    Object.entries(values).map(([attribute, fused], at) => {
      return { group: at ? null : group, label: at ? null : label, attribute, ...fused };
    }),
  );
  const numbers = (title, cell, minor) => ({ title, cell, minor, numeric: true });
  const truth = ({ attribute }) => mean(site.truth.readings.all().map((each) => each[attribute]));
  const columns = [
    { title: "Group", cell: ({ group, label }) => [group, " ", label && h("span.tag", label)] },
    { title: "Attribute", cell: (row) => row.attribute },
    numbers("Fused", (row) => h("strong", reading(row.value))),
    site.simulated && site.fused.size === 1 && numbers("True", (row) => reading(truth(row)), true),
    numbers("Spread", (row) => reading(row.spread), true),
    numbers("Healthy sensors", (row) => count(row.nodes), true),
  ];
  const more = rows.length - MOST_ROWS;
  return [
    grid(columns.filter(Boolean), rows.slice(0, MOST_ROWS)),
    more > 0 && note(`${count(more)} more are in the REST API's list "fused".`),
  ];
}
