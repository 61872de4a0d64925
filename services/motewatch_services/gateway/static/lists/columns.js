// The kinds of column that lists are made of.
//
// A column has a `title` and a `cell(row)` to show. It may have a `key`, with the `value(row)` that
// it sorts by; the `text(row)` that a search looks in; and `csv(row)`, its cells in a download by
// their headings. A `minor` column is left out at a phone's width.

import { UNKNOWN, timestamp } from "../base/format.js";
import { nodeLink } from "../parts/basics.js";

export const MINOR = { minor: true };

export function textColumn(title, key, text, more = {}) {
  const [cell, csv] = [(row) => text(row) || UNKNOWN, (row) => ({ [title]: text(row) })];
  return { title, key, text, cell, csv, value: (row) => text(row) || null, ...more };
}

/** A download has the plain number, with the `unit` in its heading. */
export function numberColumn(title, key, value, format, { unit, ...more } = {}) {
  const scale = unit === "%" ? 100 : 1;
  const plain = (number) => (Number.isFinite(number) ? Number((scale * number).toFixed(3)) : null);
  const csv = (row) => ({ [unit ? `${title} (${unit})` : title]: plain(value(row)) });
  return { title, key, value, csv, cell: (row) => format(value(row)), numeric: true, ...more };
}

export function timeColumn(title, key, value, format, more = {}) {
  const csv = (row) => ({ [title]: value(row) == null ? null : timestamp(value(row)) });
  return { title, key, value, csv, cell: (row) => format(value(row)), numeric: true, ...more };
}

/** A node's name, which links to its page. Searches and downloads have its id as well. */
export function nodeColumn(site, title, key = "node") {
  return {
    title,
    key,
    value: (row) => site.nameOf(row[key]),
    text: (row) => `${site.nameOf(row[key])} ${row[key]}`,
    cell: (row) => nodeLink(site, row[key]),
    csv: (row) => ({ [title]: site.nameOf(row[key]), [`${title} id`]: row[key] }),
  };
}

/** The column, if any of the rows has a value for it. */
export function ifKnown(rows, column) {
  return rows.some((row) => column.value(row) != null) && column;
}
