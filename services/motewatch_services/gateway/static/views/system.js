// motewatch's own health: its services, what it rejected, and when it was not listening.

import { get, post, sitePath, tolerate } from "../base/api.js";
import { h, patch } from "../base/dom.js";
import { count, duration, fixed, moment, phrase } from "../base/format.js";
import { address } from "../base/routes.js";
import { numberColumn, textColumn, timeColumn } from "../lists/columns.js";
import { List, table } from "../lists/list.js";
import { rejectedList } from "../lists/rejected.js";
import { remote } from "../lists/sources.js";
import { badge, button, card, note } from "../parts/basics.js";

const state = ({ state, trouble }) =>
  state === "online" && trouble
    ? [badge("degraded", "In trouble"), h("div.detail", trouble)]
    : badge(state);
const SERVICES = [
  { title: "Service", cell: ({ service }) => service },
  { title: "State", cell: state, prose: true },
  { title: "Rows", cell: ({ rows }) => count(rows), numeric: true, minor: true },
  { title: "Rejected", cell: ({ rejected }) => count(rejected), numeric: true },
  { title: "Lag", cell: ({ lag }) => fixed(lag, 1, "s"), numeric: true },
];
const BLIND = [
  timeColumn("From", "time", ({ time }) => time, moment, { numeric: false }),
  numberColumn("For", null, ({ time, until }) => until - time, duration, { unit: "s" }),
  textColumn("Reason", "reason", ({ reason }) => phrase(reason), { prose: true }),
];
/** How many other sites are asked whether the rejected messages are theirs. */
const MOST_ASKED = 10;

export function systemView(site) {
  const services = h("div.scroller");
  const scope = note("Counts are for all sites together, since each service started.");
  const leave = () => post("sign-out").then(() => location.reload(), tolerate);
  const signOut = button("Sign out", leave, { hidden: true });
  get("api/broker").then((access) => (signOut.hidden = !access.needs_token), tolerate);
  const aside = [h("a", { href: "docs" }, "REST API"), signOut];
  const blind = new List({
    title: "Not listening",
    noun: "outages",
    size: 8,
    prefix: "outages-",
    keyOf: ({ id }) => id,
    intro: () => note("Frames sent while motewatch is away count as neither received nor lost."),
    nothing: () => "That has not happened.",
    columns: () => BLIND,
    source: remote(site.path("blind")),
  });
  let elsewhere = [];
  const pointer = (name) => [" ", h("a", { href: address(name, "system") }, `See ${name}.`)];
  const rejected = rejectedList(site, () => [
    "Nothing sent to this site was rejected.",
    elsewhere.map(pointer),
  ]);

  function draw() {
    const { reachable, brokerConnected, services: all } = site.server;
    const broker = { service: "broker", state: brokerConnected ? "online" : "offline" };
    const unknown = note("Unknown while motewatch does not answer.");
    patch(services, reachable ? table(SERVICES, [broker, ...Object.values(all)]) : unknown);
    blind.draw();
    rejected.draw();
  }

  async function refresh() {
    await Promise.all([blind.refresh(), rejected.refresh()]);
    const counted = Object.values(site.server.services).some((service) => service.rejected);
    if (counted && !rejected.total) elsewhere = await sitesWithRejections(site.server);
  }

  const top = h("div.split", card({ title: "Services", aside }, services, scope), blind.element);
  return { title: "System", element: h("div.page", top, rejected.element), draw, refresh };
}

async function sitesWithRejections({ sites }) {
  const ask = (name) => get(sitePath(name, "rejected"), { limit: 0 });
  const answers = await Promise.all(sites.slice(0, MOST_ASKED).map(ask));
  return sites.filter((_, at) => answers[at]?.total);
}
