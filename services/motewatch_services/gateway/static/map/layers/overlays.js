// What lies between the links and the nodes: error circles, tracks, the truth, and a drag.

import { patch, svg } from "../../base/dom.js";
import { CROWD } from "./nodes.js";

/** Many wide circles would hide the map, so together they may cover only this share of it. */
const MOST_COVER = 0.5;
/** Its arms are just longer than a node's mark. */
const CROSS = "m-9.5 0h19m-9.5-9.5v19";

const at = ({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`;
const circle = ({ x, y }, r) =>
  `M${at({ x: x - r, y })}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

export function renderOverlays(layer, scene) {
  const path = (name, parts) => svg(`path.${name}`, { d: parts.join("") });
  if (!scene.toScale) return patch(layer);
  patch(
    layer,
    path("errors", errorCircles(scene)),
    path("tracks", tracks(scene)),
    path("truth", scene.truth ? truths(scene) : []),
    path("drag", drag(scene)),
  );
}

function errorCircles({ site, camera, pixels, focus }) {
  const circles = [...pixels]
    .filter(([, pixel]) => camera.sees(pixel))
    .map(([id, pixel]) => ({
      id,
      pixel,
      r: (site.positions.get(id)?.error_m ?? 0) * camera.scale,
    }));
  const area = circles.reduce((sum, { r }) => sum + Math.PI * r * r, 0);
  const room = area < MOST_COVER * camera.width * camera.height;
  return circles
    .filter(({ id, r }) => r > 3 && (room || id === focus))
    .map(({ pixel, r }) => circle(pixel, r.toFixed(1)));
}

function tracks({ site, camera }) {
  const line = (track) => `M${track.map((place) => at(camera.toPixel(place))).join("L")}`;
  return [...site.tracks.values()].map(line);
}

/** A cross at each true place, tied to its estimate. In a crowd, only the node in focus has one. */
function truths({ site, camera, pixels, focus }) {
  return site.truth.nodes.all().map((truth) => {
    const [pixel, estimate] = [camera.toPixel(truth), pixels.get(truth.node)];
    if (!estimate || truth.anchor || (pixels.size > CROWD && truth.node !== focus)) return "";
    return `M${at(pixel)}${CROSS}M${at(pixel)}L${at(estimate)}`;
  });
}

function drag({ pixels, dragged }) {
  const from = pixels.get(dragged?.node);
  return from ? [`M${at(from)}L${at(dragged.to)}`, circle(dragged.to, 8)] : [];
}
