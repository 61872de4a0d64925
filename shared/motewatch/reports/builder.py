"""From a site's history to its report."""

from collections.abc import Collection, Sequence

from motewatch.alerts.messages import NETWORK
from motewatch.errors import Refusal
from motewatch.outliers.messages import Battery
from motewatch.reports import devices
from motewatch.reports.evidence import Evidence
from motewatch.reports.history import DAY, History, Span
from motewatch.reports.model import DEFAULT_TARGET, ListedBattery, ListedIncident, Report
from motewatch.reports.receivers import receivers
from motewatch.reports.summary import summary


def build(
    history: History,
    site: str,
    since: float | None = None,
    until: float | None = None,
    target: float = DEFAULT_TARGET,
    groups: Sequence[str] = (),
) -> Report:
    """The report on a span, by default the whole history, and on some `groups` or on all."""
    check_target(target)
    span = Span.of(history, since, until)
    evidence = Evidence(history, span)
    senders = {n for n in devices.senders(evidence) if not groups or evidence.group(n) in groups}
    passers_by = {node for node in senders if devices.is_passer_by(evidence, node)}
    nodes = senders - passers_by
    listed = devices.devices(evidence, nodes, target)
    hearing = receivers(evidence, listed, target, whole_site=not groups)
    subjects = nodes | {receiver.node for receiver in hearing} | {NETWORK}
    report = Report(
        site=site,
        only_groups=list(groups),
        since=span.since,
        until=span.until,
        target=target,
        totals=devices.totals(evidence, listed),
        passers_by=len(passers_by & evidence.node_sums.keys()),
        nodes=listed,
        groups=devices.groups(evidence, listed),
        receivers=hearing,
        incidents=_incidents(evidence, subjects if groups else None),
        batteries=_batteries(evidence, nodes),
        period=span.period,
        periods=devices.periods(evidence, listed),
    )
    report.summary = summary(report)
    return report


def check_target(target: float) -> None:
    if not 0 < target <= 1:
        raise Refusal(f"target: must be a share above 0 and up to 1, such as 0.95 (got {target:g})")


def _incidents(evidence: Evidence, subjects: Collection[str] | None) -> list[ListedIncident]:
    """Those that overlap the span and concern any of `subjects`, or with None, anybody."""
    span, found = evidence.span, []
    for incident in evidence.incidents:
        since, until = incident.since, incident.until
        concerned = incident.subject, *(incident.nodes or ())
        overlaps = since < span.until and (until is None or until >= span.since)
        if overlaps and (subjects is None or any(node in subjects for node in concerned)):
            duration = (max(since, evidence.latest) if until is None else until) - since
            name = evidence.name(incident.subject) or incident.name
            found.append(ListedIncident(**vars(incident) | {"duration": duration, "name": name}))
    return sorted(found, key=lambda incident: (incident.since, incident.subject, incident.id))


def _batteries(evidence: Evidence, nodes: Collection[str]) -> list[ListedBattery]:
    return [
        ListedBattery(
            node=node,
            name=evidence.name(node),
            group=evidence.group(node),
            level=battery.level,
            days_left=_days_left(battery, evidence.latest),
            low=battery.state == "low",
        )
        for battery in sorted(evidence.batteries, key=lambda one: (one.priority, one.node))
        if (node := battery.node) in nodes and node not in evidence.retired
    ]


def _days_left(battery: Battery, now: float) -> float | None:
    """A battery's own figure counts from its last reading, which may be days old."""
    age = max(now - battery.time, 0) / DAY
    return None if battery.days_left is None else max(battery.days_left - age, 0)
