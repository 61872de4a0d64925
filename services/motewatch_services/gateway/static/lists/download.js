// Saving a list as a CSV file.

import { h } from "../base/dom.js";

/** Without this mark, Excel reads UTF-8 in the computer's own code page. */
const BYTE_ORDER_MARK = "\ufeff";
const FORMULA = /^(\s*[-+=@]|[\t\r])/;

/** `records` are objects of cells by their headings, and there is at least one. */
export function download(name, records) {
  const lines = [Object.keys(records[0]), ...records.map(Object.values)];
  const text = lines.map((cells) => `${cells.map(quoted).join(",")}\r\n`).join("");
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, text], { type: "text/csv" }));
  h("a", { href, download: `${name}.csv` }).click();
  URL.revokeObjectURL(href);
}

/** Text that a spreadsheet would run as a formula gets an apostrophe in front. */
function quoted(cell) {
  if (typeof cell !== "string") return cell ?? "";
  return `"${(FORMULA.test(cell) ? `'${cell}` : cell).replaceAll('"', '""')}"`;
}
