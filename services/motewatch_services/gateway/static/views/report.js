// The site's report for any span: the very page that is downloaded or printed.

import { getText, tolerate, withQuery } from "../base/api.js";
import { h, patch } from "../base/dom.js";
import { option, setOptions } from "../base/routes.js";
import { span, spanSeconds } from "../live/scope.js";
import { button, card, field, note } from "../parts/basics.js";

const FORMATS = { html: "Download page", csv: "Download CSV", json: "Download JSON" };

export function reportView(site) {
  const fields = [
    optionField("From", "from", { type: "date" }),
    optionField("To", "to", { type: "date" }),
    optionField("Target, %", "target", { type: "number", step: "any", placeholder: 95 }),
  ];
  const [actions, status] = [h("div.row"), h("div")];
  // The report runs no script. It shares our origin only so that it can be measured and printed.
  const frame = h("iframe.report", { title: "Report", sandbox: "allow-same-origin allow-modals" });
  const observer = new ResizeObserver(([{ target }]) => {
    frame.style.height = `${target.offsetHeight}px`;
  });
  let shown;

  frame.onload = () => observer.observe(frame.contentDocument.documentElement);

  function draw() {
    const link = ([format, label]) => {
      const href = withQuery(site.path("report"), { ...query(site), format });
      return h("a.button", { href, download: `${site.name}-report.${format}` }, label);
    };
    const print = button("Print", () => frame.contentWindow.print());
    patch(actions, Object.entries(FORMATS).map(link), print);
    for (const { control } of fields) {
      if (control !== document.activeElement) control.value = option(control.name) ?? "";
    }
  }

  /** A report is made again only when another is asked for, so it holds still while it is read. */
  async function refresh() {
    const asked = `${location.hash} ${spanSeconds(site)}`;
    if (asked === shown) return;
    shown = asked;
    patch(status, note("Making the report…"));
    try {
      const page = await getText(site.path("report"), { ...query(site), format: "html" });
      if (asked !== shown) return;
      [frame.srcdoc, frame.hidden] = [page, false];
      patch(status);
    } catch (error) {
      tolerate(error);
      frame.hidden = true;
      patch(status, note(`There is no report: ${error.message}.`));
      if (error.cause) shown = null;
    }
  }

  const tools = card({}, h("div.title", h("div.row.form", fields), actions));
  const element = h("div.page", h("div.stack", tools, status), frame);
  const close = () => observer.disconnect();
  return { title: "Report", scope: ["span", "group"], element, draw, refresh, close };
}

function optionField(label, name, attributes) {
  const onchange = ({ target }) => target.validity.valid && setOptions({ [name]: target.value });
  return field(label, { name, onchange, ...attributes });
}

/** Dates are whole days in the browser's time zone. Without them, the chosen span applies. */
function query(site) {
  const until = midnight(option("to"), 1) ?? span(site).until;
  const since = midnight(option("from"), 0) ?? Math.max(0, until - spanSeconds(site));
  return { since, until, group: option("group"), target: option("target") / 100 || null };
}

function midnight(day, daysLater) {
  const date = new Date(`${day}T00:00`);
  return date.setDate(date.getDate() + daysLater) / 1000 || null;
}
