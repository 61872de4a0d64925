"""Holding the incidents that are reported on the town or the home against those planted in it."""

from dataclasses import dataclass, field
from math import inf

from motewatch_simulator.trace import simulate
from tests.alerts.pipeline import Workers

HOUR, DAY = 3600.0, 86_400.0


@dataclass
class Outcome:
    delays: list[tuple[str, float, bool]] = field(default_factory=list)
    """For each planted incident that was reported once: its kind, the delay, and if in time."""
    missed: list[dict] = field(default_factory=list)
    repeated: list[dict] = field(default_factory=list)
    false: list[dict] = field(default_factory=list)
    """The reported incidents above `info` that match no planted one."""


def score(kind, seed, days, **options):
    trace, workers = simulate(kind, seed, days, **options), Workers()
    for batch in trace.batches(6 * HOUR):
        workers.take(*batch)
        workers.tick(0.0)
    reported, outcome = list(workers.site.incidents.values()), Outcome()
    periods, explained = dict(trace.nodes["node", "period"].rows()), set()
    for planted in trace.incidents.iter_rows(named=True):
        found = [incident for incident in reported if _matches(incident, planted)]
        explained |= {incident["id"] for incident in found}
        if len(found) == 1:
            delay = found[0]["detected"] - planted["since"]
            in_time = delay <= _allowed(planted, periods.get(planted["subject"]))
            outcome.delays.append((planted["kind"], delay, in_time))
        else:
            (outcome.repeated if found else outcome.missed).append(planted)
    outcome.false = [i for i in reported if i["id"] not in explained and i["severity"] != "info"]
    return outcome


def _matches(incident, planted):
    same = (incident["subject"], incident["rule"]) == (planted["subject"], planted["rule"])
    overlap = incident["since"] <= (planted["until"] or inf)
    return same and overlap and planted["since"] <= (incident["until"] or inf)


def _allowed(planted, period):
    """A gateway's outage within 15 minutes, a dead device in ten periods, the rest in a day."""
    if planted["rule"] == "receiver_down":
        return 15 * 60
    return 10 * period if planted["rule"] == "node_silent" and period else DAY
