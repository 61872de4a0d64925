// One link: its PRR and signal over time, and the curve that its tree has learned.

import { get } from "../base/api.js";
import { h, patch } from "../base/dom.js";
import { UNKNOWN, count, percent, phrase } from "../base/format.js";
import { address } from "../base/routes.js";
import { colour } from "../base/theme.js";
import { SHARE_AXIS, band, chartCard, line } from "../charts/chart.js";
import { LINE_POINTS, TruthLine, readHistory, series } from "../charts/history.js";
import { NO_COUNTER, linkState, uncounted } from "../lists/links.js";
import { figure, nodeLink, note } from "../parts/basics.js";

const CAUSES = {
  weak_signal: "The signal is too weak. Shorten the link, raise the power or add a relay.",
  interference:
    "The signal is strong enough, yet frames are lost. Look for another transmitter near the " +
    "receiver, or change the channel.",
  sender_down: "No receiver hears the sender any more. Check its power.",
  receiver_down: "The receiver hears nobody any more. Check its power and its backhaul.",
  unknown: "Frames are lost, and the signal does not say why.",
};
const NOT_IN_USE = "The sender does not rely on this link, so its losses do no harm.";
const SIGNALS = { rssi: "RSSI, dBm", snr: "SNR, dB", lqi: "LQI" };
const LEVELS = { ...SIGNALS, margin: "SNR above the spreading factor's floor, dB" };

export function linkView(site, src, dst) {
  const [head, figures] = [h("div.heading"), h("section.card.figures", { "data-from": "links" })];
  const truth = new TruthLine();
  const panel = (title, height) => chartCard(title, height, "links");
  const prr = panel("PRR over time", 300);
  const curve = panel("Learned PRR by signal", 300);
  const signals = Object.entries(SIGNALS).map(([key, title]) => ({ key, ...panel(title, 170) }));
  const rates = h("div.split", prr.element, curve.element);
  const body = h(
    "div.page",
    figures,
    rates,
    h(
      "div.columns",
      signals.map((each) => each.element),
    ),
  );

  function draw() {
    const link = site.links.find(src, dst);
    body.hidden = !link;
    patch(head, heading(site, src, dst, link));
    if (!link) return;
    rates.hidden = uncounted(link);
    patch(figures, figuresOf(site, link));
    if (site.simulated) truth.note(site.truth.links.find(src, dst));
  }

  async function refresh() {
    const link = site.links.find(src, dst);
    if (!link) return;
    const [{ rows, layout }, curves] = await Promise.all([
      readHistory(site, LINE_POINTS, "links", src, dst),
      get(site.path("curves"), { src, dst }),
    ]);
    const traces = [
      band("90% band", "good", ...series(rows, "forecast_low", "forecast_high")),
      line("Forecast", "good", ...series(rows, "prr_forecast")),
      line("Estimated", "unstable", ...series(rows, "prr_estimated")),
      line("Counted", "text", ...series(rows, "prr_counted")),
      truth.of("prr"),
    ];
    await prr.chart.show(traces, { ...layout, y: SHARE_AXIS });
    await showCurve(curve.chart, curves.items[0]);
    for (const { key, chart, element } of signals) {
      element.hidden = rows.every((row) => row[key] == null);
      await chart.show([line(null, "good", ...series(rows, key))], layout);
    }
  }

  return {
    title: `${site.nameOf(src)} → ${site.nameOf(dst)}`,
    scope: ["span"],
    element: h("div.page", h("header.title", head), body),
    draw,
    refresh,
    close: () => [prr, curve, ...signals].forEach(({ chart }) => chart.close()),
  };
}

function heading(site, src, dst, link) {
  const title = h("h1", nodeLink(site, src), h("span.arrow", " → "), nodeLink(site, dst));
  if (!link) return [title, note("This site has no such link.")];
  const back = site.links.find(dst, src);
  return [
    h(
      "div.row",
      title,
      linkState(link),
      link.cause && h("span.tag", phrase(link.cause)),
      link.last_hop && h("span.tag", "Signal of the last hop only"),
      link.sf && h("span.tag", `SF${link.sf}`),
      back && h("a", { href: address(site.name, "links", dst, src) }, "Other direction"),
    ),
    note(uncounted(link) ? NO_COUNTER : link.used ? CAUSES[link.cause] : NOT_IN_USE),
  ];
}

function figuresOf(site, link) {
  const share = (field) => percent(link[field]);
  const measured = (field, detail) =>
    link.state === "silent" ? [UNKNOWN, `was ${share(field)}`] : [share(field), detail];
  const truth = site.simulated && site.truth.links.find(link.src, link.dst);
  const lost = uncounted(link) ? "losses unknown" : `${count(link.lost)} lost`;
  const frames = count(site.details.window);
  const range = `${share("forecast_low")} to ${share("forecast_high")}, next ${frames}`;
  const heard = h("small", site.clock.when(link.time));
  return [
    !uncounted(link) && [
      figure("Counted PRR", ...measured("prr_counted", `last ${frames} frames`)),
      figure("Estimated", ...measured("prr_estimated", "from the signal alone")),
      figure("Forecast", share("prr_forecast"), link.prr_forecast != null && range),
    ],
    truth && figure("Truth", percent(truth.prr), phrase(truth.cause) || "no trouble"),
    figure("Received", count(link.received), lost),
    figure("Last frame sent", heard, link.seq != null && `counter ${link.seq}`),
  ];
}

function showCurve(chart, curve) {
  if (!curve) return chart.show([]);
  const { levels, prr, share, signal } = curve;
  const size = share.map((part) => 5 + 14 * Math.sqrt(part));
  const dots = { mode: "lines+markers", marker: { size, color: colour("good") } };
  const trace = { ...line(null, "good", levels, prr), ...dots };
  return chart.show([trace], { x: { title: { text: LEVELS[signal] } }, y: SHARE_AXIS });
}
