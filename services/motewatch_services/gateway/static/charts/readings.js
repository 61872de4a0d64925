// A node's readings within the band that was expected of them, beside the list of its flags.

import { get } from "../base/api.js";
import { h, patch } from "../base/dom.js";
import { reading } from "../base/format.js";
import { option, setOptions } from "../base/routes.js";
import { median, quantile } from "../base/statistics.js";
import { flagList } from "../lists/flags.js";
import { span } from "../live/scope.js";
import { button, card } from "../parts/basics.js";
import { Chart, band, dates, dots, line, shade } from "./chart.js";
import { LINE_POINTS, TruthLine, readHistory } from "./history.js";

export function readings(site, node) {
  const [chart, truth] = [new Chart("Readings over time", 260), new TruthLine()];
  const [tabs, flags] = [h("div.attributes"), flagList(site, node)];
  const charted = card({ title: "Readings", from: "outliers" }, tabs, chart.element, chart.legend);
  const element = h("div.split", charted, flags.element);

  function chosen({ values, attribute }) {
    const names = Object.keys(values);
    return [option("attribute"), attribute].find((name) => names.includes(name)) ?? names[0];
  }

  function tab(sensor, name) {
    const value = sensor.values[name];
    const fused = site.fused
      .all()
      .find(({ values }) => Object.hasOwn(values[name]?.offsets ?? {}, node));
    const content = [
      h("span.label", name),
      h("strong", reading(value)),
      fused && h("span.detail", `fused ${reading(fused.values[name].value)}`),
    ];
    const pressed = { "aria-pressed": `${name === chosen(sensor)}` };
    return button(content, () => setOptions({ attribute: name }), pressed);
  }

  function draw() {
    const sensor = site.sensors.get(node);
    element.hidden = !sensor;
    if (!sensor) return;
    if (site.simulated) truth.note(site.truth.readings.get(node));
    patch(
      tabs,
      Object.keys(sensor.values).map((name) => tab(sensor, name)),
    );
    flags.draw();
  }

  async function refresh() {
    const sensor = site.sensors.get(node);
    if (!sensor) return;
    const attribute = chosen(sensor);
    const [{ rows, layout }, outliers] = await Promise.all([
      readHistory(site, LINE_POINTS, "nodes", node),
      get(site.path("outliers"), { node, attribute, limit: LINE_POINTS, ...span(site) }),
      flags.refresh(),
    ]);
    const taken = rows.filter(({ values, silent }) => silent || Object.hasOwn(values, attribute));
    const wrong = outliers.items.filter(({ kind }) => kind !== "event");
    const x = dates(taken);
    const of = (field) =>
      taken.map((row) => (Object.hasOwn(row[field], attribute) ? row[field][attribute] : null));
    if (sensor.state === "faulty" && sensor.attribute === attribute) {
      layout.shapes.push(shade("Faulty", "poor", sensor.since, sensor.time));
    }
    const flagged = wrong.map(({ value }) => value);
    const traces = [
      band("Normal range", "unstable", x, of("expected_low"), of("expected_high")),
      line("Expected", "unstable", x, of("expected"), { width: 1.2 }),
      line("Reading", "good", x, of("values")),
      truth.of(attribute),
      dots("Outlier", "poor", dates(wrong), flagged),
    ];
    const limits = reach(
      [...of("values"), ...of("expected"), ...flagged],
      of("expected_low"),
      of("expected_high"),
    );
    await chart.show(traces, { ...layout, y: { autorangeoptions: limits } });
  }

  return { element, draw, refresh, close: () => chart.close() };
}

/** While little has been learned the band is very wide, and it must not flatten the readings. */
function reach(values, low, high) {
  const width = median(low.map((edge, at) => (edge == null ? null : high[at] - edge)));
  return width
    ? { clipmin: quantile(values, 0) - width, clipmax: quantile(values, 1) + width }
    : {};
}
