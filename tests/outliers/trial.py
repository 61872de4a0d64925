"""Runs the processor on the simulator, and holds its messages against the truth."""

from collections import Counter

import polars as pl

from motewatch.outliers.processor import OutlierProcessor
from motewatch.outliers.settings import OutlierSettings
from motewatch_simulator.scenario import Scenario
from motewatch_simulator.simulator import START, Simulator
from motewatch_simulator.trace import simulate

HOUR = 3600
KINDS = ("spike", "noise", "stuck", "bias", "drift")
QUIET = Scenario().vary(radio={"period": 10_000, "wifi": []})
"""The default network, with next to no packets to simulate."""


def eventful(**drift):
    """That network with every kind of fault and real events. `drift` may give its drifts a size."""
    script = [
        *(
            {"at": (4 + at) * HOUR, "every": 7 * HOUR, "jitter": 0.3, "action": "fault", "kind": k}
            | (drift if k == "drift" else {})
            for at, k in enumerate(KINDS)
        ),
        {"at": 20 * HOUR, "every": 20 * HOUR, "action": "fault", "kind": "battery"},
        {"at": 3 * HOUR, "every": 5 * HOUR, "jitter": 0.3, "action": "event"},
    ]
    return QUIET.vary(script=script)


def run(scenario, seed, seconds):
    """What the simulator gave, and the outliers reported. Each seed starts at another hour."""
    frames = Simulator(scenario, seed, START + 5 * HOUR * seed).advance(seconds)
    outputs = OutlierProcessor(OutlierSettings()).process("readings", frames["readings"])
    return frames, outputs["outliers"].to_dicts() if "outliers" in outputs else []


def tally(frames, reports):
    """Counts of faults (in all and by kind), of real events, and of what became of them."""
    counts, end = Counter(), frames["readings"]["time"].max()
    alarms = [report for report in reports if report["kind"] != "event"]
    # Dawn and dusk are real events too, but not among those that the script makes.
    events = [each for each in reports if each["kind"] == "event" and each["attribute"] != "light"]
    spans = frames["truth/faults"].group_by("node", "since", "kind").agg(pl.col("time").max())
    true = set()
    for node, since, kind, until in spans.rows():
        own = [a for a in alarms if a["node"] == node and since <= a["time"] <= until]
        true |= {alarm["id"] for alarm in own}
        # One that the end of the run cut short had no fair chance.
        if until < end - 60:
            counts.update({"faults": 1, "found": bool(own), kind: 1, f"{kind} found": bool(own)})
    false = [alarm for alarm in alarms if alarm["id"] not in true]
    counts.update({"false alarms": len(false), "event reports": len(events)})
    for event in frames["truth/events"].filter(pl.col("until") < end).to_dicts():
        felt, since, until = set(event["nodes"]), event["time"], event["until"]
        told = [e for e in events if since <= e["time"] <= until and felt & set(e["nodes"])]
        blamed = [a for a in false if since <= a["time"] <= until and a["node"] in felt]
        counts.update({"events": 1, "as events": bool(told), "as faults": bool(blamed)})
        counts["more than once"] += len(told) > 1
    return counts


def planted(name, seed, **size):
    """Counts of the sensor and battery faults in `town` or `home`, and of what was told of them."""
    trace, processor, told = (
        simulate(name, seed=seed, **size),
        OutlierProcessor(OutlierSettings()),
        [],
    )
    for kind, frame in trace.batches(seconds=24 * HOUR):
        if kind == "readings":
            told += processor.process(kind, frame).get("transitions", pl.DataFrame()).to_dicts()
    counts, true = Counter(), set()
    for incident in trace.incidents.to_dicts():
        subject, rule, until = incident["subject"], incident["rule"], incident["until"] or 1e18
        own = [t for t in told if (t["subject"], t["condition"]) == (subject, rule)]
        own = [each for each in own if incident["since"] <= each["time"] <= until]
        true |= {each["id"] for each in own}
        if rule == "sensor_faulty":
            held = bool(own) and all(each["active"] for each in own)
            counts.update({"faults": 1, "found": bool(own), "held": held})
        elif rule == "battery_low":
            counts.update({"batteries": 1, "batteries told": bool(own)})
    false = [
        t for t in told if t["active"] and t["id"] not in true and t["condition"] != "shared_event"
    ]
    counts["false"] = len({(each["subject"], each["since"]) for each in false})
    return counts
