// What surrounds every view: the pickers, the tabs, and word of anything that is not live.

import { h, patch, set } from "../base/dom.js";
import { dotted, duration, moment, phrase } from "../base/format.js";
import { address, currentRoute, option, setOptions } from "../base/routes.js";
import { SPANS, spanName, spanSeconds } from "../live/scope.js";
import { badge, offer } from "./basics.js";
import { isProblem } from "./incidents.js";

const TABS = {
  "": "Overview",
  nodes: "Devices",
  gateways: "Gateways",
  alerts: "Incidents",
  links: "Links",
  report: "Report",
  system: "System",
};
const IDS = ["brand", "sites", "tabs", "group", "span", "pulse", "notices"];
const [brand, sites, tabs, group, span, pulse, notices] = IDS.map((id) =>
  document.getElementById(id),
);

sites.onchange = () => location.assign(address(sites.value, currentRoute().view, { group: null }));
group.onchange = () => setOptions({ group: group.value, page: null });
span.onchange = () => setOptions({ span: span.value, from: null, to: null });

export function drawShell(site, route, view) {
  const { state, label = phrase(state), messages = [] } = condition(site);
  if (view.failure && site.server.reachable) {
    messages.push(`Part of this page could not be read: ${view.failure}. Trying again…`);
  }
  document.title = dotted(view.title, route.site, "motewatch");
  set(document.body, { "data-stale": site.stale.join(" ") });
  set(brand, { href: address(route.site) });
  drawPickers(site, route, view.scope ?? []);
  drawTabs(site, route);
  patch(pulse, badge(state, label));
  patch(
    notices,
    messages.map((message) => h("p", message)),
  );
}

function drawPickers(site, route, scope) {
  const named = (...names) => [...new Set(names)].filter(Boolean).map((name) => [name, name]);
  const [seconds, groups] = [spanSeconds(site), named(...site.groups, option("group"))];
  const spans = [...new Set([...SPANS.keys(), seconds])];
  offer(sites, named(...site.server.sites, route.site), route.site);
  offer(group, [["", "All groups"], ...groups], option("group") ?? "");
  offer(
    span,
    spans.map((each) => [each, phrase(spanName(each))]),
    seconds,
  );
  sites.hidden = !sites.length;
  group.hidden = !scope.includes("group") || !groups.length;
  span.hidden = !scope.includes("span");
}

/** Until there is a site, the tabs name none, so the page opens the first one that appears. */
function drawTabs(site, route) {
  const problems = site.incidents.all().filter(isProblem).length;
  const onGateway = route.view === "nodes" && site.known.get(route.ids[0])?.gateway;
  const current = onGateway ? "gateways" : route.view;
  const tab = ([view, label]) =>
    h(
      "a",
      { href: address(route.site, view), "aria-current": view === current && "page" },
      label,
      view === "alerts" && problems > 0 && h("span.count", problems),
    );
  patch(tabs, Object.entries(TABS).map(tab));
}

function condition(site) {
  const { server } = site;
  if (!server.reachable) {
    const message = "The connection to motewatch is lost, so these figures are old. Reconnecting…";
    return { state: "offline", messages: [message] };
  }
  if (server.problems.length) return { state: "degraded", messages: server.problems.map(explain) };
  if (server.starting.length) {
    const why = "After an install or upgrade this takes a minute or two. No data is lost.";
    return { state: "starting", messages: [`Starting ${server.starting.join(", ")}. ${why}`] };
  }
  return site.connected && site.loaded ? traffic(site.clock) : { state: "connecting" };
}

/** `/health` says either `links is offline` or `bridge: what troubles it`, or a sentence. */
function explain(problem) {
  const [, service, trouble] = problem.match(/^([\w-]+)(?: is offline$|: (.*))/s) ?? [];
  if (trouble) return `The ${service} service is in trouble: ${trouble}`;
  if (service) return `The ${service} service is offline, so its figures are not current.`;
  return `${phrase(problem)}, so these figures are not current.`;
}

function traffic(clock) {
  const { state, newest, pace } = clock;
  const usual = pace ? ` Its nodes usually send every ${duration(pace)}.` : "";
  const said = {
    empty: { label: "No data" },
    waiting: { label: `Last data ${clock.when(newest)}` },
    replaying: { label: `Replaying ${moment(newest)}` },
    recorded: { label: `Ended ${moment(newest)}` },
    quiet: { messages: [`This site has sent nothing since ${moment(newest)}.${usual}`] },
  };
  return { state, ...said[state] };
}
