// The site at a glance: is anything wrong, who is affected, since when, and what is to be done.

import { get } from "../base/api.js";
import { h, patch } from "../base/dom.js";
import { address, option } from "../base/routes.js";
import { deviceList } from "../lists/devices.js";
import { fusedList } from "../lists/fused.js";
import { gatewayList } from "../lists/gateways.js";
import { NetworkMap } from "../map/map.js";
import { inspector } from "../map/panels/inspector.js";
import { playground } from "../map/panels/playground.js";
import { setup } from "../map/panels/setup.js";
import { card } from "../parts/basics.js";
import { incidentList, openIncidents } from "../parts/incidents.js";
import { summary } from "../parts/summary.js";

const RECENT_INCIDENTS = 5;
const ROWS = 10;

export function overview(site) {
  const figures = h("section.card.figures.summary");
  const [open, ended] = [incidentList(site, "Nothing needs attention."), incidentList(site)];
  const past = h("div", h("h2.later", "Recently ended"), ended.element);
  const aside = h("a", "All incidents");
  const scroller = h("div.scroller", open.element, past);
  const attention = card({ title: "Needs attention", aside, from: "alerts" }, scroller);
  const map = new NetworkMap(site);
  const [controls, selected, geometry] = [playground, inspector, setup].map((of) => of(site, map));
  const [devices, gateways] = [deviceList(site, ROWS), gatewayList(site, ROWS, "gateways-")];
  const fused = fusedList(site);
  let recent = [];

  attention.classList.add("attention");
  map.element.append(controls.element);
  const workbench = h("div.workbench", attention, map.element, selected.element);

  function draw() {
    patch(figures, summary(site));
    aside.href = address(site.name, "alerts");
    open.draw(openIncidents(site));
    ended.draw(recent);
    for (const part of [map, controls, selected, geometry, devices, gateways, fused]) part.draw();
    past.hidden = !recent.length;
    gateways.element.hidden = !site.gateways.length;
    fused.element.hidden = !fused.total && !fused.isSearched;
  }

  async function refresh() {
    const latest = { state: "closed", sort: "-until", limit: RECENT_INCIDENTS };
    const [closed] = await Promise.all([
      get(site.path("incidents"), { ...latest, group: option("group") }),
      site.totals.refresh(site),
    ]);
    recent = closed.items;
  }

  const lists = [devices, gateways, fused].map(({ element }) => element);
  const element = h("div.page", figures, workbench, geometry.element, lists);
  return { element, scope: ["span", "group"], draw, refresh, close: () => map.close() };
}
