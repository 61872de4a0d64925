// Teaching a site its geometry: anchors, survey points from a device's scans, and rooms.

import { listen } from "../../base/api.js";
import { h, patch } from "../../base/dom.js";
import { count, dotted, plural } from "../../base/format.js";
import { sum } from "../../base/statistics.js";
import { send, toast } from "../../parts/actions.js";
import { button, field, note, offer } from "../../parts/basics.js";
import { coordinates } from "../../parts/nodes.js";
import { nodesMatching, suggestNodes } from "./finder.js";

/** Several scans average out the fading at one spot. */
const SCANS = 3;
const SCAN_PATIENCE_MS = 30_000;
const UNITS = {
  metres: { label: "x, y in metres", fields: ["x", "y"] },
  degrees: { label: "Latitude, longitude", fields: ["latitude", "longitude"] },
};

export function setup(site, map) {
  const where = placeFields(site, map);
  const parts = [anchors, survey, rooms].map((create) => create(site, map, where));
  const sections = parts.map((part) => part.element);
  const body = h("div.stack", where.element, h("div.sections", sections));
  const element = h("details.card.setup", h("summary", h("h2", "Anchors, survey and rooms")), body);
  return {
    element,
    draw() {
      map.sketch.survey = element.open;
      if (element.open) for (const part of [where, ...parts]) part.draw();
    },
  };
}

/** The fields that say which node is meant, and where it is. */
function placeFields(site, map) {
  const node = field("Node, by name or id", { required: true, maxlength: 128 });
  const typed = field("Place (if empty, click the map)", { placeholder: "12.5, 4" });
  const floor = field("Floor", { type: "number", step: "any" });
  const inDegrees = site.positions.all().some(({ latitude }) => latitude != null);
  const labels = Object.entries(UNITS).map(([name, { label }]) => [name, label]);
  const unit = offer(h("select"), labels, inDegrees ? "degrees" : "metres");
  const suggestions = suggestNodes(site, node.control, "placed-nodes");
  const units = h("label.field", h("span.label", "Place is"), unit);
  let selected;

  return {
    element: h("div.row.form", node, suggestions, typed, units, floor),

    /** The id of the node that is named, or else the text as typed. Null if there is none. */
    node() {
      if (!node.control.reportValidity()) return null;
      const text = node.control.value.trim();
      const named = (id) =>
        [id, site.nameOf(id)].some((as) => as.toLowerCase() === text.toLowerCase());
      const found = nodesMatching(site, text).filter(named);
      if (found.length < 2) return found[0] ?? text;
      toast(`${count(found.length)} nodes are called ${text}. Select one on the map.`, true);
      return null;
    },

    floor: () => (floor.control.value ? Number(floor.control.value) : null),

    /** Give `use` the place that was typed, or else ask for one on the map. */
    locate(prompt, use) {
      if (!typed.control.value.trim()) return map.ask(prompt, use);
      const numbers = typed.control.value
        .replaceAll("−", "-")
        .match(/[^\s,;()°]+/g)
        ?.map(Number);
      const { label, fields } = UNITS[unit.value];
      if (numbers?.length === 2 && numbers.every(Number.isFinite)) {
        return use({ [fields[0]]: numbers[0], [fields[1]]: numbers[1] });
      }
      toast(`A place is two numbers with a decimal point, such as 51.5, -0.12 (${label}).`, true);
    },

    draw() {
      if (map.selected && map.selected !== selected) node.control.value = map.selected;
      selected = map.selected;
    },
  };
}

function anchors(site, map, where) {
  const [warning, leftOut] = [h("div.stack", { role: "alert" }), h("div.stack")];

  function place(node) {
    const name = site.nameOf(node);
    patch(warning);
    where.locate(`Click where ${name} is`, (at) =>
      send(site, "anchors", { node, ...at }, `${name} is an anchor at ${coordinates(at)}.`),
    );
  }

  function placeIfKnown(node) {
    if (site.known.has(node)) return place(node);
    const advice = `Nothing called ${node} has been heard on this site. Check its spelling.`;
    const anyway = button("Place it anyway", () => place(node));
    patch(warning, h("p.warning", advice), h("div", anyway));
  }

  function remove(node) {
    const name = site.nameOf(node);
    const { anchor, warning } = site.positions.get(node) ?? {};
    if (!anchor && !warning) return toast(`${name} is not an anchor.`, true);
    send(site, "anchors", { node, remove: true }, `${name} is no longer an anchor.`);
  }

  const doubted = ({ node, warning }) =>
    h(
      "div.row",
      { "data-key": node },
      h("p.warning", `${site.nameOf(node)}: ${warning}`),
      button("Remove", () => remove(node)),
    );
  const buttons = h(
    "div.row",
    button("Place anchor", withNode(where, placeIfKnown)),
    button("Remove anchor", withNode(where, remove)),
  );
  const about = note("Three anchors at known places put a network on the map.");
  return {
    element: h("div.stack", h("h3", "Anchors"), about, buttons, warning, leftOut),
    draw() {
      const doubts = site.positions.all().filter(({ warning }) => warning);
      patch(leftOut, doubts.map(doubted));
    },
  };
}

