// Shows the view that the address names, and keeps it current.
//
// A view is `{ title, element, scope?, draw?, refresh?, close? }`. `draw` renders what the page
// already knows, and `refresh` asks the gateway for whatever else the view shows. `scope` lists
// which of the pickers `span` and `group` apply to it.

import { tolerate } from "./base/api.js";
import { address, currentRoute } from "./base/routes.js";
import { offerThemes } from "./base/theme.js";
import { Server } from "./live/server.js";
import { Site } from "./live/site.js";
import { drawShell } from "./parts/shell.js";
import { emptyView, loadingView, missingView } from "./views/empty.js";
import { incidentsView } from "./views/incidents.js";
import { linkView } from "./views/link.js";
import { devicesView, gatewaysView, linksView } from "./views/lists.js";
import { nodeView } from "./views/node.js";
import { overview } from "./views/overview.js";
import { reportView } from "./views/report.js";
import { systemView } from "./views/system.js";

const DRAW_MS = 500;
const LARGE_DRAW_MS = 2000;
const REFRESH_MS = 2000;
/** A view that is costly to read, such as a gateway's month, is read less often. */
const [PAUSE_PER_WORK, LONGEST_PAUSE_MS] = [4, 10_000];
/** By name and number of ids. */
const VIEWS = new Map([
  ["/0", overview],
  ["nodes/0", devicesView],
  ["nodes/1", nodeView],
  ["gateways/0", gatewaysView],
  ["alerts/0", incidentsView],
  ["links/0", linksView],
  ["links/2", linkView],
  ["report/0", reportView],
  ["system/0", systemView],
]);

const main = document.getElementById("view");
const server = new Server();
let site, view, shown;

function draw() {
  const route = currentRoute();
  if (!route.site && server.firstSite) {
    return location.replace(address(server.firstSite, ...(route.view ? [route.view] : [])));
  }
  if (site?.name !== (route.site || "default")) {
    site?.disconnect();
    site = new Site(route.site || "default", server);
    shown = null;
    site.refresh().then(draw, tolerate);
  }
  site.digest();
  const wanted = viewFor(route);
  if (wanted !== shown) open(wanted, route.ids);
  drawShell(site, route, view);
  view.draw?.();
}

function viewFor({ view, ids }) {
  const named = VIEWS.get(`${view}/${ids.length}`) ?? missingView;
  if (!site.loaded) return loadingView;
  if (!site.empty || named === systemView) return named;
  return server.starting.length ? loadingView : emptyView;
}

function open(create, ids) {
  view?.close?.();
  [shown, view] = [create, create(site, ...ids)];
  main.replaceChildren(view.element);
  refreshView().then(draw);
}

/** A view whose figures cannot be read says so, in a notice. */
async function refreshView() {
  const [refreshed, began] = [view, performance.now()];
  refreshed.due = Infinity;
  try {
    await refreshed.refresh?.();
    refreshed.failure = null;
  } catch (error) {
    tolerate(error);
    refreshed.failure = error.message;
  } finally {
    const pause = PAUSE_PER_WORK * (performance.now() - began);
    refreshed.due = performance.now() + Math.min(pause, LONGEST_PAUSE_MS);
  }
}

async function refresh() {
  await server.refresh();
  await site.refresh();
  if (performance.now() >= view.due) await refreshView();
}

/** A round starts only when the last has ended. */
async function repeat(work, pause) {
  try {
    // A browser opens only six connections to a host, and hidden tabs' streams would use them up.
    if (document.hidden) site?.disconnect();
    else await work();
  } catch (error) {
    tolerate(error);
  } finally {
    setTimeout(repeat, pause(), work, pause);
  }
}

addEventListener("hashchange", () => {
  shown = null;
  draw();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});

addEventListener("optionchange", () => {
  draw();
  refreshView().then(draw);
});

await server.refresh().catch(tolerate);
offerThemes(document.getElementById("theme"), draw);
repeat(draw, () => (site?.large ? LARGE_DRAW_MS : DRAW_MS));
setTimeout(repeat, REFRESH_MS, refresh, () => REFRESH_MS);
