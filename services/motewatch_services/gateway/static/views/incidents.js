// Every incident, newest first, and the maintenance windows that keep them quiet.

import { h } from "../base/dom.js";
import { incidentHistory } from "../lists/incidents.js";
import { maintenanceCard } from "../parts/maintenance.js";

export function incidentsView(site) {
  const list = incidentHistory(site, { title: "Incidents", size: 20, prefix: "" });
  const maintenance = maintenanceCard(site);
  return {
    title: "Incidents",
    scope: ["group"],
    element: h("div.page", list.element, maintenance.element),
    draw: () => [list, maintenance].forEach((part) => part.draw()),
    refresh: () => list.refresh(),
  };
}
