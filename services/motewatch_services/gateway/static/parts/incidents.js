// An incident as the operator asks about it: what is wrong, who is affected, since when, and what
// to do. Its controls are here too.

import { h, patch } from "../base/dom.js";
import { count, duration, moment, phrase } from "../base/format.js";
import { address } from "../base/routes.js";
import { steadily } from "../base/steady.js";
import { inGroup } from "../live/scope.js";
import { send } from "./actions.js";
import { button, menu, note, someNodes } from "./basics.js";

/** The subject of an incident that concerns the whole site. */
const NETWORK = "network";
const SEVERITIES = ["critical", "warning", "info"];
export const LENGTHS = { "1 hour": 3600, "4 hours": 14_400, "1 day": 86_400, "1 week": 604_800 };
const NAMED_NODES = 6;
const MOST_LISTED = 30;

/** Whether it is meant to get somebody's attention now. */
export const isProblem = ({ severity, silenced }) => severity !== "info" && !silenced;

/** The open incidents that touch the chosen group, the most pressing first. */
export function openIncidents(site) {
  const touches = (incident) =>
    ["network_silent", "worker_offline"].includes(incident.rule) ||
    [incident, ...(incident.nodes ?? []).map((id) => site.known.get(id))].some(inGroup);
  const urgency = ({ silenced, acknowledged, severity }) =>
    silenced ? 2 * SEVERITIES.length : 2 * SEVERITIES.indexOf(severity) + acknowledged;
  const rank = ({ subject }) => site.known.get(subject)?.rank ?? 0;
  const order = (a, b) =>
    urgency(a) - urgency(b) || b.affected - a.affected || rank(a) - rank(b) || b.since - a.since;
  return site.incidents.all().filter(touches).sort(order);
}

export function lasted(site, incident) {
  return incident.duration ?? site.clock.age(incident.since);
}

/** Its sentence, as a link to the page of what it is about. */
export function headline(site, { rule, subject, message }) {
  const page =
    rule === "worker_offline" ? ["system"] : subject === NETWORK ? [] : ["nodes", subject];
  return h("a", { href: address(site.name, ...page) }, message);
}

export function whoIsAffected(site, { nodes, affected, subject }) {
  const others = (nodes ?? []).filter((node) => node !== subject);
  const rest = site.known.has(subject) ? address(site.name, "nodes", subject) : null;
  const total = Math.max(affected, others.length);
  return others.length > 0 && ["Affects ", someNodes(site, others, NAMED_NODES, { total, rest })];
}

/** Such as `Snoozed until 14:00`, or nothing while nobody has dealt with it. */
export function handling({ silenced, snoozed_until: until, acknowledged }) {
  if (silenced === "snoozed") return `Snoozed until ${moment(until)}`;
  if (silenced) return silenced === "maintenance" ? "In maintenance" : phrase(silenced);
  return acknowledged ? "Acknowledged" : "";
}

export function controls(site, incident) {
  const tell = (fields, done) => () =>
    send(site, "acknowledgements", { incident: incident.id, ...fields }, done);
  const tag = handling(incident) && h("span.tag", handling(incident));
  if (incident.state !== "open") return tag;
  const snooze = ([label, seconds]) => [label, tell({ snooze: seconds }, `Snoozed for ${label}.`)];
  const undoable = incident.acknowledged || incident.silenced === "snoozed";
  return h(
    "div.row.controls",
    undoable
      ? button("Undo", tell({ undo: true }, "It is no longer acknowledged or snoozed."))
      : button("Acknowledge", tell({}, "Acknowledged.")),
    !incident.silenced && menu("Snooze", Object.fromEntries(Object.entries(LENGTHS).map(snooze))),
    tag,
  );
}

/** A list that is redrawn with `draw(incidents)`, and says `nothing` when there are none. */
export function incidentList(site, nothing) {
  const element = h("div.incidents");
  const steady = steadily(element, ({ id }) => id);
  function draw(incidents) {
    const more = incidents.length - MOST_LISTED;
    const all = h("a", { href: address(site.name, "alerts") }, `${count(more)} more`);
    const items = steady(incidents.slice(0, MOST_LISTED)).map((each) => item(site, each));
    patch(element, items.length ? h("ul.items", items) : note(nothing), more > 0 && note(all));
  }
  return { element, draw };
}

function item(site, incident) {
  const { id, severity, since, advice, silenced, state } = incident;
  const [open, length] = [state === "open", duration(lasted(site, incident))];
  const when = open ? `Since ${moment(since)} (${length})` : `${moment(since)}, for ${length}`;
  const affected = open && whoIsAffected(site, incident);
  return h(
    "li.incident",
    { "data-key": id, "data-state": open && !silenced ? severity : "silent" },
    h("h3", headline(site, incident)),
    h("p.detail", `${phrase(severity)} · ${when}`),
    affected && h("p.affected", affected),
    open && advice && h("p.advice", advice),
    open && controls(site, incident),
  );
}
