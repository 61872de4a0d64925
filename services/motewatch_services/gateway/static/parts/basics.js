// The small pieces that every view is made of.

import { h, patch } from "../base/dom.js";
import { UNKNOWN, count, percent, phrase } from "../base/format.js";
import { address } from "../base/routes.js";

/** `from` names the worker whose figures it shows, so that it greys when they are stale. */
export function card({ title, aside, from }, ...body) {
  const head = title && h("header", h("h2", title), aside);
  return h("section.card", { "data-from": from }, head, body);
}

export function badge(state, label = phrase(state)) {
  return state ? h("span.badge", { "data-state": state }, label) : UNKNOWN;
}

export function note(...text) {
  return h("p.note", text);
}

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

export function figure(label, value, detail, from) {
  const parts = [h("span.label", label), h("strong", value), h("span.detail", detail)];
  return h("div.figure", { "data-from": from }, parts);
}

/** Pairs of a term and its value. One whose value is absent is left out. */
export function facts(pairs) {
  const told = Object.entries(pairs).filter(([, value]) => value && value !== UNKNOWN);
  return h(
    "dl.facts",
    told.map(([term, value]) => [h("dt", term), h("dd", value)]),
  );
}

export function meter(share, state, format = percent) {
  if (share == null) return UNKNOWN;
  const bar = h("i", h("i", { style: `width:${share * 100}%` }));
  return h("span.meter", { "data-state": state }, bar, h("span", format(share)));
}

/** `bdi` keeps a right-to-left name from reordering its line. */
export function nodeName(site, node) {
  return h("bdi", { title: node }, site.nameOf(node));
}

export function nodeLink(site, node) {
  return h("a", { href: address(site.name, "nodes", node) }, nodeName(site, node));
}

/** Such as `A, B and 4 more`, of `total` nodes in all. `rest` is where the others are listed. */
export function someNodes(site, nodes, most, { total = nodes.length, rest } = {}) {
  const named = nodes.slice(0, most).map((node, at) => [at > 0 && ", ", nodeLink(site, node)]);
  const more = `${count(total - named.length)} more`;
  return [named, total > named.length && [" and ", rest ? h("a", { href: rest }, more) : more]];
}

export function field(label, attributes = {}) {
  return h("label.field", h("span.label", label), h("input", attributes));
}

/** Fill a `select` from pairs of a value and its label, and show the `chosen` one. */
export function offer(select, pairs, chosen = select.value) {
  patch(
    select,
    pairs.map(([value, label]) => h("option", { value }, label)),
  );
  if (select.value !== `${chosen}`) select.value = chosen;
  if (select.selectedIndex < 0) select.selectedIndex = 0;
  return select;
}

/** A drop-down list of actions, by label. It shows its `title` again once one is chosen. */
export function menu(title, actions) {
  const onchange = ({ target }) => {
    actions[target.value]();
    target.value = "";
  };
  const options = Object.keys(actions).map((label) => h("option", label));
  const heading = h("option", { value: "", hidden: true }, `${title}…`);
  return h("select", { "aria-label": title, onchange }, heading, options);
}

/** Buttons of which one is pressed. `labels` are by value. */
export function choices(label, labels, chosen, choose) {
  const one = ([value, text]) =>
    button(text, () => choose(value), { "aria-pressed": `${value === chosen}` });
  return h("div.choices", { role: "group", "aria-label": label }, Object.entries(labels).map(one));
}
