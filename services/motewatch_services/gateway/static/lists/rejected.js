// The messages that a worker could not use, with its reasons.

import { h } from "../base/dom.js";
import { moment } from "../base/format.js";
import { timeColumn } from "./columns.js";
import { List } from "./list.js";
import { remote } from "./sources.js";

export function rejectedList(site, nothing = () => "Nothing sent to this site was rejected.") {
  const cell = ({ topic, reason, payload }) => [
    h("div", h("strong", reason)),
    h("div", h("code.detail", topic), " ", h("code", payload)),
  ];
  const csv = ({ topic, reason, payload }) => ({ Reason: reason, Topic: topic, Payload: payload });
  return new List({
    title: "Rejected messages",
    noun: "rejections",
    size: 15,
    keyOf: ({ id }) => id,
    nothing,
    columns: () => [
      { title: "Reason", cell, csv, prose: true },
      timeColumn("Arrived", "time", ({ time }) => time, moment),
    ],
    source: remote(site.path("rejected")),
  });
}
