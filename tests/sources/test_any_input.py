"""Whatever arrives, an adapter gives native rows or a refusal, and carries on."""

import json
import tracemalloc
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch import parsing
from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch_services.sources.source import Memory
from tests.sources.traffic import GOOD, T0, Feed, chirpstack

leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
extremes = st.sampled_from([10**400, -1e308, "0001-01-01T00:00:00+23:00", "x" * 300, "\0", "NaN"])
values = st.recursive(
    leaves | extremes,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=5,
)


@st.composite
def damaged(draw, value):
    """`value` with one part, at any depth, replaced or removed."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 5)) == 0:
        return draw(values)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = draw(damaged(value[key]))
    if draw(st.integers(0, 5)) == 0:
        del copy[key]
    return copy


@pytest.mark.parametrize("kind", GOOD)
@settings(derandomize=True, deadline=None, max_examples=150)
@given(data=st.data())
def test_damaged_messages_and_arbitrary_bytes_do_no_harm(kind, data):
    feed = Feed(kind)
    topic, good = data.draw(st.sampled_from(GOOD[kind]))
    payload = data.draw(st.one_of(damaged(good), damaged(good), damaged(good), st.binary()))
    topic += data.draw(st.sampled_from(["", "", "", "", "/", "/x"]))
    try:
        rows = feed((topic, payload))
    except Refusal as refusal:
        assert "\n" not in str(refusal)
    else:
        for name, found in rows.items():
            assert parsing.validate(name, found)[1] == []
    later = json.loads(json.dumps(GOOD[kind][0]).replace("T08:", "T09:").replace("991", "992"))
    assert feed(later, arrival=T0 + 3600).keys() & {"packets", "ranges"}


@pytest.mark.parametrize("kind", GOOD)
def test_good_messages_pass_the_native_rules(kind):
    found = [item for message in GOOD[kind] for item in Feed(kind)(message).items()]
    assert found
    for name, rows in found:
        assert parsing.parse(name, [json.dumps(rows).encode()], [0.0]).rejected == []


@pytest.mark.parametrize("kind", GOOD)
def test_the_limit_on_a_payload(kind):
    topic, good = GOOD[kind][0]
    assert Feed(kind)((topic, json.dumps(good).ljust(limits.PAYLOAD_BYTES)))
    with pytest.raises(Refusal, match="1 MiB"):
        Feed(kind)((topic, json.dumps(good).ljust(20 * limits.PAYLOAD_BYTES)))


@pytest.mark.parametrize("kind", GOOD)
def test_deep_nesting_is_refused(kind):
    with pytest.raises(Refusal, match="not JSON"):
        Feed(kind)((GOOD[kind][0][0], '{"a":' * 100_000))


def test_a_long_name_over_many_values_does_not_multiply():
    message = chirpstack(object={"k" * 400_000: {str(n): 1 for n in range(30_000)}})
    tracemalloc.start()
    with suppress(Refusal):
        Feed("chirpstack")(message)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


def test_memory_forgets_what_was_written_longest_ago():
    memory = Memory()
    memory.capacity = 2
    for key in "abac":
        memory.put(key, key)
    assert [memory.get(key) for key in "abc"] == ["a", None, "c"]
