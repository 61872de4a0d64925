// Tables: a plain one, and a list that can be searched, sorted, paged and downloaded.

import { tolerate } from "../base/api.js";
import { h, patch } from "../base/dom.js";
import { count } from "../base/format.js";
import { currentRoute, option, setOptions } from "../base/routes.js";
import { steadily } from "../base/steady.js";
import { toast } from "../parts/actions.js";
import { button, card, choices, note } from "../parts/basics.js";
import { download } from "./download.js";

const LONGEST_SEARCH = 200;

export function table(columns, rows, { keyOf, heading = ({ title }) => title, sortOf } = {}) {
  const head = (column) =>
    h("th", { ...style(column), "aria-sort": sortOf?.(column) }, heading(column));
  const line = (row) =>
    h(
      "tr",
      { "data-key": keyOf?.(row) },
      columns.map((column) => h("td", style(column), column.cell(row))),
    );
  return h("table", h("thead", h("tr", columns.map(head))), h("tbody", rows.map(line)));
}

/**
 * A card with the rows of a `source`, of which `size` fit a page. `columns()` may hold false for
 * one that is left out, and `keyOf(row)` tells rows apart. `filters()` gives the labels of the
 * choices for `show`, by value. `intro()` stands above the rows, and `nothing()` in place of none.
 *
 * Every choice is kept in the address. Where a view has several lists, a `prefix` keeps them apart.
 */
export class List {
  #body = h("div.scroller");
  #intro = h("div.intro");
  #filters = h("div");
  #footer = h("footer.pager");
  #steady;
  #settings;
  #found = null;
  /** The query, and the address, that `#found` answers. */
  #answered = null;
  #latestRequest = null;

  constructor(settings) {
    const { title, noun, from, keyOf } = (this.#settings = { prefix: "", ...settings });
    const label = `Search ${noun}`;
    const search = h("input", { type: "search", placeholder: label, "aria-label": label });
    search.maxLength = LONGEST_SEARCH;
    search.value = this.#option("q") ?? "";
    search.oninput = () => this.#choose({ q: search.value });
    const aside = h("div.row.tools", this.#filters, search);
    this.element = card({ title, aside, from }, this.#intro, this.#body, this.#footer);
    this.#steady = steadily(this.#body, keyOf);
  }

  /** How many rows match, once that is known. */
  get total() {
    return this.#found?.total;
  }

  get isSearched() {
    return Boolean(this.#option("q"));
  }

  draw() {
    const { source, filters, intro } = this.#settings;
    const columns = this.#columns();
    if (!source.isRemote) this.#take(source.find(this.#query(), columns));
    const choose = (show) => this.#choose({ show });
    patch(this.#filters, filters && choices("Show", filters(), this.#option("show") ?? "", choose));
    patch(this.#intro, intro?.());
    if (this.#found) this.#drawRows(columns);
  }

  /** For a remote source. Of several requests under way, only the latest counts. */
  async refresh() {
    const request = this.#settings.source.find(this.#query(), this.#columns());
    this.#latestRequest = request;
    const found = await request;
    if (request === this.#latestRequest) this.#take(found);
  }

  #take({ items, total }) {
    const asked = location.hash !== this.#answered;
    this.#found = { items: this.#steady(items, asked), total };
    this.#answered = location.hash;
    // The list has shrunk, and its page is gone.
    if (!items.length && this.#query().offset) queueMicrotask(() => this.#choose({}));
  }

  #drawRows(columns) {
    const [{ items, total }, { q, sort, offset }] = [this.#found, this.#query()];
    const { noun, keyOf, nothing = () => `No ${noun} to show.` } = this.#settings;
    const sortOf = ({ key }) => key && { [key]: "ascending", [`-${key}`]: "descending" }[sort];
    const heading = (column) => {
      const { key, title } = column;
      const next = { ascending: `-${key}`, descending: null, undefined: key }[sortOf(column)];
      return key ? button(title, () => this.#choose({ sort: next })) : title;
    };
    const shown = columns.filter(({ cell }) => cell);
    const empty = note(q ? `No ${noun} match this search.` : nothing());
    patch(this.#body, items.length ? table(shown, items, { keyOf, heading, sortOf }) : empty);
    this.#footer.hidden = !items.length;
    this.#drawFooter(offset, offset + items.length, total);
  }

  #drawFooter(first, last, total) {
    const page = this.#page();
    const turn = (label, to, disabled) =>
      button(label, () => this.#choose({ page: to > 1 && to }), { disabled });
    patch(
      this.#footer,
      h("span", `${count(first + 1)}–${count(last)} of ${count(total)}`),
      button("Download CSV", () => this.#download()),
      total > this.#settings.size && [
        turn("Previous", page - 1, !first),
        turn("Next", page + 1, last >= total),
      ],
    );
  }

  async #download() {
    const [{ source, noun }, columns] = [this.#settings, this.#columns()];
    const record = (row) => Object.assign({}, ...columns.map(({ csv }) => csv?.(row)));
    try {
      const { items } = await source.find(
        { ...this.#query(), offset: 0, limit: undefined },
        columns,
      );
      if (items.length) download(`${currentRoute().site}-${noun}`, items.map(record));
    } catch (error) {
      tolerate(error);
      toast(`The download failed: ${error.message}`, true);
    }
  }

  #columns() {
    return this.#settings.columns().filter(Boolean);
  }

  #query() {
    const { size } = this.#settings;
    const [q, sort, show] = ["q", "sort", "show"].map((name) => this.#option(name));
    return { q, sort, show, offset: (this.#page() - 1) * size, limit: size };
  }

  #page() {
    return Math.max(1, parseInt(this.#option("page")) || 1);
  }

  #option(name) {
    return option(this.#settings.prefix + name);
  }

  /** Any choice but that of a page leads back to the first page. */
  #choose(changes) {
    const prefixed = ([name, value]) => [this.#settings.prefix + name, value];
    setOptions(Object.fromEntries(Object.entries({ page: null, ...changes }).map(prefixed)));
  }
}

function style({ numeric, minor, prose }) {
  const classes = [numeric && "numeric", minor && "minor", prose && "prose"];
  return { class: classes.filter(Boolean).join(" ") || null };
}
