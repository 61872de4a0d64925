// Pointers, the wheel and keys, as moves of the camera and as calls on the map.

import { distance } from "../base/statistics.js";

const CLICK_PIXELS = 4;
/** How far from a node's mark a press still takes it. A finger is less exact than a mouse. */
const REACH_PIXELS = { mouse: 16, other: 26 };
const KEY_PIXELS = 40;
export const ZOOM_STEP = 1.4;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP };

/** `map` has `nodeNear`, `click`, `hover`, `draggable`, `drag`, `drop`, `cancel` and `steer`. */
export function watchGestures(surface, camera, map) {
  const pointers = new Map();
  let press = null;

  const pixelOf = ({ clientX, clientY }) => {
    const { left, top } = surface.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };
  const nodeOf = (event) =>
    map.nodeNear(pixelOf(event), REACH_PIXELS[event.pointerType] ?? REACH_PIXELS.other);
  const isOver = ({ clientX, clientY }) =>
    surface.contains(document.elementFromPoint(clientX, clientY));

  function endPress() {
    press = null;
    map.drag(null);
  }

  surface.onpointerdown = (event) => {
    if (event.button) return;
    surface.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, pixelOf(event));
    press = pointers.size === 1 ? { at: pixelOf(event), node: nodeOf(event), moved: false } : null;
  };

  surface.onpointermove = (event) => {
    const [from, to] = [pointers.get(event.pointerId), pixelOf(event)];
    if (!from) return map.hover(nodeOf(event), to);
    if (press && !(press.moved ||= distance(press.at, to) > CLICK_PIXELS)) return;
    pointers.set(event.pointerId, to);
    const other = [...pointers.values()].find((pixel) => pixel !== to);
    if (other) camera.zoom(distance(to, other) / distance(from, other) || 1, other);
    else if (map.draggable(press?.node)) map.drag(press.node, to);
    else camera.pan(to.x - from.x, to.y - from.y);
    map.steer();
  };

  surface.onpointerup = surface.onpointercancel = (event) => {
    pointers.delete(event.pointerId);
    const ended = event.type === "pointerup" && press;
    if (ended && !press.moved) map.click(pixelOf(event), press.node);
    else if (ended && map.draggable(press.node) && isOver(event)) {
      map.drop(press.node, pixelOf(event));
    }
    endPress();
    map.steer();
  };

  surface.onpointerleave = () => map.hover(null, null);

  surface.onwheel = (event) => {
    // Until the map has been clicked, the wheel belongs to the page.
    if (!event.ctrlKey && document.activeElement !== surface) return;
    event.preventDefault();
    camera.zoom(ZOOM_STEP ** (-Math.sign(event.deltaY) / 2), pixelOf(event));
    map.steer();
  };

  surface.onkeydown = (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) camera.pan(...ARROWS[key].map((way) => way * KEY_PIXELS));
    else if (key in ZOOMS) camera.zoom(ZOOMS[key]);
    else if (key === "0") camera.reset();
    else if (key === "Enter") map.click(camera.toPixel(camera.centre), null);
    else if (key === "Escape" && press) {
      pointers.clear();
      endPress();
    } else if (key === "Escape") map.cancel();
    else return;
    event.preventDefault();
    map.steer();
  };
}
