// The node that is selected on the map.

import { h, patch } from "../../base/dom.js";
import { delivered, metres } from "../../base/format.js";
import { address } from "../../base/routes.js";
import { dependantsOf } from "../../live/nodes.js";
import { button, card, facts, nodeLink, someNodes } from "../../parts/basics.js";
import { batteryText, conditionBadges, deliveryText, place, route } from "../../parts/nodes.js";
import { nodeControls } from "./playground.js";

const NAMED_DEPENDANTS = 8;

export function inspector(site, map) {
  const [title, body, controls] = [h("h2"), h("div.stack"), nodeControls(site, map)];
  const close = button("Close", () => map.select(null));
  const element = card({}, h("header", title, close), h("div.stack", body, controls.element));
  element.classList.add("inspector");

  function details(node) {
    const dependants = dependantsOf(node).map((each) => each.node);
    const rest = address(site.name, "nodes", node.node);
    return [
      conditionBadges(node),
      facts({
        Dependants:
          dependants.length > 0 && someNodes(site, dependants, NAMED_DEPENDANTS, { rest }),
        Uptime: node.gateway && delivered(node.receiving?.uptime),
        Delivery: node.sendsFrames && deliveryText(node),
        Battery: batteryText(node.battery),
        Route: route(site, node),
        Position: place(node.position) || "None",
        Warning: node.position?.warning,
        "Error vs. truth": site.simulated && metres(site.truth.miss(node.position)),
        "Last heard": site.clock.when(node.heard),
      }),
    ];
  }

  return {
    element,
    draw() {
      const node = site.known.get(map.selected);
      element.hidden = !node;
      patch(title, node && nodeLink(site, node.node));
      patch(body, node && details(node));
      controls.draw();
    },
  };
}
