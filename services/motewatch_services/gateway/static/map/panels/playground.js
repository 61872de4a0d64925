// The simulator's controls. A real network has none.

import { h, patch } from "../../base/dom.js";
import { phrase } from "../../base/format.js";
import { send, toast } from "../../parts/actions.js";
import { button, note } from "../../parts/basics.js";

const FAULTS = ["bias", "spike", "noise", "stuck", "drift", "battery"];
/** The usual drift takes hours to show. This one, in degrees an hour, takes seconds. */
const SIZES = { drift: 120 };

/** The bar below the map. */
export function playground(site, map) {
  const element = h("div.row.playground");

  function jammerButtons({ jammers }) {
    const jam = (place) => send(site, "control", { action: "jam", ...place }, "The jammer is on.");
    const unjam = () => send(site, "control", { action: "unjam" }, "The jammers are off.");
    const drop = () => map.ask("Click where the jammer goes", jam);
    return [
      button("Drop a jammer", drop, { class: "primary" }),
      button("Remove jammers", unjam, { disabled: !jammers.length }),
    ];
  }

  function draw() {
    element.hidden = !site.simulated;
    if (element.hidden) return patch(element);
    const { world } = site.truth;
    patch(
      element,
      h("span.tag.truthful", "Simulated"),
      world.actions.includes("jam") && jammerButtons(world),
      note("Select a node to move it, stop it or break its sensor."),
    );
  }

  return { element, draw };
}

/** The controls for the selected node. */
export function nodeControls(site, map) {
  const control = (body, confirmation) => send(site, "control", body, confirmation);
  const options = FAULTS.map((kind) => h("option", { value: kind }, phrase(kind)));
  const kinds = h("select", { "aria-label": "Kind of fault" }, options);
  const [ofNode, ofSensor] = [h("div.row"), h("span.row")];
  const faults = h("div.row", kinds, ofSensor);
  const element = h("div.stack", ofNode, faults);

  function nodeButtons({ node, stopped }, name) {
    const [action, done] = stopped ? ["start", "Started"] : ["stop", "Stopped"];
    const move = (place) => moveNode(site, node, place);
    return [
      button(phrase(action), () => control({ action, node }, `${done} ${name}.`)),
      button("Move", () => map.ask(`Click where ${name} goes`, move)),
    ];
  }

  function sensorButtons({ node, fault }, name) {
    const inject = ({ value: kind }) =>
      control({ action: "fault", node, kind, size: SIZES[kind] }, `${name} has a ${kind} fault.`);
    return [
      button("Inject fault", () => inject(kinds)),
      fault && button("Repair", () => control({ action: "clear", node }, `Repaired ${name}.`)),
    ];
  }

  function draw() {
    const truth = site.simulated && site.truth.nodes.get(map.selected);
    element.hidden = !truth;
    if (!truth) return;
    faults.hidden = !site.sensors.has(truth.node);
    patch(ofNode, nodeButtons(truth, site.nameOf(truth.node)));
    patch(ofSensor, sensorButtons(truth, site.nameOf(truth.node)));
  }

  return { element, draw };
}

export function moveNode(site, node, { x, y }) {
  const [{ width, depth }, name] = [site.truth.world, site.nameOf(node)];
  if (x < 0 || y < 0 || x > width || y > depth) {
    return toast(`That is outside the site, so ${name} stays where it was.`, true);
  }
  send(site, "control", { action: "move", node, x, y }, `Moved ${name}. ${outcome(site, node)}`);
}

/** What the map will show of a move. */
function outcome(site, node) {
  if (site.truth.nodes.get(node)?.anchor) return "It is an anchor, and announces its new place.";
  if (!site.positions.get(node)?.anchor) return "Watch its estimate.";
  return "Its mark stays at the place that it was given, until that is removed.";
}
