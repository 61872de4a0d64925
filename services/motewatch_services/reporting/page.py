"""A report as one HTML page with no script, for a screen or for paper."""

from collections.abc import Iterator, Sequence
from importlib.resources import files

from motewatch.alerts.wording import duration
from motewatch.reports.history import DAY
from motewatch.reports.model import Device, Group, ListedIncident, Receiver, Report
from motewatch.reports.summary import counted, has_faded, is_due, percent
from motewatch_services.reporting.charts import moment, overview, timeline
from motewatch_services.reporting.markup import Column, Html, Row, joined, table, tag

MOST_ROWS = 1000
"""In one table: about 25 sheets of paper. The JSON has all."""
LEAST_BATTERIES = 5
"""The lowest are shown even if none is due."""

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
"""
_NUMBER, _MINOR = "number", "number minor"
"""A minor column is hidden on a phone."""


def page(report: Report) -> str:
    title = ", ".join([f"Network report: {report.site}", *report.only_groups])
    style = Html(files(__package__).joinpath("page.css").read_text("utf-8"))
    span = f"{moment(report.since, report)} to {moment(report.until, report)} UTC"
    failing = [device for device in report.nodes if device.status in ("silent", "missed")]
    others = report.nodes[len(failing) :]
    serious = [incident for incident in report.incidents if incident.severity != "info"]
    advice = [incident for incident in report.incidents if incident.severity == "info"]
    parts = (
        tag("title", title),
        tag("style", style),
        tag("header", tag("h1", title), tag("p", span)),
        tag("div", *_headlines(report, serious), class_="headlines"),
        tag("ul", *(tag("li", sentence) for sentence in report.summary)),
        overview(report),
        _groups(report),
        _devices("Devices that missed the target", report, failing),
        _receivers(report),
        _dependants(report),
        _incidents("Incidents", report, serious),
        _batteries(report),
        _incidents("For information", report, advice),
        _devices("Other devices" if failing else "Devices", report, others),
    )
    return _HEAD + "\n".join(parts) + "\n</html>\n"


def _headlines(report: Report, serious: Sequence[ListedIncident]) -> Iterator[Html]:
    totals, failed = report.totals, sum(bool(receiver.outages) for receiver in report.receivers)
    figures = {
        "devices met the target": totals.availability is not None
        and f"{totals.met:,} of {totals.devices:,}",
        "of frames arrived": _share(totals.delivery),
        "receivers went down": report.receivers and f"{failed:,} of {len(report.receivers):,}",
        "incident" + "s" * (len(serious) != 1): f"{len(serious):,}",
    }
    for words, figure in figures.items():
        if isinstance(figure, str) and figure:
            yield tag("p", tag("strong", figure), " ", words)


def _section(heading: str, about: str, rows: Sequence[Row], *columns: Column[Row]) -> Html:
    if not rows:
        return Html()
    parts = [
        tag("h2", heading),
        tag("p", about) if about else "",
        table(rows[:MOST_ROWS], *columns),
    ]
    if len(rows) > MOST_ROWS:
        parts.append(tag("p", f"The report as JSON has {len(rows) - MOST_ROWS:,} more."))
    return tag("section", *parts)


def _groups(report: Report) -> Html:
    def met(group: Group) -> str:
        return "" if group.availability is None else f"{group.met:,} of {group.devices:,}"

    return _section(
        "Groups",
        "",
        report.groups,
        Column("Group", lambda group: group.group or "(none)", "name"),
        Column("Met the target", met, _NUMBER),
        Column("Silent", lambda group: _count(group.silent), _MINOR),
        Column("Availability", lambda group: _judged(group.availability, report), _NUMBER),
        Column("Delivery", lambda group: _share(group.delivery), _MINOR),
        Column("Span before", lambda group: _share(group.delivery_before), _MINOR),
    )


def _devices(heading: str, report: Report, devices: Sequence[Device]) -> Html:
    def name(device: Device) -> Html:
        if device.status == "retired":
            return joined([device.label, tag("small", "retired")])
        return _with_trouble(device.label, "silent", device.silent_since, report)

    def delivery(device: Device) -> str:
        # The counter stops at the last frame heard, so a dead device would show its best days.
        return _share(device.delivery) if device.silent_since is None else ""

    def strip(device: Device) -> str:
        if device.availability is None:
            return ""
        return timeline(report, device.silences, device.delivery_by_period)

    about = (
        "Availability is the share of a device's frames that arrived, or if lower, the share of "
        "the time in which it was not silent. The timeline is amber below the target, red below "
        "half, and black in a silence."
    )
    first = devices and devices[0] is report.nodes[0] and devices[0].availability is not None
    return _section(
        heading,
        about if first else "",
        devices,
        Column("Device", name, "name"),
        Column("Group", lambda device: device.group or "", "name minor"),
        Column("Availability", lambda device: _judged(device.availability, report), _NUMBER),
        Column("Delivery", delivery, _MINOR),
        Column("Span before", lambda device: _share(device.delivery_before), _MINOR),
        Column("Frames", lambda device: _count(device.received), _MINOR),
        Column("Readings", lambda device: "" if device.sent else _count(device.readings), _MINOR),
        Column("Outliers", lambda device: _count(device.outliers), _MINOR),
        Column("Timeline", strip, "strip"),
    )


def _receivers(report: Report) -> Html:
    def signal(receiver: Receiver) -> str:
        if receiver.signal_change is None:
            return ""
        words = _signed(receiver.signal_change, "dB")
        return tag("b", words, class_="bad") if has_faded(receiver) else words

    def load(receiver: Receiver) -> str:
        return "" if receiver.load_change is None else _signed(100 * receiver.load_change, "%")

    return _section(
        "Gateways and other receivers",
        "Signal is how much better or worse it heard the same devices at the end of the span than "
        "at its start.",
        report.receivers,
        Column("Receiver", lambda r: _with_trouble(r.label, "down", r.down_since, report), "name"),
        Column("Uptime", lambda receiver: _share(receiver.uptime), _NUMBER),
        Column("Devices", lambda receiver: _count(receiver.senders), _MINOR),
        Column("Frames", lambda receiver: _count(receiver.frames), _MINOR),
        Column("Load against before", load, _MINOR),
        Column("Signal", signal, _NUMBER),
        Column("Outages", lambda receiver: timeline(report, receiver.outages), "strip minor"),
    )


def _dependants(report: Report) -> Html:
    def names(receiver: Receiver) -> str:
        shown = receiver.dependants[:MOST_ROWS]
        return joined(
            tag("span", f"{one.label} ({percent(one.delivery_without)})") for one in shown
        )

    needed = [receiver for receiver in report.receivers if receiver.dependants]
    return _section(
        "If a receiver fails",
        "The devices that would have missed the target without it, and what they would have "
        "delivered through the others.",
        sorted(needed, key=lambda receiver: -len(receiver.dependants)),
        Column("Without", lambda receiver: receiver.label, "name"),
        Column("Devices", lambda receiver: _count(len(receiver.dependants)), _NUMBER),
        Column("Which", names, "list"),
    )


def _incidents(heading: str, report: Report, incidents: Sequence[ListedIncident]) -> Html:
    def what(incident: ListedIncident) -> Html:
        mark = tag("b", "Critical: ", class_="bad") if incident.severity == "critical" else ""
        to_do = incident.advice if incident.until is None else None
        return joined([mark, incident.message, tag("small", to_do) if to_do else ""])

    def lasted(incident: ListedIncident) -> str:
        still_open = tag("small", "still open", class_="bad") if incident.until is None else ""
        return joined([duration(incident.duration), still_open])

    return _section(
        heading,
        "",
        incidents,
        Column("Since", lambda incident: moment(incident.since, report), "time"),
        Column("Lasted", lasted, _NUMBER),
        Column("What happened", what, "name"),
    )


def _batteries(report: Report) -> Html:
    due = sum(map(is_due, report.batteries))
    return _section(
        "Batteries to replace first",
        f"As last reported, of {counted(len(report.batteries), 'battery', 'batteries')}.",
        report.batteries[: max(due, LEAST_BATTERIES)],
        Column("Device", lambda battery: battery.label, "name"),
        Column("Group", lambda battery: battery.group or "", "name minor"),
        Column("Level", lambda battery: f"{battery.level:.0f}\xa0%", _NUMBER),
        Column("Time left", lambda battery: _time_left(battery.days_left), _NUMBER),
        Column("", lambda battery: tag("b", "low", class_="bad") if battery.low else ""),
    )


def _time_left(days: float | None) -> str:
    return "" if days is None else duration(days * DAY) if days else "none"


def _with_trouble(label: str, trouble: str, since: float | None, report: Report) -> Html:
    if since is None:
        return joined([label])
    return joined([label, tag("small", f"{trouble} since {moment(since, report)}", class_="bad")])


def _judged(share: float | None, report: Report) -> str:
    missed = share is not None and share < report.target
    return tag("b", _share(share), class_="bad") if missed else _share(share)


def _share(share: float | None) -> str:
    return "" if share is None else percent(share)


def _count(number: int) -> str:
    return f"{number:,}" if number else ""


def _signed(number: float, unit: str) -> str:
    return f"{round(number):+,}\xa0{unit}".replace("+0", "0").replace("-", "−")
