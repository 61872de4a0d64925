"""Reading a snapshot of format 1, whose records were flat and had other names."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from motewatch.links.health.presence import CROWD
from motewatch.links.records.counters import Counter
from motewatch.links.records.links import LinkRecord, Stream
from motewatch.links.records.nodes import NodeRecord
from motewatch.links.records.site import SiteRecord
from motewatch.messages.limits import FORGET_SECONDS
from motewatch.stream.processor import State
from motewatch.stream.records import Record
from motewatch.stream.table import copy_fields

# Each entry is `old=new`, or `new` where the last part of that is the old name.
_LINK = """
    chained=listed next=next_of_stream sibling=next_of_sender held=holds next_held=next_holder
    decent=reliable missed=lost_in_a_row due=since_step news=heard_since_step
    window.frames window.slot window.sums window.counts
    losses.figure recent=losses.signal loss_level=losses.level outage=losses.in_outage
    losses.outage_end forecast=forecast.prr forecast.low forecast.high forecast.averages
    forecast.levels forecast.swing forecast.signals forecast.outcomes forecast.error
    forecast.errors forecast.weights forecast.inputs memos=forecast.kept"""
_STREAM = "links=first_link gap=longest_loss blind_until=last_blind"
_COUNTER = """
    run.frame run.seq run.time run.start former_frame=former.frame former_seq=former.seq
    former_time=former.time former_start=former.start floor=lowest spare=unused first=first_time
    trusted=trusted_time stamped=first_at_time pace=pace.period pace.jitter grain=pace.resolution
    paces=pace.steps held=holder likely=likely_step latest=spoke"""
_NODE = """
    links=first_link stream receiver.heard heard_time=receiver.time hearings=receiver.frames
    interval=receiver.gaps.mean receiver.gaps.longest receiver.senders
    decent=receiver.reliable_senders receiver.missed receiver.returned seen=last_age"""
_SITE = """
    held=holders blindness.aways frames=blindness.holes.count
    interval=blindness.holes.mean blindness.holes.longest blindness.loss blind_time=blindness.total
    levels.windows levels.working levels.enough model.correction model.correction_squares
    model.widths model.width_squares model.stretch"""
_COUNTED_FROM_1 = {
    *("next_of_stream", "next_of_sender", "next_holder", "losses.figure"),
    *("first_link", "holder", "stream"),
}


def from_format_1(state: State) -> State:
    tables: dict[str, tuple[type[Record], str]] = {
        "links": (LinkRecord, _LINK),
        "streams": (Stream, _STREAM),
        "nodes": (NodeRecord, _NODE),
    }
    old_site, clock = state["site"][0], state["clock"]["site"][0]
    new = {
        name: state[name] | {"rows": _converted(state[name]["rows"], *layout)}
        for name, layout in tables.items()
    }
    site = _converted(state["site"], SiteRecord, _SITE)
    line, now = site["timeline"], clock["elapsed"] - old_site["paused"]
    line["now"] = line["age"] = now
    line["time"], line["blind_time"] = clock["time"], old_site["blind_time"]
    site["calendar"]["time"] = clock["time"]

    nodes, streams, links = (new[name]["rows"] for name in ("nodes", "streams", "links"))
    nodes["resident"], nodes["first_age"] = nodes["known"], -FORGET_SECONDS
    nodes["sent_time"][nodes["first_link"] < 0] = np.nan
    receiver = nodes["receiver"]
    receiver["time"][receiver["frames"] == 0] = np.nan
    receiver["gaps"]["count"] = receiver["frames"]
    nodes["reached"] = nodes["last_age"]
    nodes["described_time"] = np.nan_to_num(clock["time"])
    streams["counter"] = _converted(state["counters"]["rows"], Counter, _COUNTER)
    streams["habit"]["period"], streams["hearers"] = streams["pace"], CROWD
    streams["first_missed"] = streams["last_blind"] + 1
    # It kept no totals for a sender. Those of its best link are the least that they can be.
    best = np.argsort(links["received"])
    nodes["received"][links["src"][best]] = links["received"][best]
    links["newest"] = streams["frame"][links["stream"]]
    if len(waiting := np.flatnonzero(streams["closed"] < streams["frame"])):
        streams["queued"][waiting] = streams["opened"][waiting]
        streams["next_queued"][waiting[:-1]] = waiting[1:]
        site["first_queued"], site["last_queued"] = waiting[0], waiting[-1]
    return {
        "packets": state | new | {"site": site},
        "descriptions": {node: {"name": name} for node, name in state["names"].items()},
        "reason": state["reason"],
    }


def _converted(old: NDArray[Any], record: type[Record], moves: str) -> NDArray[Any]:
    entries = (entry.rpartition("=") for entry in moves.split())
    paths = {name or path.split(".")[-1]: path for name, _, path in entries}
    rows = record.blank(len(old))
    copy_fields(rows, old[[name for name in old.dtype.names or () if name not in paths]])
    for name, path in paths.items():
        field: Any = rows
        for part in path.split("."):
            field = field[part]
        field[:] = old[name] - 1 if path in _COUNTED_FROM_1 else old[name]
    return rows
