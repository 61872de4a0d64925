"""How severe each kind of incident is, how it is put in words, and what to do about it."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from motewatch.alerts.messages import Severity
from motewatch.messages.outputs import Transition


class Wording(NamedTuple):
    """`clauses` make up the message. One is left out if a figure that it needs is unknown."""

    severity: Severity
    clauses: tuple[str, ...]
    advice: str
    ended: str


_WASTE = ", wasting {wasted_airtime} of airtime a day"

RULES = {
    "network_silent": Wording(
        "critical",
        ("Nothing is arriving from the network", "; it affects {nodes}"),
        "Check the network server or coordinator, and its connection to the broker.",
        "The network is heard again",
    ),
    "receiver_down": Wording(
        "critical",
        ("{name} has stopped receiving", "; it is needed by {nodes}"),
        "Check its power and its backhaul.",
        "{name} is receiving again",
    ),
    "receiver_degraded": Wording(
        "warning",
        ("{name} hears everybody", " {drop_db:.0f} dB", " worse than before"),
        "Check its antenna, cable and connectors for damage or water.",
        "{name} hears as well as before",
    ),
    "area_degraded": Wording(
        "warning",
        ("Frames are being lost in one area", "; it affects {nodes}"),
        "Look for a new transmitter in that area, or change the channel.",
        "Delivery in the area is back to normal",
    ),
    "node_silent": Wording(
        "warning",
        ("{name} is silent", "{because}", "; it used to send about every {pace}"),
        "Check its battery, and that it is still in place.",
        "{name} is heard again",
    ),
    "delivery_degraded": Wording(
        "warning",
        (
            "{name} is losing frames",
            "{because}",
            ": {delivery:.0%} arrive",
            ", and {forecast:.0%} are forecast to",
        ),
        "Move it or its antenna, or add a receiver near it.",
        "{name} delivers its frames again",
    ),
    "rejoin_loop": Wording(
        "warning",
        ("{name} keeps rejoining the network", ", {joins_per_day:.0f} times a day", _WASTE),
        "Check its battery and firmware, and that it can hear the gateway's replies.",
        "{name} has stopped rejoining",
    ),
    "sends_too_often": Wording(
        "warning",
        (
            "{name} sends too often",
            ": about every {pace}",
            " instead of every {usual_pace}",
            _WASTE,
        ),
        "Check its reporting interval, before it drains its battery.",
        "{name} sends at its usual pace again",
    ),
    "high_spreading_factor": Wording(
        "info",
        (
            "{name} uses a higher spreading factor than it needs",
            ": SF{sf:.0f}",
            " at {rssi:.0f} dBm",
            ", where SF{sf_enough:.0f} would do",
            _WASTE,
        ),
        "Turn on adaptive data rate for it.",
        "{name} uses a spreading factor that suits its signal",
    ),
    "sensor_faulty": Wording(
        "warning",
        (
            "{name} has a faulty",
            " {detail}",
            " sensor",
            " ({cause})",
            ": it read {value}",
            " where {expected} was expected",
        ),
        "Check the sensor. If it is right, mark its readings as the new normal.",
        "The sensor of {name} is healthy again",
    ),
    "shared_event": Wording(
        "info",
        (
            "Several sensors saw the same change",
            " in {detail}",
            ", most of all {name}",
            ": from {expected} to {value}",
        ),
        "Nothing, if it was expected: the change is real.",
        "The change around {name} has settled",
    ),
    "value_limit": Wording(
        "warning",
        ("{name} is past a limit", ": {detail}", "; it read {value}"),
        "Check what it measures.",
        "{name} is within its limit again",
    ),
    "battery_low": Wording(
        "warning",
        ("The battery of {name} is running out", ": {level:.0f}%", ", with {time_left} left"),
        "Replace or charge the battery.",
        "The battery of {name} is no longer running out",
    ),
    "node_moved": Wording(
        "warning",
        ("{name} has moved", " about {metres:,.0f} m"),
        "Check that it was meant to be moved.",
        "{name} has come to rest",
    ),
    "worker_offline": Wording(
        "critical",
        ("The {name} service is offline",),
        "Read its log, and start it again.",
        "The {name} service is online again",
    ),
}

BECAUSE = {
    "weak_signal": " because its signal is weak",
    "interference": " because of interference",
    "receiver_down": ", and so are its receivers",
    "offline": ", and its network calls it offline",
}
"""A radio transition's `cause`, as part of a sentence."""

UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
DURATIONS = {"pace", "usual_pace", "wasted_airtime"}
"""The figures that are in seconds."""
NEARLY_FLAT_DAYS = 1.0
"""With less left, a battery gets no figure: its device will soon be silent, and the words stay."""
NAMED_NODES = 6
"""The most affected nodes that a sentence names. More would bury the rest of it."""


def message(transition: Transition, names: Mapping[str, str]) -> str:
    """The sentence for a condition that holds, with each node called by its name.

    >>> silent = Transition(time=9, since=0, subject="a1", condition="node_silent", active=True,
    ...                     figures={"pace": 3599.52})
    >>> message(silent, {"a1": "Library"})
    'Library is silent; it used to send about every hour'
    """
    words, sentence = _words(transition, names), ""
    for clause in RULES[transition.condition].clauses:
        with suppress(KeyError):
            sentence += clause.format_map(words)
    return sentence


def duration(seconds: float) -> str:
    """A span of time in the largest unit that it fills, to the nearest half below ten of them.

    >>> [duration(seconds) for seconds in (0.25, 3599.52, 5500, 40 * 86_400)]
    ['0.25 seconds', '1 hour', '1.5 hours', '40 days']
    """
    for unit, length in UNITS:
        if (count := seconds / length) >= 0.95:
            count = round(count) if count >= 10 else round(2 * count) / 2
            return f"{count:,g} {unit}{'s' * (count != 1)}"
    return f"{seconds:.2g} seconds"


def _words(transition: Transition, names: Mapping[str, str]) -> dict[str, object]:
    """What is known of all that the clauses can ask for."""
    figures = {name: value for name, value in transition.figures.items() if value is not None}
    words: dict[str, object] = {
        **figures,
        "name": names.get(transition.subject, transition.subject),
        "detail": transition.detail,
        "cause": transition.cause,
        "because": BECAUSE.get(transition.cause or ""),
        "nodes": _listed([names.get(node, node) for node in transition.nodes or []]),
    }
    for name in figures.keys() & DURATIONS:
        words[name] = duration(figures[name])
        if name.endswith("pace"):  # "every hour", not "every 1 hour"
            words[name] = str(words[name]).removeprefix("1 ")
    if (days := figures.get("days_left")) is not None:
        about = f"about {duration(days * 86_400)}"
        words["time_left"] = "next to nothing" if days < NEARLY_FLAT_DAYS else about
    readings = {name: figures[name] for name in figures.keys() & {"value", "expected"}}
    for name, value in readings.items():
        words[name] = _reading(value, max(map(abs, readings.values())))
    if words.get("expected") == words.get("value"):  # as for a sensor stuck at a likely value
        words["expected"] = None
    return {name: word for name, word in words.items() if word is not None}


def _reading(value: float, largest: float) -> str:
    """To the decimal place that gives the `largest` number in its sentence four digits.

    >>> _reading(0.05392, 15.02), _reading(101_349.4, 101_349.4), _reading(-0.001, 20)
    ('0.05', '101,349', '0')
    """
    decimals = max(3 - Decimal(largest).adjusted(), 0)
    return f"{round(value, decimals):z,.15g}"


def _listed(names: list[str]) -> str | None:
    if len(names) > NAMED_NODES:
        return f"{len(names):,} devices, among them {', '.join(names[:NAMED_NODES])}"
    return ", ".join(names) or None
