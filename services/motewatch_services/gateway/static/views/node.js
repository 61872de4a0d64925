// One device or gateway: its condition and incidents, its traffic, its readings and its links.

import { h, patch } from "../base/dom.js";
import {
  change,
  count,
  delivered,
  dotted,
  duration,
  fixed,
  metres,
  percent,
} from "../base/format.js";
import { address } from "../base/routes.js";
import { readings } from "../charts/readings.js";
import { trafficCharts } from "../charts/traffic.js";
import { dependantList } from "../lists/gateways.js";
import { incidentHistory } from "../lists/incidents.js";
import { linkList } from "../lists/links.js";
import { dependantsOf, isSilent } from "../live/nodes.js";
import { spanName, spanSeconds } from "../live/scope.js";
import { send } from "../parts/actions.js";
import { button, card, field, figure, nodeLink, nodeName, note } from "../parts/basics.js";
import { incidentList, openIncidents } from "../parts/incidents.js";
import { nodeMaintenance } from "../parts/maintenance.js";
import {
  batteryDetail,
  batteryLevel,
  conditionBadges,
  deliveryText,
  place,
  route,
} from "../parts/nodes.js";

export function nodeView(site, id) {
  const [head, actions, figures] = [h("div.heading"), h("div.row"), h("section.card.figures")];
  const open = incidentList(site);
  const attention = card({ title: "Needs attention", from: "alerts" }, open.element);
  const [traffic, sensor] = [trafficCharts(site, id), readings(site, id)];
  const dependants = dependantList(site, id);
  const links = linkList(site, { title: "Its links", size: 10, node: id });
  const pastOnes = { title: "Past incidents", size: 5, subject: id, prefix: "incidents-" };
  const past = incidentHistory(site, pastOnes);
  const parts = [traffic, sensor, dependants, links, past];
  const cards = parts.map(({ element }) => element);
  const body = h("div.page", figures, attention, cards, namingForm(site, id));

  function draw() {
    const node = site.known.get(id);
    body.hidden = !node;
    patch(head, heading(site, id, node));
    patch(actions, (node || site.muted.has(id)) && buttons(site, id));
    if (!node) return;
    const involves = ({ subject, nodes }) => subject === id || nodes?.includes(id);
    const incidents = openIncidents(site).filter(involves);
    patch(figures, figuresOf(site, node));
    open.draw(incidents);
    for (const part of parts) part.draw();
    attention.hidden = !incidents.length;
    links.element.hidden = !node.senders && !node.sendsFrames;
    dependants.element.hidden = !(node.gateway && node.senders) && !dependantsOf(node).length;
    past.element.hidden = !past.total && !past.isSearched;
  }

  async function refresh() {
    const own = [traffic, sensor, past].map((part) => part.refresh());
    await Promise.all([site.totals.refresh(site), ...own]);
  }

  return {
    title: site.nameOf(id),
    scope: ["span"],
    element: h("div.page", h("header.title", head, actions), body),
    draw,
    refresh,
    close: () => [traffic, sensor].forEach((part) => part.close()),
  };
}

function heading(site, id, node) {
  const title = h("div.row", h("h1", nodeName(site, id)), node && conditionBadges(node));
  if (!node) return [title, note("This site has no such node.")];
  return [title, note(dotted(site.nameOf(id) !== id && id, node.group, node.profile))];
}

function buttons(site, node) {
  const { muted, retired } = site.muted.get(node) ?? {};
  const tell = (label, change, done) =>
    button(label, () =>
      send(site, "devices", { node, ...change }, `${site.nameOf(node)} ${done}.`),
    );
  const map = h("a.button", { href: address(site.name, { node }) }, "Show on the map");
  if (retired) {
    const done = muted ? "is in service, and still muted" : "is in service";
    return [map, tell("Return to service", { retired: false }, done)];
  }
  return [
    map,
    nodeMaintenance(site, node),
    muted
      ? tell("Unmute", { muted: false }, "raises alerts again")
      : tell("Mute alerts", { muted: true }, "raises no alerts"),
    tell("Retire", { retired: true }, "is retired"),
  ];
}

function namingForm(site, node) {
  const [name, group] = ["Name", "Group"].map((label) => field(label, { maxlength: 128 }));
  const save = () => {
    const change = { node, name: name.control.value || null, group: group.control.value || null };
    send(site, "devices", change, "Saved.");
  };
  const ontoggle = () => {
    name.control.value = site.nodes.get(node)?.name ?? "";
    group.control.value = site.nodes.get(node)?.group ?? "";
  };
  const form = h("div.row.form", name, group, button("Save", save));
  return h("details.card", { ontoggle }, h("summary", h("h2", "Name and group")), form);
}

function figuresOf(site, node) {
  const { position, battery, pace, sf } = node;
  const miss = site.simulated && site.truth.miss(position);
  const how = miss ? `${metres(miss)} off the truth` : position?.warning;
  const rhythm = dotted(pace && `every ${duration(pace)}`, sf && `SF${sf}`);
  return [
    node.sendsFrames && senderFigures(site, node),
    node.gateway && node.role && node.receiving && receiverFigures(site, node),
    battery && figure("Battery", batteryLevel(battery), batteryDetail(battery), "outliers"),
    position && figure("Position", h("small", place(position)), how, "positions"),
    figure("Last heard", h("small", site.clock.when(node.heard)), rhythm),
  ];
}

function senderFigures(site, node) {
  const { sending, sole_receiver: sole, delivery_forecast: forecast } = node;
  const counted = sending?.sent && `${count(sending.received)} of ${count(sending.sent)} frames`;
  const outlook = forecast != null && !isSilent(node) && `${percent(forecast)} forecast`;
  const uncounted = sending?.received > 0 && !sending.sent;
  const label = `${uncounted ? "Time heard" : "Delivery"}, ${spanName(spanSeconds(site))}`;
  const detail = uncounted ? "no frame counter" : dotted(counted, outlook);
  const receivers = sole ? ["depends on ", nodeLink(site, sole)] : "receivers";
  const etx = `${fixed(node.etx, 2)} expected transmissions`;
  return [
    figure(label, deliveryText(node), detail, "links"),
    figure("Heard by", count(node.receivers), receivers, "links"),
    node.route?.length > 1 && figure("Route", h("small", route(site, node)), etx, "links"),
  ];
}

function receiverFigures(site, node) {
  const { uptime, frames, senders, load_change: load, signal_change: signal } = node.receiving;
  const growth = load != null && `${change(100 * load, "%")} vs. before`;
  return [
    figure(`Uptime, ${spanName(spanSeconds(site))}`, delivered(uptime), null, "links"),
    figure("Frames heard", count(frames), growth, "links"),
    figure("Devices heard", count(senders), `${dependantsOf(node).length} depend on it`, "links"),
    signal != null && figure("Signal", change(signal, " dB"), "change in this span", "links"),
  ];
}