function survey(site, map, where) {
  const [total, points] = [h("div"), h("select", { "aria-label": "Survey point" })];

  const record = (node) =>
    where.locate(`Hold ${site.nameOf(node)} still, and click where it is`, (place) =>
      recordScans(site, node, { ...place, floor: where.floor() }),
    );

  function remove() {
    const { x, y, latitude, longitude, floor } = site.surveyPoints.get(points.value);
    const point = { x, y, latitude, longitude, floor, remove: true };
    send(site, "survey", point, "The survey point is deleted.");
  }

  const describe = (point) =>
    dotted(
      coordinates(point),
      point.floor != null && `floor ${point.floor}`,
      plural(point.scans, "scan"),
    );
  const removal = h("div.row", points, button("Delete point", remove));
  const recording = h("div", button("Record survey point", withNode(where, record)));
  return {
    element: h("div.stack", h("h3", "Survey"), total, recording, removal),
    draw() {
      const all = site.surveyPoints.all();
      const scans = plural(sum(all.map((point) => point.scans)), "scan");
      const counted = `${plural(all.length, "point")} with ${scans}, shown as small squares.`;
      patch(total, note(all.length ? counted : "A survey locates devices by their scans."));
      offer(
        points,
        all.map((point) => [point.id, describe(point)]),
      );
      removal.hidden = !all.length;
    },
  };
}

function rooms(site, map, where) {
  const name = h("input", { "aria-label": "Room", placeholder: "Room", required: true });
  const list = h("div.stack");

  function askForCorner(room, corners) {
    const finish = () => {
      send(site, "rooms", { room, corners, floor: where.floor() }, `${room} is on the map.`);
      map.cancel();
    };
    map.sketch.corners = corners;
    map.ask(
      `Click the corners of ${room} in turn`,
      ({ x, y }) => askForCorner(room, [...corners, [x, y]]),
      button("Finish", finish, { disabled: corners.length < 3 }),
    );
  }

  const line = ({ room }) =>
    h(
      "div.row",
      { "data-key": room },
      h("span", room),
      button("Delete", () => send(site, "rooms", { room, remove: true }, `${room} is deleted.`)),
    );
  const draw = button("Draw room", () => name.reportValidity() && askForCorner(name.value, []));
  const about = note("A node's position then says which room it is in.");
  return {
    element: h("div.stack", h("h3", "Rooms"), about, h("div.row", name, draw), list),
    draw: () => patch(list, site.rooms.all().map(line)),
  };
}

function withNode(where, act) {
  return () => {
    const node = where.node();
    if (node) act(node);
  };
}

async function recordScans(site, node, place) {
  toast(`Listening for scans from ${node}…`);
  const points = (await nextScans(site, node)).map(({ rssi }) => ({ ...place, rssi }));
  if (!points.length) return toast(`No scan came from ${node}, so nothing was recorded.`, true);
  const done = `Recorded ${plural(points.length, "scan")} at ${coordinates(place)}.`;
  await send(site, "survey", points, done);
}

function nextScans(site, node) {
  return new Promise((resolve) => {
    const scans = [];
    const source = listen(site.name, "scans", {
      scans(payload) {
        scans.push(...[payload].flat().filter((scan) => `${scan?.node}` === node && scan.rssi));
        if (scans.length >= SCANS) finish();
      },
    });
    const timer = setTimeout(finish, SCAN_PATIENCE_MS);

    function finish() {
      source.close();
      clearTimeout(timer);
      resolve(scans.slice(0, SCANS));
    }
  });
}
