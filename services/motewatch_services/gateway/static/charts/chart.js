// A chart by plotly.js, which is fetched when the first one is drawn.
//
// plotly reads tags in its labels, so it is given no user's text: titles and legends are ours.

import { h, patch, set } from "../base/dom.js";
import { colour } from "../base/theme.js";
import { card } from "../parts/basics.js";

const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
const PLAIN_NUMBERS = { hoverformat: ",.7~r", exponentformat: "none", separatethousands: true };
const PIXELS_PER_TICK = 110;
let library;

function plotly() {
  return (library ??= new Promise((resolve) => {
    const onerror = ({ target }) => {
      target.remove();
      resolve((library = null));
    };
    const onload = () => resolve(window.Plotly);
    document.head.append(h("script", { src: "static/plotly.min.js", onload, onerror }));
  }));
}

const dateOf = (seconds) => new Date(seconds * 1000);
export const dates = (rows) => rows.map(({ time }) => dateOf(time));

/** `hue` names a colour of the style sheet. A null breaks the line, and a lone value is a dot. */
export function line(name, hue, x, y, style = {}) {
  const color = colour(hue);
  const size = y.map((_, at) => (y[at - 1] == null && y[at + 1] == null ? 5 : 0));
  const looks = { line: { color, width: 1.8, ...style }, marker: { color, size, opacity: 1 } };
  const mode = size.some((dot, at) => dot && y[at] != null) ? "lines+markers" : "lines";
  return { name, x, y, mode, hue, form: style.dash ? "dashed" : "solid", ...looks };
}

export function dots(name, hue, x, y) {
  return { name, x, y, mode: "markers", marker: { color: colour(hue), size: 9 }, hue, form: "dot" };
}

/** A bar over each row's period, at least `leastSeconds` wide. */
export function bars(name, hue, rows, y, leastSeconds) {
  const x = rows.map(({ start, period }) => dateOf(start + period / 2));
  const width = rows.map(({ period }) => 900 * Math.max(period, leastSeconds));
  return { name, type: "bar", x, y, width, marker: { color: colour(hue) }, hue, form: "block" };
}

/** plotly would fill across a gap, so each stretch with both edges known is its own outline. */
export function band(name, hue, x, low, high) {
  const stretches = [[]];
  x.forEach((_, at) =>
    low[at] == null || high[at] == null ? stretches.push([]) : stretches.at(-1).push(at),
  );
  const outline = (upper, lower) =>
    stretches
      .filter((stretch) => stretch.length)
      .flatMap((stretch) => [
        ...stretch.map((at) => upper[at]),
        ...stretch.toReversed().map((at) => lower[at]),
        null,
      ]);
  const looks = { mode: "none", fill: "toself", fillcolor: colour(hue, 0.16), hoverinfo: "skip" };
  return { name, x: outline(x, x), y: outline(high, low), hue, form: "band", ...looks };
}

/** A shaded stretch of time, with its `name` in the legend. */
export function shade(name, hue, since, until) {
  const looks = { fillcolor: colour(hue, 0.16), line: { width: 0 }, layer: "below" };
  const box = { x0: dateOf(since), x1: dateOf(until), yref: "paper", y0: 0, y1: 1 };
  return { name, hue, form: "band", type: "rect", ...box, ...looks };
}

export function timeAxis({ since, until }) {
  return { type: "date", range: [dateOf(since), dateOf(until)] };
}

export const SHARE_AXIS = { range: [-0.03, 1.03], tickformat: ".0%", hoverformat: ".0%" };

export class Chart {
  legend = h("div.legend");
  #plot;
  #closed = false;
  #drawn = Promise.resolve();

  constructor(label, height) {
    this.#plot = h("div", { role: "img", "aria-label": label, style: `height:${height}px` });
    this.element = h("div.chart", this.#plot);
  }

  /** Traces with no values are left out. `x` and `y` add to the axes' settings. */
  async show(traces, { x, y, shapes = [] } = {}) {
    const data = traces.filter((trace) => trace.y.some((value) => value != null));
    const Plotly = data.length ? await plotly() : window.Plotly;
    set(this.element, { "data-empty": !data.length });
    if (!Plotly || this.#closed) return;
    const named = [...data, ...shapes].filter(({ name }) => name);
    patch(this.legend, [...new Map(named.map((each) => [each.name, key(each)])).values()]);
    const axis = { gridcolor: colour("line", 0.7), zeroline: false, automargin: true };
    const nticks = Math.ceil(this.#plot.clientWidth / PIXELS_PER_TICK);
    const layout = {
      margin: { l: 40, r: 8, t: 6, b: 24 },
      font: {
        family: getComputedStyle(document.body).fontFamily,
        size: 11,
        color: colour("muted"),
      },
      paper_bgcolor: colour("card", 0),
      plot_bgcolor: colour("card", 0),
      showlegend: false,
      dragmode: false,
      barmode: "stack",
      hovermode: "x unified",
      hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line") },
      xaxis: { ...axis, showgrid: false, nticks, tickangle: 0, ...x },
      yaxis: { ...axis, nticks: 6, ticklabelstandoff: 6, ...PLAIN_NUMBERS, ...y },
      shapes,
    };
    await (this.#drawn = Plotly.react(this.#plot, data, layout, CONFIG));
  }

  close() {
    this.#closed = true;
    // plotly throws if it is purged while it draws. And a chart that fails to tidy up after itself
    // must not keep the next view from opening.
    this.#drawn.then(() => window.Plotly?.purge(this.#plot)).catch(console.debug);
  }
}

/** A chart in a card of its own, whose figures come `from` that worker. */
export function chartCard(title, height, from) {
  const chart = new Chart(title, height);
  return { chart, element: card({ title, aside: chart.legend, from }, chart.element) };
}

function key({ name, hue, form }) {
  return h("span", h(`i.${form}`, { style: `color:var(--${hue})` }), name);
}
