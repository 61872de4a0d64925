// Where there is nothing to show: a site with no data yet, or an address that names no view.

import { absolute, get } from "../base/api.js";
import { h, patch } from "../base/dom.js";
import { address } from "../base/routes.js";
import { rejectedList } from "../lists/rejected.js";
import { card, note } from "../parts/basics.js";

const PACKET = JSON.stringify({ src: "node-1", dst: "gateway", seq: 1, rssi: -71 });

export function emptyView(site) {
  const [rejected, others, sending] = [rejectedList(site), h("div"), h("div.stack")];
  const ways = h(
    "div.stack",
    h("h1", "Waiting for the first packet"),
    note("A packet says that one node heard another. This page fills in as soon as one arrives."),
    others,
    sending,
    way("Or read a network that you already run", "motewatch run --source chirpstack=mqtt://HOST"),
    way("Or try a simulated one", "motewatch demo"),
  );
  const link = (name, at) => [at > 0 && ", ", h("a", { href: address(name) }, name)];
  return {
    element: h("div.page.narrow", card({}, ways), rejected.element),
    draw() {
      const names = site.server.sites.filter((name) => name !== site.name);
      patch(others, names.length > 0 && h("p", "Other sites do have data: ", names.map(link)));
      rejected.draw();
    },
    async refresh() {
      const access = await get("api/broker");
      const secret = access.needs_token || access.needs_password;
      patch(
        sending,
        way("Send one over HTTP", posting(site, access)),
        way("Or over MQTT", publishing(site, access)),
        secret && note("Run these in a shell with the variables that motewatch was started with."),
      );
      await rejected.refresh();
    },
  };
}

function way(title, command) {
  return [h("h3", title), h("pre", { tabindex: 0 }, command)];
}

function posting(site, { needs_token: needsToken }) {
  const token = needsToken ? '-H "Authorization: Bearer $MOTEWATCH_TOKEN" \\\n  ' : "";
  return `curl ${quoted(absolute(site.path("packets")))} \\\n  ${token}-d '${PACKET}'`;
}

/** The name by which the gateway knows another broker may mean nothing where the user is. */
function publishing(site, { prefix, embedded_port: port, needs_password: needsPassword }) {
  const topic = quoted(`${prefix}/${encodeURIComponent(site.name)}/packets`);
  const login = needsPassword ? '-u motewatch -P "$MOTEWATCH_BROKER_PASSWORD" \\\n  ' : "";
  const broker = port ? `-p ${port}` : "-h BROKER";
  return `mosquitto_pub ${broker} -t ${topic} \\\n  ${login}-m '${PACKET}'`;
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
