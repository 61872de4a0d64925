// The map: its layers, and what is selected, dragged or being placed on it.

import { h, patch, set, svg } from "../base/dom.js";
import { plural } from "../base/format.js";
import { option, setOptions } from "../base/routes.js";
import { distance } from "../base/statistics.js";
import { dependantsOf } from "../live/nodes.js";
import { inGroup } from "../live/scope.js";
import { button, card } from "../parts/basics.js";
import { coordinates } from "../parts/nodes.js";
import { Camera, boxAround } from "./camera.js";
import { switches, zoomButtons } from "./controls.js";
import { Diagram } from "./diagram.js";
import { geographyNear } from "./geography.js";
import { watchGestures } from "./gestures.js";
import { renderGround } from "./layers/ground.js";
import { legend } from "./layers/legend.js";
import { LinkLayer } from "./layers/links.js";
import { CROWD, NodeLayer } from "./layers/nodes.js";
import { renderOverlays } from "./layers/overlays.js";
import { streetControls, wantsStreets } from "./layers/tiles.js";
import { finder } from "./panels/finder.js";
import { moveNode } from "./panels/playground.js";

const HELP = "Map. Arrow keys pan, plus and minus zoom, 0 fits, and Enter places at the centre.";
/** The least that is shown, in metres and in a diagram's links. */
const [LEAST_METRES, LEAST_LINKS] = [10, 5];
/** A large site is painted once panning has paused for this long. */
const REST_MS = 200;

export class NetworkMap {
  /** Whether survey points are drawn, and the corners so far of a room that is being drawn. */
  sketch = { survey: false, corners: null };
  #camera = new Camera();
  #diagram = new Diagram();
  #links = new LinkLayer();
  #nodes = new NodeLayer();
  #ground = svg("svg");
  #overlays = svg("g", { "data-from": "positions" });
  #switches = h("div.row");
  #prompt = h("div.prompt", { hidden: true });
  #remark = h("output.remark");
  #streets = h("div.streets");
  #legend = h("footer.legend");
  #surface = h("div.surface", { tabindex: 0, role: "application", "aria-label": HELP });
  #observer = new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect));
  /** By node: where it is drawn, in the site's metres or the diagram's units, and in pixels. */
  #places = new Map();
  #pixels = new Map();
  #toScale = true;
  #unplaced = 0;
  #hovered = null;
  #pointer = null;
  #dragged = null;
  /** What takes the next click, while the user is being asked for a place. */
  #request = null;
  #geography = null;
  #frame = 0;
  #painted = null;
  #resting = 0;
  #site;

