// Where there is nothing to show: a site with no data yet, or an address that names no view.

import { absolute, get } from "../api.js";
import { h, patch } from "../dom.js";
import { card, note } from "../parts/basics.js";
import { rejected } from "../parts/rejected.js";
import { address } from "../routes.js";

const PACKET = JSON.stringify({ src: "node-1", dst: "gateway", seq: 1, rssi: -71 });

export function emptyView(site) {
  const refusals = rejected(site);
  const url = absolute(site.path("packets"));
  const way = (title, command) => [h("h3", title), h("pre", { tabindex: 0 }, command)];
  const overMqtt = h("div.stack");
  const ways = h(
    "div.stack",
    h("h1", "Waiting for the first packet"),
    note("A packet says that one node heard another. This page fills in as soon as one arrives."),
    way("Send one over HTTP", `curl ${quoted(url)} \\\n  -d '${PACKET}'`),
    overMqtt,
    way("Or read a network that you already run", "motewatch run --source chirpstack=mqtt://HOST"),
    way("Or try a simulated one", "motewatch demo"),
  );
  const element = h("div.page.narrow", card({}, ways), refusals.element);
  return {
    element,
    async refresh() {
      patch(overMqtt, way("Or over MQTT", publishing(site, await get("api/broker"))));
      await refusals.refresh();
    },
  };
}

/** The name by which the gateway knows another broker may mean nothing where the user is. */
function publishing(site, { prefix, embedded_port: port }) {
  const topic = quoted(`${prefix}/${encodeURIComponent(site.name)}/packets`);
  return `mosquitto_pub ${port ? `-p ${port}` : "-h BROKER"} -t ${topic} \\\n  -m '${PACKET}'`;
}

export function loadingView() {
  return { element: h("div.page.narrow", note("Loading…")) };
}

export function missingView(site) {
  const back = note(h("a", { href: address(site.name) }, "Go to the overview"));
  const body = h("div.stack", h("h1", "There is no such page"), back);
  return { title: "Not found", element: h("div.page.narrow", card({}, body)) };
}

/** For a shell. Percent-encoding leaves only the quote itself to escape. */
function quoted(text) {
  return `'${text.replaceAll("'", "%27")}'`;
}
