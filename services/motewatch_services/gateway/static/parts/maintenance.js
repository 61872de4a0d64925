// Maintenance windows, in which a node, a group or the site raises no alerts.

import { h, patch } from "../base/dom.js";
import { moment } from "../base/format.js";
import { send } from "./actions.js";
import { button, card, field, menu, nodeLink, note, offer, someNodes } from "./basics.js";
import { LENGTHS } from "./incidents.js";

/** `target` is `{ node }`, `{ group }`, or empty for the site. `start` is now unless given. */
function plan(site, target, seconds, start) {
  const until = (start ?? Math.max(site.clock.now, site.server.now)) + seconds;
  const done = `Maintenance ends at ${moment(until)}.`;
  return send(site, "maintenance", { ...target, time: start, until }, done);
}

function endButton(site, { scope, target }) {
  const body = { ...(scope === "site" ? {} : { [scope]: target }), remove: true };
  return button("End maintenance", () => send(site, "maintenance", body, "Maintenance has ended."));
}

/** What a node's page offers. */
export function nodeMaintenance(site, node) {
  const planned = site.maintenance.find("node", node);
  if (planned) return endButton(site, planned);
  const start = ([label, seconds]) => [label, () => plan(site, { node }, seconds)];
  return menu("Maintenance", Object.fromEntries(Object.entries(LENGTHS).map(start)));
}

/** The windows in force and to come, a form for another, and the nodes that are muted. */
export function maintenanceCard(site) {
  const [target, length, windows] = [h("select"), h("select"), h("div.stack")];
  const from = field("From (now, if empty)", { type: "datetime-local" });
  offer(
    length,
    Object.entries(LENGTHS).map(([label, seconds]) => [seconds, label]),
  );
  const submit = () => {
    const start = Date.parse(from.control.value) / 1000 || undefined;
    plan(site, target.value ? { group: target.value } : {}, Number(length.value), start);
  };
  const form = h(
    "div.row.form",
    h("label.field", h("span.label", "Raise no alerts for"), target),
    from,
    h("label.field", h("span.label", "Length"), length),
    button("Plan maintenance", submit),
  );

  function line(planned) {
    const { scope, target, time, until } = planned;
    const what = scope === "node" ? nodeLink(site, target) : (target ?? "The whole site");
    const when = `: ${moment(time)} to ${moment(until)}`;
    const key = site.maintenance.keyOf(planned);
    return h("div.row", { "data-key": key }, h("span", what, when), endButton(site, planned));
  }

  function mutedNote(title, wanted) {
    const nodes = [...site.muted.values()].filter(wanted).map(({ node }) => node);
    return nodes.length > 0 && note(`${title}: `, someNodes(site, nodes, nodes.length));
  }

  return {
    element: card({ title: "Maintenance", from: "alerts" }, h("div.stack", form, windows)),
    draw() {
      offer(target, [["", "The whole site"], ...site.groups.map((group) => [group, group])]);
      patch(
        windows,
        site.maintenance.all().map(line),
        mutedNote("Muted", ({ retired }) => !retired),
        mutedNote("Retired", ({ retired }) => retired),
      );
    },
  };
}