  constructor(site) {
    this.#site = site;
    const top = svg("svg", this.#overlays, this.#nodes.element);
    this.#surface.append(this.#ground, this.#links.element, top);
    const zoom = zoomButtons(this.#camera, () => this.steer());
    const stage = h("div.stage", this.#surface, zoom, this.#remark, this.#streets, this.#prompt);
    const head = h("header", finder(site, this), this.#switches);
    this.element = card({}, head, stage, this.#legend);
    this.element.classList.add("map");
    watchGestures(this.#surface, this.#camera, this);
    this.#observer.observe(this.#surface);
  }

  get selected() {
    return option("node");
  }

  select(node) {
    setOptions({ node });
  }

  /** Select a node, and pan to it if it is out of sight. */
  reveal(node) {
    this.select(node);
    if (this.#places.has(node)) this.#camera.reveal(this.#places.get(node));
  }

  /** Let the user point at a place, and give it to `use`. `more` are buttons beside Cancel. */
  ask(prompt, use, ...more) {
    this.#request = use;
    const cancel = button("Cancel", () => this.cancel());
    patch(this.#prompt, h("span", prompt), more, cancel);
    this.draw();
    this.#surface.focus();
  }

  cancel() {
    if (!this.#request) this.select(null);
    [this.#request, this.sketch.corners] = [null, null];
    this.draw();
  }

  nodeNear(pixel, reach) {
    let nearest = null;
    for (const [node, at] of this.#pixels) {
      if (distance(at, pixel) <= reach) [nearest, reach] = [node, distance(at, pixel)];
    }
    return nearest;
  }

  click(pixel, node) {
    const use = this.#request;
    if (!use) return this.select(node);
    this.#request = null;
    this.#camera.hold();
    setOptions({ layout: "places" });
    use(this.#placeAt(pixel));
  }

  hover(node, pixel) {
    this.#pointer = pixel;
    this.#drawRemark();
    if (node === this.#hovered) return;
    this.#hovered = node;
    set(this.#surface, { "data-on-node": node != null });
    this.steer();
  }

  /** In a crowd almost every press is near a node, so there only the selected one is dragged. */
  draggable(node) {
    const reachable = this.#places.size <= CROWD || node === this.selected;
    return node != null && reachable && this.#site.simulated && this.#toScale && !this.#request;
  }

  drag(node, to) {
    this.#dragged = node && { node, to };
  }

  drop(node, pixel) {
    moveNode(this.#site, node, this.#placeAt(pixel));
  }

  /** Take in the site's latest results. */
  draw() {
    const site = this.#site;
    const wanted = (node) => node.gateway || inGroup(node) || node.node === this.selected;
    const nodes = [...site.known.values()].filter(wanted);
    const placed = nodes.filter(({ position }) => position?.x != null);
    const toScale = this.#isToScale(nodes);
    if (toScale !== this.#toScale) this.#camera.reset();
    [this.#toScale, this.#unplaced] = [toScale, nodes.length - placed.length];
    if (toScale) {
      this.#places = new Map(placed.map(({ node, position }) => [node, position]));
    } else {
      const ids = nodes.filter(({ left }) => !left).map(({ node }) => node);
      this.#diagram.update(ids, site.links);
      this.#places = this.#diagram.places;
    }
    this.#links.update(site.links);
    patch(this.#switches, switches(site, toScale));
    this.#prompt.hidden = !this.#request;
    set(this.#surface, { "data-placing": Boolean(this.#request) });
    this.render();
  }

  /** The camera or the pointer moved. A large site is only shifted, and painted once they rest. */
  steer() {
    if (!this.#site.large || !this.#painted) return this.render();
    const { corner, scale } = this.#painted;
    const { x, y } = this.#camera.toPixel(corner);
    this.#shift(`translate(${x}px, ${y}px) scale(${this.#camera.scale / scale})`);
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => this.render(), REST_MS);
  }

  /** Paint, at most once a frame. */
  render() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  close() {
    cancelAnimationFrame(this.#frame);
    clearTimeout(this.#resting);
    this.#observer.disconnect();
  }

  /** It is a diagram if most of the nodes that send frames or readings have no position. */
  #isToScale(nodes) {
    if (this.#request) return true;
    if (option("layout")) return option("layout") === "places";
    const { details, truth } = this.#site;
    const senders = nodes.filter(({ role, sensor }) => role || sensor);
    const placed = senders.filter(({ position }) => position?.x != null);
    // A simulated mesh is placed within seconds, so it does not start as a diagram either.
    return (
      2 * placed.length >= senders.length || Boolean(details.floor_plan_box || truth.links.size)
    );
  }

  #paint() {
    const [site, camera, toScale] = [this.#site, this.#camera, this.#toScale];
    if (!toScale) this.#diagram.settle();
    camera.follow(this.#bounds());
    const known = [...this.#places].filter(([id]) => site.known.has(id));
    this.#pixels = new Map(known.map(([id, place]) => [id, camera.toPixel(place)]));
    this.#geography = toScale ? geographyNear(site.positions, camera.centre) : null;
    const scene = this.#scene();
    renderGround(this.#ground, scene);
    this.#links.render(scene);
    renderOverlays(this.#overlays, scene);
    this.#nodes.render(scene);
    patch(this.#legend, legend(scene));
    patch(this.#streets, this.#geography && streetControls(site, () => this.render()));
    this.#drawRemark();
    this.#painted = { corner: camera.toPlace({ x: 0, y: 0 }), scale: camera.scale };
    this.#shift("");
    if (!toScale && !this.#diagram.settled) this.render();
  }

  /** All that the layers need to know. */
  #scene() {
    const [site, pixels, geography] = [this.#site, this.#pixels, this.#geography];
    const dependants = dependantsOf(site.known.get(this.selected) ?? {});
    return {
      ...this.sketch,
      site,
      pixels,
      geography,
      camera: this.#camera,
      toScale: this.#toScale,
      truth: this.#toScale && site.simulated,
      streets: Boolean(geography) && wantsStreets(site),
      coverage: option("coverage") === "on",
      allLinks: option("links") === "all",
      selected: this.selected,
      focus: [this.#hovered, this.selected].find((node) => pixels.has(node)),
      dependants: new Set(dependants.map(({ node }) => node)),
      dragged: this.#dragged,
    };
  }

  /** Where the pointer is, or else what the map leaves out. */
  #drawRemark() {
    if (!this.#toScale) return patch(this.#remark, "Arranged by links, not to scale");
    const place = this.#pointer && this.#placeAt(this.#pointer);
    if (place) return patch(this.#remark, coordinates(this.#geography?.toDegrees(place) ?? place));
    patch(this.#remark, this.#unplaced > 0 && `${plural(this.#unplaced, "node")} with no position`);
  }

  #shift(transform) {
    for (const layer of this.#surface.children) layer.style.transform = transform;
  }

  #bounds() {
    const { details, simulated, truth, rooms } = this.#site;
    const places = [...this.#places.values()];
    if (!this.#toScale) return boxAround(places, LEAST_LINKS);
    if (simulated) return [0, 0, truth.world.width, truth.world.depth];
    const corners = rooms.all().flatMap((room) => room.corners.map(([x, y]) => ({ x, y })));
    return details.floor_plan_box ?? boxAround([...places, ...corners], LEAST_METRES);
  }

  #placeAt(pixel) {
    const { x, y } = this.#camera.toPlace(pixel);
    return { x: Number(x.toFixed(2)), y: Number(y.toFixed(2)) };
  }

  #resize({ width, height }) {
    this.#camera.resize(width, height);
    this.render();
  }
}
