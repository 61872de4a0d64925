"""Reading the alerts job's snapshots of format 1."""

from motewatch.alerts import incidents
from motewatch.alerts.messages import OpenAlert
from motewatch.alerts.open_incidents import Case
from motewatch.messages.outputs import Transition
from motewatch.stream.processor import State

CONFIRMED_WITHIN = 2 * 86_400.0
"""Seconds in which the other workers, some of which must learn anew, find what is still wrong."""


def from_format_1(state: State) -> State:
    """Its mutes and clock, and each of its open alerts as an incident with that same alert."""
    listened, now, ticked = state["timeline"]["clocks"]
    raised = [trouble for trouble in state["ledger"]["troubles"] if trouble["alert"]]
    return {
        "cases": [_case(trouble, listened + CONFIRMED_WITHIN).model_dump() for trouble in raised],
        "clock": {"now": now, "listened": listened, "ticked": ticked},
        "silencing": {"mutes": list(state["ledger"]["mutes"].values()), "windows": []},
    }


def _case(trouble: State, lapses: float) -> Case:
    start = Transition(condition=trouble["rule"], since=trouble["time"], active=True, **trouble)
    incident = incidents.opened(start, incidents.Directory())
    incident.message = trouble["message"]
    alert = OpenAlert(alert=trouble["alert"], incident=incident.id, **incident.model_dump())
    return Case(incident=incident, transition=start, alert=alert, lapses=lapses)
