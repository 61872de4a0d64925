"""Reading a snapshot of format 1, whose records were flat and had other names."""

from functools import reduce
from operator import getitem
from typing import Any

from numpy.typing import NDArray

from motewatch.links.counting.jumps import Counter
from motewatch.links.records import LinkRecord, NodeRecord, SiteRecord, Stream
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
    paces=pace.steps held=holder likely=likely_step latest=spoke earlier=spoke_before"""
_NODE = """
    links=first_link stream receiver.heard heard_time=receiver.time hearings=receiver.gaps.count
    interval=receiver.gaps.mean receiver.gaps.longest receiver.senders
    decent=receiver.reliable_senders receiver.missed receiver.returned"""
_SITE = """
    held=holders blindness.aways frames=blindness.holes.count blindness.heard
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
        "counters": (Counter, _COUNTER),
        "nodes": (NodeRecord, _NODE),
    }
    converted = {
        name: state[name] | {"rows": _converted(state[name]["rows"], *layout)}
        for name, layout in tables.items()
    }
    return state | converted | {"site": _converted(state["site"], SiteRecord, _SITE)}


def _converted(old: NDArray[Any], record: type[Record], moves: str) -> NDArray[Any]:
    entries = (entry.rpartition("=") for entry in moves.split())
    paths = {name or path.split(".")[-1]: path for name, _, path in entries}
    rows = record.blank(len(old))
    copy_fields(rows, old[[name for name in old.dtype.names or () if name not in paths]])
    for name, path in paths.items():
        field: Any = reduce(getitem, path.split("."), rows)
        field[:] = old[name] - 1 if path in _COUNTED_FROM_1 else old[name]
    return rows
