// The list of incidents, open and past.

import { h } from "../base/dom.js";
import { duration, moment, phrase } from "../base/format.js";
import { option } from "../base/routes.js";
import { badge } from "../parts/basics.js";
import { controls, handling, headline, lasted, whoIsAffected } from "../parts/incidents.js";
import { MINOR, numberColumn, textColumn, timeColumn } from "./columns.js";
import { List } from "./list.js";
import { remote } from "./sources.js";

const STATES = { "": "All", open: "Open", closed: "Ended" };

/** The site's incidents, or with `subject` that node's past ones. */
export function incidentHistory(site, { title, size, subject, prefix }) {
  const parameters = (show) => {
    if (subject != null) return { subject, state: "closed" };
    const state = Object.hasOwn(STATES, show) ? show : null;
    return { state, group: option("group") };
  };
  return new List({
    title,
    noun: "incidents",
    from: "alerts",
    size,
    prefix,
    keyOf: ({ id }) => id,
    filters: subject == null && (() => STATES),
    nothing: () => "There has been no such incident.",
    columns: () => columns(site),
    source: remote(site.path("incidents"), parameters),
  });
}

function columns(site) {
  const isOpen = ({ state }) => state === "open";
  const what = (incident) => [
    h("div", headline(site, incident)),
    h("div.detail.phone", `${phrase(incident.severity)} · ${moment(incident.since)}`),
    h("div.detail", whoIsAffected(site, incident)),
    isOpen(incident) && h("div.advice", incident.advice),
    controls(site, incident),
  ];
  const about = (incident) => ({
    Incident: incident.message,
    Subject: incident.name ?? incident.subject,
    "Subject id": incident.subject,
    Group: incident.group,
    Cause: phrase(incident.cause),
    Affected: incident.affected,
    "Affected nodes": (incident.nodes ?? []).map((node) => site.nameOf(node)).join("; "),
    Advice: incident.advice,
    Handling: handling(incident),
  });
  const severity = (incident) =>
    badge(isOpen(incident) ? incident.severity : "silent", phrase(incident.severity));
  const minutes = (incident) => lasted(site, incident) / 60;
  const length = (incident) =>
    isOpen(incident)
      ? h("strong", `${duration(lasted(site, incident))} so far`)
      : duration(incident.duration);
  return [
    { title: "Incident", cell: what, csv: about, prose: true },
    textColumn("Kind", "rule", ({ rule }) => phrase(rule), MINOR),
    textColumn("Severity", "severity", (i) => phrase(i.severity), { ...MINOR, cell: severity }),
    timeColumn("Began", "since", ({ since }) => since, moment, MINOR),
    timeColumn("Ended", "until", ({ until }) => until, moment, MINOR),
    numberColumn("Lasted", "duration", minutes, null, { unit: "min", cell: length }),
  ];
}
