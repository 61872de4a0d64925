// What lies under the links: streets or a floor plan, a grid, rooms, coverage and survey points,
// and the simulator's interferers.

import { patch, svg } from "../../base/dom.js";
import { count } from "../../base/format.js";
import { tiles } from "./tiles.js";

const LEAST_GRID_PIXELS = 50;
/** The least RSSI, in dBm, of each class of coverage. LoRa at SF7 fails at about −123 dBm. */
export const COVERAGE = { good: -105, unstable: -117, poor: -Infinity };

export function renderGround(layer, scene) {
  const { site, camera, toScale, truth, streets } = scene;
  if (!toScale) return patch(layer);
  const [plan, world] = [site.details.floor_plan_box, site.truth.world];
  const area = truth && !streets && rectangle(camera, [0, 0, world.width, world.depth]);
  patch(
    layer,
    svg("g", area && svg("rect.area", area)),
    svg("g.tiles", streets && tiles(scene)),
    svg("g", plan && floorPlan(site, rectangle(camera, plan))),
    svg("g.coverage", scene.coverage && coverage(scene)),
    svg("g", grid(camera, !streets)),
    svg(
      "g",
      site.rooms.all().map(({ room, corners }) => outline(camera, corners, room)),
    ),
    svg("g", scene.corners && outline(camera, scene.corners, "")),
    svg("path.survey", { d: scene.survey ? surveyPoints(scene) : "" }),
    truth && world.wifi.map((source) => interferer(camera, source, "wifi", "WiFi")),
    site.simulated && world.jammers.map((each) => interferer(camera, each, "jammer", each.id)),
  );
}

function square({ x, y }, side) {
  return `M${(x - side / 2).toFixed(1)} ${(y - side / 2).toFixed(1)}h${side}v${side}h${-side}z`;
}

function coverage({ site, camera }) {
  const classOf = ({ rssi }) => Object.keys(COVERAGE).find((state) => rssi >= COVERAGE[state]);
  const cell = (each) => square(camera.toPixel(each), Math.ceil(each.size * camera.scale));
  const classes = Map.groupBy(
    site.coverage.all().filter(({ x }) => x != null),
    classOf,
  );
  return [...classes].map(([state, cells]) =>
    svg("path", { "data-state": state, d: cells.map(cell).join("") }),
  );
}

function surveyPoints({ site, camera }) {
  const squares = site.surveyPoints.all().map((point) => square(camera.toPixel(point), 5));
  return squares.join("");
}

/** A room, with its name at its upper left. */
function outline(camera, corners, name) {
  const pixels = corners.map(([x, y]) => camera.toPixel({ x, y }));
  const [left, top] = ["x", "y"].map((axis) => Math.min(...pixels.map((pixel) => pixel[axis])));
  const points = pixels.map(({ x, y }) => `${x},${y}`).join(" ");
  const label = name && svg("text", { x: left + 5, y: top + 14 }, name);
  return svg("g.room", svg("polygon", { points }), label);
}

function floorPlan(site, box) {
  return svg("image.plan", { ...box, href: site.path("floor-plan"), preserveAspectRatio: "none" });
}

function rectangle(camera, [left, bottom, right, top]) {
  const size = { width: (right - left) * camera.scale, height: (top - bottom) * camera.scale };
  return { ...camera.toPixel({ x: left, y: top }), ...size };
}

function grid(camera, withLines) {
  const { width, height, scale } = camera;
  const decade = 10 ** Math.floor(Math.log10(LEAST_GRID_PIXELS / scale));
  const metres = decade * [1, 2, 5, 10].find((n) => n * decade * scale >= LEAST_GRID_PIXELS);
  const [step, origin] = [metres * scale, camera.toPixel({ x: 0, y: 0 })];
  let lines = "";
  for (let x = origin.x % step; x < width; x += step)
    lines += `M${Math.round(x) + 0.5} 0V${height}`;
  for (let y = origin.y % step; y < height; y += step)
    lines += `M0 ${Math.round(y) + 0.5}H${width}`;
  return [
    svg("path.grid", { d: withLines ? lines : "" }),
    svg("path.scale", { d: `M14 ${height - 14}v4h${step}v-4` }),
    svg("text.scale", { x: 20 + step, y: height - 8 }, `${count(metres)} m`),
  ];
}

function interferer(camera, source, kind, label) {
  const { x, y } = camera.toPixel(source);
  const r = source.radius * camera.scale;
  const name = svg("text", { x, y: y + 4 }, label);
  return svg(`g.${kind}`, svg("circle", { cx: x, cy: y, r }), name);
}
