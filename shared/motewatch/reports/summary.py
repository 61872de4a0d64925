"""A report's main findings, in sentences for someone who will read nothing else."""

from collections.abc import Iterator, Sequence
from math import floor

from motewatch.alerts.wording import duration
from motewatch.reports.history import DAY
from motewatch.reports.model import ListedBattery, Receiver, Report

NAMED = 3
"""The most nodes that a sentence names. The tables have the rest."""
NOTABLE_DB = 6.0
"""A fall of signal that halves the range in open country. Weather and leaves do less."""
BATTERY_DAYS = 90
"""A battery that will be flat within a quarter belongs on the next round of visits."""


def summary(report: Report) -> list[str]:
    if not report.nodes:
        return ["No device was heard in this span.", *_on_incidents(report), *_caveats(report)]
    parts = _on_devices, _on_receivers, _on_incidents, _on_batteries, _caveats
    return [sentence for part in parts for sentence in part(report)]


def percent(share: float) -> str:
    """Rounded down, so that a miss never reads as the target, nor any loss as 100 %.

    >>> [percent(share).replace("\xa0", " ") for share in (0.94996, 0.95, 0.9999, 1)]
    ['94.9 %', '95 %', '99.9 %', '100 %']
    """
    return f"{floor(round(share * 1000, 6)) / 10:g}\xa0%"


def counted(number: int, singular: str, plural: str | None = None) -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def is_due(battery: ListedBattery) -> bool:
    return battery.low or (battery.days_left is not None and battery.days_left <= BATTERY_DAYS)


def has_faded(receiver: Receiver) -> bool:
    return (receiver.signal_change or 0) <= -NOTABLE_DB


def _on_devices(report: Report) -> Iterator[str]:
    totals = report.totals
    if judged := sum(device.status in ("met", "missed", "silent") for device in report.nodes):
        devices = counted(judged, "device")
        yield f"{totals.met:,} of {devices} met the target of {percent(report.target)}."
    if totals.delivery is not None:
        before = totals.delivery_before
        against = "" if before is None else f", against {percent(before)} in the span before"
        frames = counted(totals.sent or 0, "frame")
        yield f"Of {frames}, {percent(totals.delivery)} arrived{against}."
    if silent := [device.label for device in report.nodes if device.status == "silent"]:
        yield f"{counted(len(silent), 'device is', 'devices are')} silent: {_named(silent)}."
    if len(report.groups) > 1 and (worst := report.groups[0]).group and worst.met < worst.devices:
        met = f"{worst.met:,} of {worst.devices:,}"
        yield f"The weakest group is {worst.group}, where {met} met the target."
    if readings := sum(device.readings for device in report.nodes):
        outliers = sum(device.outliers for device in report.nodes)
        yield f"Of {counted(readings, 'reading')}, {outliers:,} looked wrong."


def _on_receivers(report: Report) -> Iterator[str]:
    if not report.receivers:
        return
    if failed := [receiver for receiver in report.receivers if receiver.outages]:
        longest = max(failed, key=_seconds_down)
        yield (
            f"{len(failed):,} of {counted(len(report.receivers), 'receiver')} went down, "
            f"{longest.label} for {duration(_seconds_down(longest))} in all."
        )
    else:
        yield "No receiver went down."
    if down := [receiver.label for receiver in report.receivers if receiver.down_since is not None]:
        yield f"Still down: {_named(down)}."
    if faded := [receiver for receiver in report.receivers if has_faded(receiver)]:
        losses = [f"{one.label} by {-(one.signal_change or 0):.0f}\xa0dB" for one in faded]
        yield f"The signal has weakened at {_named(losses)}."
    needed = max(report.receivers, key=lambda receiver: len(receiver.dependants))
    if needed.dependants and len(report.receivers) > 1:
        devices = counted(len(needed.dependants), "device")
        yield f"Without {needed.label}, the most needed receiver, {devices} would miss the target."


def _seconds_down(receiver: Receiver) -> float:
    return sum(until - since for since, until in receiver.outages)


def _on_incidents(report: Report) -> Iterator[str]:
    if not (serious := [incident for incident in report.incidents if incident.severity != "info"]):
        yield "No incident needed attention."
        return
    critical = sum(incident.severity == "critical" for incident in serious)
    still_open = sum(incident.until is None for incident in serious)
    yield (
        f"{counted(len(serious), 'incident')} needed attention: "
        f"{critical:,} critical, and {still_open:,} still open."
    )
    if outages := [incident for incident in serious if incident.rule == "network_silent"]:
        seconds = sum(
            min(outage.since + outage.duration, report.until) - max(outage.since, report.since)
            for outage in outages
        )
        yield f"Nothing arrived from the network for {duration(max(seconds, 0))}."


def _on_batteries(report: Report) -> Iterator[str]:
    if due := [battery for battery in report.batteries if is_due(battery)]:
        days = due[0].days_left
        left = f", with about {duration(days * DAY)} left" if days else ""
        left = ", which is probably flat" if days == 0 else left
        batteries = counted(len(due), "battery needs", "batteries need")
        first = "first " if len(due) > 1 else ""
        yield f"{batteries} replacing, {first}that of {due[0].label}{left}."


def _caveats(report: Report) -> Iterator[str]:
    uncounted = sum(d.sent is None and d.received + d.readings > 0 for d in report.nodes)
    if uncounted:
        devices = counted(uncounted, "device has", "devices have")
        yield f"{devices} no frame counter, so only silence counts against the target there."
    if report.passers_by:
        yield f"{counted(report.passers_by, 'passer-by is', 'passers-by are')} left out."


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return ", ".join(names[:NAMED]) + more
