// A node's flagged readings, each of which the user may overrule.

import { h } from "../base/dom.js";
import { moment, phrase, reading, timestamp } from "../base/format.js";
import { span } from "../live/scope.js";
import { send } from "../parts/actions.js";
import { button, note } from "../parts/basics.js";
import { List } from "./list.js";
import { remote } from "./sources.js";

export function flagList(site, node) {
  const sensor = () => site.sensors.get(node);
  const nothing = () =>
    sensor()?.state === "faulty"
      ? "A lasting fault is flagged once, at its start, and this one began before this span."
      : "No reading was flagged in this span.";
  return new List({
    title: "Flagged readings",
    noun: "flags",
    from: "outliers",
    size: 5,
    prefix: "flags-",
    keyOf: ({ id }) => id,
    intro: () => [fault(site, sensor()), acceptedChanges(site, node)],
    nothing,
    columns: () => columns(site),
    source: remote(site.path("outliers"), () => ({ node, since: span(site).since })),
  });
}

function fault(site, sensor) {
  if (sensor?.state !== "faulty") return null;
  const { node, attribute, kind, since, time, reason } = sensor;
  const label = { node, attribute, time, label: "new-normal" };
  const accept = () => send(site, "labels", label, "Its readings now count as normal.");
  return h(
    "div.incident.stack",
    { "data-state": "warning", "data-key": "fault" },
    h("h3", `${phrase(kind)} in ${attribute ?? "its readings"} since ${moment(since)}`),
    reason && h("p", reason),
    h("div", button("This is the new normal", accept)),
  );
}

function acceptedChanges(site, node) {
  const line = (mark) =>
    h(
      "div.row",
      { "data-key": site.marks.keyOf(mark) },
      note(`New normal for ${mark.attribute ?? "every reading"} since ${moment(mark.time)}`),
      undoButton(site, mark),
    );
  return marksOf(site, node, "new-normal").map(line);
}

function marksOf(site, node, label) {
  return site.marks.all().filter((mark) => mark.node === node && mark.label === label);
}

function undoButton(site, { node, attribute, time, label }) {
  const undo = { node, attribute, time, label, undo: true };
  return button("Undo", () => send(site, "labels", undo, "The mark is taken back."));
}

function markOn(site, { node, attribute, time }) {
  const fits = (mark) => mark.time === time && (mark.attribute ?? attribute) === attribute;
  return marksOf(site, node, "normal").find(fits);
}

function verdict(site, flag) {
  const [{ node, attribute, time, kind }, mark] = [flag, markOn(site, flag)];
  if (kind === "event") return null;
  if (mark) return h("div.row.controls", undoButton(site, mark), h("span.tag", "Marked normal"));
  const label = { node, attribute, time, label: "normal" };
  const overrule = () => send(site, "labels", label, "Marked as a normal reading.");
  return h("div.row.controls", button("Wrong flag", overrule));
}

function columns(site) {
  const what = (flag) => [
    h(
      "div",
      phrase(flag.kind),
      flag.attribute && ` in ${flag.attribute}`,
      " · ",
      moment(flag.time),
    ),
    h("div.detail", flag.reason),
    verdict(site, flag),
  ];
  const values = ({ value, expected }) => [
    h("div", reading(value, expected)),
    h("div.detail", reading(expected, value)),
  ];
  const csv = (flag) => ({
    Time: timestamp(flag.time),
    Device: site.nameOf(flag.node),
    Attribute: flag.attribute,
    Kind: flag.kind,
    Read: flag.value,
    Expected: flag.expected,
    Reason: flag.reason,
    "Marked normal": Boolean(markOn(site, flag)),
  });
  return [
    { title: "Flag", cell: what, csv, prose: true },
    { title: "Read / expected", cell: values, numeric: true },
  ];
}
