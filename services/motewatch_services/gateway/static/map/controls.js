// The map's switches and zoom buttons.

import { h, svg } from "../base/dom.js";
import { option, setOptions } from "../base/routes.js";
import { button, choices } from "../parts/basics.js";
import { ZOOM_STEP } from "./gestures.js";

export function switches(site, toScale) {
  const choice = (name, labels, chosen) =>
    choices(`Map's ${name}`, labels, chosen, (value) => setOptions({ [name]: value }));
  const links = option("links") === "all" ? "all" : "";
  const coverage = option("coverage") === "on";
  const toggle = () => setOptions({ coverage: !coverage && "on" });
  return [
    site.coverage.size > 0 && button("Coverage", toggle, { "aria-pressed": `${coverage}` }),
    choice("links", { "": "Links in use", all: "All" }, links),
    choice("layout", { places: "Places", diagram: "Diagram" }, toScale ? "places" : "diagram"),
  ];
}

export function zoomButtons(camera, moved) {
  const control = (label, d, act) => {
    const icon = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d }));
    const onclick = () => {
      act();
      moved();
    };
    return button(icon, onclick, { class: "icon", "aria-label": label, title: label });
  };
  return h(
    "div.zoom",
    control("Zoom in", "M3 8h10M8 3v10", () => camera.zoom(ZOOM_STEP)),
    control("Zoom out", "M3 8h10", () => camera.zoom(1 / ZOOM_STEP)),
    control("Fit", "M3 6V3h3M10 3h3v3M13 10v3h-3M6 13H3v-3", () => camera.reset()),
  );
}
