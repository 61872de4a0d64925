// Links in words, and as a table.

import { h, patch } from "../dom.js";
import { count, fixed, percent, phrase } from "../format.js";
import { address, option } from "../routes.js";
import { badge, card, choices, meter, nodeName, note } from "./basics.js";
import { browser } from "./grid.js";

export const NO_COUNTER =
  "PRR is counted from the gaps in a sender's frame counter. These packets carry none (seq), " +
  "or the site's counter setting is none, so there are signal figures and no PRR.";

export const CAUSES = {
  weak_signal: "The signal is too weak. Shorten the link, raise the power or add a relay.",
  interference:
    "The signal is strong enough, yet frames are lost. Look for another transmitter near the " +
    "receiver, or change the channel.",
  sender_down: "No receiver hears the sender any more. Check its power.",
  receiver_down: "The receiver hears nobody any more. Check its power and its backhaul.",
  unknown: "Frames are lost, and the signal does not say why.",
};

const STATES = { "": "All", silent: "Silent", poor: "Poor", unstable: "Unstable", good: "Good" };

export const uncounted = (link) => link.lost == null;

/** A silent link's or node's figures are those of its past. */
export const current = (subject, field) => (subject.state === "silent" ? null : subject[field]);

export function linkState(link) {
  return link.state ? badge(link.state) : badge("uncounted", "No counter");
}

function linkTitle(site, { src, dst }) {
  return [nodeName(site, src), h("span.arrow", " → "), nodeName(site, dst)];
}

export function linkTable(site, { title, size, only = () => true }) {
  const why = h("div");
  const inState = (state) => (key) => {
    const link = site.links.get(key);
    return only(link) && (!state || link.state === state);
  };
  const states = choices(
    "State",
    STATES,
    () => option("state") ?? "",
    (state) => table.choose("state", state),
  );
  const table = browser({
    noun: "links",
    size,
    columns: () => columns(site),
    ids: () => [...site.links.keys()].filter(inState(option("state"))),
    row: (key) => site.links.get(key),
    // Of the silent links, one that used to work is a greater loss than one that hardly ever did.
    rank: ({ quality, received, lost }) =>
      quality < 0 ? -1 - received / (received + lost) : quality,
    text: ({ src, dst, state, cause }) =>
      `${src} ${dst} ${site.nameOf(src) ?? ""} ${site.nameOf(dst) ?? ""} ${state} ${phrase(cause)}`,
  });
  const aside = h("div.row", states.element, table.search);
  return {
    element: card({ title, aside, from: "links" }, why, table.element),
    draw() {
      const lacking = site.links.all().filter((link) => uncounted(link) && only(link)).length;
      patch(why, lacking > 0 && note(`Links with no counter: ${count(lacking)}. ${NO_COUNTER}`));
      table.draw();
    },
  };
}

function columns(site) {
  const page = (link) => address(site.name, "links", link.src, link.dst);
  const share = (title, key, value = (link) => current(link, key)) => {
    return { title, key, value, cell: (link) => percent(value(link)), numeric: true, minor: true };
  };
  const signal = (title, key, unit) => {
    return { title, key, cell: (link) => fixed(link[key], 0, unit), numeric: true, minor: true };
  };
  const counted = (link) => current(link, "prr_counted");
  const prr = (link) =>
    link.state === "silent"
      ? h("span.detail", link.prr_counted ? `was ${percent(link.prr_counted)}` : "not heard")
      : meter(link.prr_counted, link.state);
  return [
    {
      title: "Link",
      key: "src",
      cell: (link) => h("a", { href: page(link) }, linkTitle(site, link)),
    },
    { title: "State", key: "quality", cell: linkState, minor: true },
    { title: "PRR", key: "prr", value: counted, cell: prr },
    { title: "Cause", key: "cause", cell: (link) => phrase(link.cause) },
    share("Estimated", "prr_estimated"),
    site.simulated && share("True", "true", (link) => site.truth.prr(link)),
    share("Forecast", "prr_forecast", (link) => link.prr_forecast),
    signal("RSSI", "rssi", "dBm"),
    signal("SNR", "snr", "dB"),
    { title: "Lost", key: "lost", cell: (link) => count(link.lost), numeric: true, minor: true },
  ].filter(Boolean);
}
