// A node's frames over time: those that it sent, and as a receiver those that it heard.

import { h } from "../base/dom.js";
import { bars, chartCard, line } from "./chart.js";
import { BAR_POINTS, chartSpan, readHistory, series } from "./history.js";

const HEIGHT = 200;
/** A bar is at least this share of the chart's width, or a short period would not show. */
const LEAST_BAR = 1 / 400;
/** The signal's axis always reaches this many dB each way, so that noise does not look large. */
const LEAST_DECIBELS = 6;

export function trafficCharts(site, id) {
  const sent = chartCard("Frames sent", HEIGHT, "links");
  const heard = chartCard("Frames heard", HEIGHT, "links");
  const signal = chartCard("Change in signal, dB", HEIGHT, "links");
  const cards = [sent, heard, signal];

  function column(name, hue, rows, value) {
    const [{ since, until }, spoken] = [chartSpan(site), rows.filter(({ silent }) => !silent)];
    const heights = spoken.map((row) => value(row) || null);
    return bars(name, hue, spoken, heights, LEAST_BAR * (until - since));
  }

  async function showSent() {
    const { rows, layout } = await readHistory(site, BAR_POINTS, "nodes", id, "delivery");
    const lost = ({ sent, received }) => sent && sent - received;
    const received = column("Received", "good", rows, (row) => row.received);
    await sent.chart.show([received, column("Lost", "poor", rows, lost)], layout);
  }

  async function showHeard() {
    const { rows, layout } = await readHistory(site, BAR_POINTS, "nodes", id, "reception");
    const shared = column("By others too", "good", rows, (row) => row.received - row.alone);
    const alone = column("By it alone", "text", rows, (row) => row.alone);
    await heard.chart.show([alone, shared], layout);
    const change = line(null, "good", ...series(rows, "rssi_change"));
    const y = { autorangeoptions: { include: [-LEAST_DECIBELS, LEAST_DECIBELS] } };
    await signal.chart.show([change], { ...layout, y });
  }

  function draw() {
    const { sendsFrames, senders } = site.known.get(id) ?? {};
    sent.element.hidden = !sendsFrames;
    heard.element.hidden = signal.element.hidden = !senders;
    element.hidden = cards.every((each) => each.element.hidden);
  }

  async function refresh() {
    draw();
    await Promise.all([!sent.element.hidden && showSent(), !heard.element.hidden && showHeard()]);
  }

  const element = h(
    "div.columns",
    cards.map((each) => each.element),
  );
  return { element, draw, refresh, close: () => cards.forEach(({ chart }) => chart.close()) };
}
