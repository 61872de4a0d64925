import json

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch import parsing
from motewatch.messages import limits
from motewatch.messages.columns import wire

ids = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=5)
signal = st.floats(-120, 0)
named = st.dictionaries(ids.filter(lambda name: name not in ("node", "time")), signal, max_size=3)
time = st.floats(0, 2e9)
ROWS = {
    "packets": st.fixed_dictionaries(
        {"src": ids, "dst": ids, "time": time},
        optional={"seq": st.integers(0, 2**63 - 1), "rssi": signal, "session": ids},
    ),
    "readings": st.builds(
        lambda node, at, more: {"node": node, "time": at, **more}, ids, time, named
    ),
    "scans": st.fixed_dictionaries({"node": ids, "time": time, "rssi": named}),
    "survey": st.fixed_dictionaries({"x": signal, "y": signal, "rssi": named}),
    "devices": st.fixed_dictionaries(
        {"node": ids, "time": time}, optional={"joined": st.booleans()}
    ),
}


def parsed(kind, payloads):
    result = parsing.parse(kind, payloads, [0.0] * len(payloads))
    assert result.rejected == []
    return result.rows


@pytest.mark.parametrize("kind", ROWS)
@settings(derandomize=True, deadline=None, max_examples=30)
@given(data=st.data(), size=st.integers(1, 4))
def test_payloads_parse_back_to_the_same_rows(kind, data, size):
    frame = parsed(kind, [json.dumps(data.draw(st.lists(ROWS[kind], max_size=6))).encode()])
    assert parsed(kind, list(wire.payloads(kind, frame, size))).equals(frame)


@pytest.mark.parametrize("src", ["a", "é" * 128])
def test_payloads_keep_within_the_limits(src):
    frame = pl.DataFrame({"src": src, "dst": "b", "seq": range(limits.PAYLOAD_ROWS + 1)})
    assert parsed("packets", list(wire.payloads("packets", frame, 10**6)))["seq"].equals(
        frame["seq"]
    )
