// The map's key. It stays the same while nodes come and go, so nothing below it moves.

import { h, svg } from "../../base/dom.js";
import { phrase } from "../../base/format.js";
import { COVERAGE } from "./ground.js";
import { mark } from "./nodes.js";

const MARKS = { gateway: "Gateway", anchor: "Anchor", trouble: "Trouble", silent: "Silent" };

export function legend({ site, toScale, truth, coverage }) {
  const symbol = (shape, label) =>
    h("span", svg("svg", { viewBox: "-13 -13 26 26", "aria-hidden": true }, shape), label);
  const swatch = (form, state, label) =>
    h("span", h(`i.${form}`, { style: `color:var(--${state})` }), label);
  const stroke = (state) => swatch(state === "silent" ? "dashed" : "solid", state, phrase(state));
  const cells = ([state, least]) =>
    swatch("band", state, Number.isFinite(least) ? `over −${-least} dBm` : "weaker");
  return [
    Object.entries(MARKS).map(([kind, label]) => symbol(mark(kind), label)),
    symbol(svg("circle.dependant", { r: 10 }), "Dependant"),
    toScale && symbol(svg("circle.errors", { r: 10 }), "90% radius"),
    truth && symbol(svg("path.truth", { d: "M-9 0h18M0-9v18" }), "True place"),
    site.links.size > 0 && [h("b", "Links"), ["good", "unstable", "poor", "silent"].map(stroke)],
    toScale && coverage && [h("b", "Coverage"), Object.entries(COVERAGE).map(cells)],
  ];
}
