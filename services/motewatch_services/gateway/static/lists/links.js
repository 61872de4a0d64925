// The list of links.

import { h } from "../base/dom.js";
import { count, fixed, percent, phrase } from "../base/format.js";
import { address } from "../base/routes.js";
import { inGroup } from "../live/scope.js";
import { badge, meter, nodeName, note } from "../parts/basics.js";
import { MINOR, nodeColumn, numberColumn, textColumn } from "./columns.js";
import { List } from "./list.js";
import { held } from "./sources.js";

export const NO_COUNTER =
  "PRR is counted from the gaps in a sender's frame counter. These packets carry none (seq), " +
  "or the site's counter setting is none, so there are signal figures and no PRR.";

export const uncounted = (link) => link.lost == null;

export function linkState(link) {
  return link.state ? badge(link.state) : badge("uncounted", "No counter");
}

/** The site's links, or with `node` only that node's. */
export function linkList(site, { title, size, node }) {
  const belongs = ({ src, dst }) =>
    node == null ? inGroup(site.known.get(src)) : src === node || dst === node;
  const rows = (show) => site.links.all().filter((link) => belongs(link) && (show || link.used));
  const intro = () => {
    const lacking = rows("all").filter(uncounted).length;
    return lacking > 0 && note(`Links with no counter: ${count(lacking)}. ${NO_COUNTER}`);
  };
  // Of the silent links, one that used to work is a greater loss than one that hardly ever did.
  const badness = ({ state, quality, received, lost }) =>
    state === "silent" ? -1 - received / (received + lost) : quality;
  const rank = (link) => badness(link) + (link.used && !site.known.get(link.src)?.retired ? 0 : 10);
  return new List({
    title,
    noun: "links",
    from: "links",
    size,
    intro,
    keyOf: (link) => site.links.keyOf(link),
    filters: () => ({ "": "In use", all: "Far ones too" }),
    columns: () => columns(site),
    source: held(rows, rank),
  });
}

function columns(site) {
  // A silent link's figures are those of its past.
  const current = (field) => (link) => (link.state === "silent" ? null : link[field]);
  const share = (title, key, value, more = MINOR) =>
    numberColumn(title, key, value, percent, { unit: "%", ...more });
  const signal = (title, key, unit) => {
    const format = (value) => fixed(value, 0, unit);
    return numberColumn(title, key, (link) => link[key], format, { ...MINOR, unit });
  };
  const stateText = ({ state }) => phrase(state) || "No counter";
  const prr = (link) =>
    link.state === "silent"
      ? h("span.detail", link.prr_counted ? `was ${percent(link.prr_counted)}` : "not heard")
      : meter(link.prr_counted, link.state);
  const byQuality = { cell: linkState, value: ({ quality }) => quality };
  return [
    endsColumn(site),
    textColumn("State", "quality", stateText, { ...MINOR, ...byQuality }),
    share("PRR", "prr", current("prr_counted"), { cell: prr, numeric: false }),
    textColumn("Cause", "cause", ({ cause }) => phrase(cause)),
    share("Estimated", "prr_estimated", current("prr_estimated")),
    site.truth.links.size > 0 && share("True", "true", (link) => site.truth.prr(link)),
    share("Forecast", "prr_forecast", (link) => link.prr_forecast),
    signal("RSSI", "rssi", "dBm"),
    signal("SNR", "snr", "dB"),
    numberColumn("Lost", "lost", ({ lost }) => lost, count, MINOR),
  ];
}

function endsColumn(site) {
  const [sender, receiver] = [
    nodeColumn(site, "Sender", "src"),
    nodeColumn(site, "Receiver", "dst"),
  ];
  const cell = ({ src, dst, used, last_hop: lastHop }) => [
    h("a", { href: address(site.name, "links", src, dst) }, [
      nodeName(site, src),
      h("span.arrow", " → "),
      nodeName(site, dst),
    ]),
    !used && [" ", h("span.tag", "Not in use")],
    lastHop && [" ", h("span.tag", "Last hop")],
  ];
  return {
    ...sender,
    title: "Link",
    cell,
    text: (link) => `${sender.text(link)} ${receiver.text(link)}`,
    csv: (link) => ({ ...sender.csv(link), ...receiver.csv(link), "In use": link.used }),
  };
}
