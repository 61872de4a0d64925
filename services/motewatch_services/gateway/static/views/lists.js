// The views that are one list each: devices, gateways and links.

import { h } from "../base/dom.js";
import { deviceList } from "../lists/devices.js";
import { gatewayList } from "../lists/gateways.js";
import { linkList } from "../lists/links.js";

const PAGE = 50;

export function devicesView(site) {
  return { title: "Devices", ...withTotals(site, deviceList(site, PAGE)) };
}

export function gatewaysView(site) {
  return { title: "Gateways", ...withTotals(site, gatewayList(site, PAGE, "")) };
}

export function linksView(site) {
  const list = linkList(site, { title: "Links, worst first", size: PAGE });
  return { title: "Links", scope: ["group"], ...page(list) };
}

function withTotals(site, list) {
  return { ...page(list), scope: ["span", "group"], refresh: () => site.totals.refresh(site) };
}

function page(list) {
  return { element: h("div.page", list.element), draw: () => list.draw() };
}
