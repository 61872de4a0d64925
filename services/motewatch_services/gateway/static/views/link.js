// One link: its PRR and signal over time, and the curve that its tree has learned.

import { get, tolerate } from "../api.js";
import { h, patch } from "../dom.js";
import { UNKNOWN, count, percent, phrase } from "../format.js";
import { card, figure, nodeLink, note } from "../parts/basics.js";
import { Chart, SHARE_AXIS, band, dates, line, shade } from "../parts/chart.js";
import { History } from "../parts/history.js";
import { CAUSES, NO_COUNTER, linkState, uncounted } from "../parts/links.js";
import { address } from "../routes.js";
import { colour } from "../theme.js";

const SIGNALS = { rssi: "RSSI, dBm", snr: "SNR, dB", lqi: "LQI" };
const LEVELS = { ...SIGNALS, margin: "SNR above the spreading factor's floor, dB" };

export function linkView(site, src, dst) {
  const [head, figures] = [h("div.heading"), h("section.card.figures", { "data-from": "links" })];
  const history = new History(site, () => refresh().catch(tolerate));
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
    [body.hidden, history.picker.hidden] = [!link, !link];
    patch(head, heading(site, src, dst, link));
    if (!link) return;
    rates.hidden = uncounted(link);
    patch(figures, figuresOf(site, link));
    if (site.simulated) history.noteTruth(site.truth.links.find(src, dst));
  }

  async function refresh() {
    const link = site.links.find(src, dst);
    if (!link) return;
    const [rows, curves, blind] = await Promise.all([
      history.read(link.time, "links", src, dst),
      get(site.path("curves"), { src, dst }),
      get(site.path("blind"), history.since(link.time)),
    ]);
    const [x, of] = [dates(rows), (field) => rows.map((row) => row[field])];
    const traces = [
      ...band("90% band", "good", x, of("forecast_low"), of("forecast_high")),
      line("Forecast", "good", x, of("prr_forecast")),
      line("Estimated", "unstable", x, of("prr_estimated")),
      line("Counted", "text", x, of("prr_counted")),
      history.truthLine("prr", link.time),
    ];
    await prr.chart.show(traces, { y: SHARE_AXIS, shapes: blind.items.map(shade) });
    await showCurve(curve.chart, curves.items[0]);
    for (const { key, chart, element } of signals) {
      element.hidden = of(key).every((value) => value == null);
      await chart.show([line(null, "good", x, of(key))]);
    }
  }

  return {
    title: `${src} → ${dst}`,
    element: h("div.page", h("header.title", head, history.picker), body),
    draw,
    refresh,
    close: () => [prr, curve, ...signals].forEach(({ chart }) => chart.close()),
  };
}

function panel(title, height) {
  const chart = new Chart(title, height);
  return { chart, element: card({ title, aside: chart.legend, from: "links" }, chart.element) };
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
      link.sf && h("span.tag", `SF${link.sf}`),
      back && h("a", { href: address(site.name, "links", dst, src) }, "Other direction"),
    ),
    note(uncounted(link) ? NO_COUNTER : CAUSES[link.cause]),
  ];
}

function figuresOf(site, link) {
  const share = (field) => percent(link[field]);
  const measured = (field, detail) =>
    link.state === "silent" ? [UNKNOWN, `was ${share(field)}`] : [share(field), detail];
  const truth = site.simulated && site.truth.links.find(link.src, link.dst);
  const lost = uncounted(link) ? "losses unknown" : `${count(link.lost)} lost`;
  const frames = count(site.window);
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
