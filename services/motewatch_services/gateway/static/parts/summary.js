// The answer to "is anything wrong?", and the site in a few figures.

import { h } from "../base/dom.js";
import {
  count,
  delivered,
  dotted,
  duration,
  fixed,
  metres,
  moment,
  percent,
  plural,
} from "../base/format.js";
import { address } from "../base/routes.js";
import { sum } from "../base/statistics.js";
import { byBatteryLife } from "../lists/devices.js";
import { isSilent, needsAttention } from "../live/nodes.js";
import { spanName, spanSeconds } from "../live/scope.js";
import { figure } from "./basics.js";
import { isProblem, openIncidents } from "./incidents.js";
import { batteryOutlook, missesTarget } from "./nodes.js";

export function summary(site) {
  const inService = (nodes) => nodes.filter(({ retired, left }) => !retired && !left);
  const [devices, gateways] = [inService(site.devices), inService(site.gateways)];
  const linked = (label, value, detail, from, ...levels) =>
    figure(label, h("a", { href: address(site.name, ...levels) }, value), detail, from);
  const withBattery = devices.filter(({ battery }) => battery);
  return [
    verdict(site, [...devices, ...gateways]),
    linked("Devices", count(devices.length), health(devices), "links", "nodes"),
    gateways.length > 0 &&
      linked("Gateways", count(gateways.length), health(gateways), "links", "gateways"),
    site.links.all().some(({ lost }) => lost != null) &&
      linked(`Delivery, ${spanName(spanSeconds(site))}`, ...delivery(site), "links", "report"),
    withBattery.length > 0 &&
      linked("Batteries", ...batteries(withBattery), "outliers", "nodes", { show: "batteries" }),
    site.simulated && accuracy(site),
  ];
}

function verdict(site, nodes) {
  const asOf = `As of ${moment(site.clock.state === "live" ? site.clock.now : site.clock.newest)}`;
  const say = (state, headline, detail) =>
    h("div.verdict", { "data-state": state }, h("h1", headline), h("span.detail", detail));
  const problems = openIncidents(site).filter(isProblem);
  if (problems.length) {
    const touched = problems.flatMap(({ subject, nodes }) => [subject, ...(nodes ?? [])]);
    const named = new Set(touched.filter((id) => site.known.has(id))).size;
    const affected = Math.max(named, ...problems.map((problem) => problem.affected));
    const state = problems.some(({ severity }) => severity === "critical") ? "critical" : "warning";
    const who = affected > 0 && `${plural(affected, "node")} affected`;
    return say(state, plural(problems.length, "problem"), dotted(who, asOf));
  }
  if (site.stale.length) return say("silent", "Not known", "Some figures are not current");
  const ailing = nodes.filter((node) => needsAttention(node) && !isDealtWith(node)).length;
  if (ailing) return say("unstable", "Worth a look", dotted(plural(ailing, "node"), asOf));
  if (2 * nodes.filter(({ state }) => state === "warming").length > nodes.length) {
    const pace = site.clock.pace ? `, which come every ${duration(site.clock.pace)}` : "";
    return say("warming", "Warming up", `Each node needs a few frames${pace}`);
  }
  return say("good", site.clock.isPast ? "All was well" : "All is well", asOf);
}

function isDealtWith({ muted, incidents }) {
  return Boolean(muted) || incidents.some(({ silenced }) => silenced);
}

/** Such as `2 silent · 3 in trouble`. */
function health(nodes) {
  const silent = nodes.filter(isSilent).length;
  const ailing = nodes.filter(needsAttention).length - silent;
  const parts = [silent && `${count(silent)} silent`, ailing && `${count(ailing)} in trouble`];
  return dotted(...parts) || "none in trouble";
}

function delivery(site) {
  const counted = site.devices.map(({ sending }) => sending).filter((each) => each?.sent);
  const total = (field) => sum(counted.map((each) => each[field]));
  const { target } = site.totals;
  const below = site.devices.filter((device) => missesTarget(site, device)).length;
  const detail = counted.length > 0 && `${below ? count(below) : "none"} below ${percent(target)}`;
  return [delivered(total("received") / total("sent")), detail];
}

function batteries(devices) {
  const low = devices.filter(({ battery }) => battery.state === "low");
  const working = devices.filter((device) => !isSilent(device));
  const [next] = working.sort((a, b) => byBatteryLife(a) - byBatteryLife(b));
  const outlook = next && batteryOutlook(next.battery);
  return [`${count(low.length)} low`, outlook ? `next: ${outlook}` : `of ${count(devices.length)}`];
}

/** Only the simulator knows the truth. */
function accuracy(site) {
  const errors = site.truth.errors(site);
  const prr = errors.prr != null && `PRR within ${fixed(errors.prr * 100, 1, "pts")}`;
  return figure("Position error", metres(errors.metres), prr || "median, vs. truth", "positions");
}
