// Where a list's rows come from: what the page holds already, or a list of the REST API.
//
// A source has `find(query, columns)`, which gives `{ items, total }` or a promise of them. The
// query is `{ q, sort, show, offset, limit }`, and without a limit it asks for every row.

import { get, getAll } from "../base/api.js";

const collator = new Intl.Collator(undefined, { numeric: true });

/** `rows(show)` lists them. `rank(row, show)` is their order until a column is chosen. */
export function held(rows, rank) {
  function find({ q, sort, show, offset = 0, limit = Infinity }, columns) {
    const [, descending, key] = (sort ?? "").match(/^(-?)(.*)/);
    const column = columns.find((each) => each.key === key);
    const value = column?.value ?? ((row) => rank(row, show));
    const found = matching(rows(show), q, columns)
      .map((row) => ({ row, value: value(row) }))
      .sort((a, b) => compare(a.value, b.value, column && descending ? -1 : 1));
    return {
      items: found.slice(offset, offset + limit).map(({ row }) => row),
      total: found.length,
    };
  }
  return { find };
}

/** `parameters(show)` narrows the list at `path`. */
export function remote(path, parameters = () => ({})) {
  async function find({ q, sort, show, offset, limit }, columns) {
    const query = { ...parameters(show), q };
    if (columns.some(({ key }) => key && key === sort?.replace(/^-/, ""))) query.sort = sort;
    if (limit) return get(path, { ...query, offset, limit });
    const items = await getAll(path, query);
    return { items, total: items.length };
  }
  return { find, isRemote: true };
}

/** As in the REST API, every word must occur somewhere in the row's text. */
function matching(rows, q, columns) {
  const words = (q ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return rows;
  const searched = columns.filter(({ text }) => text);
  return rows.filter((row) => {
    const all = searched.map(({ text }) => text(row) ?? "").join(" ");
    return words.every((word) => all.toLowerCase().includes(word));
  });
}

/** What is unknown comes last, in either direction. */
function compare(a, b, way) {
  if (a == null || b == null) return (a == null) - (b == null);
  return way * (typeof a === "string" ? collator.compare(a, b) : a - b);
}
