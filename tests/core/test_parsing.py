import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.messages import limits
from motewatch.messages.columns.decoding import decode
from motewatch.messages.inputs import INPUTS
from motewatch.parsing import parse

GOOD = {
    "packets": {"src": "a", "dst": "b", "seq": 1},
    "readings": {"node": "a", "heat": 1.5},
    "ranges": {"src": "a", "dst": "b", "range": 2},
    "scans": {"node": "a", "rssi": {"ap": -50}},
    "survey": {"x": 1, "y": 2, "rssi": {"ap": -50}},
    "anchors": {"node": "a", "x": 1, "y": 2},
    "rooms": {"room": "Hall", "corners": [[0, 0], [4, 0], [4, 3]]},
    "labels": {"node": "a", "label": "normal"},
    "devices": {"node": "a", "name": "Attic"},
    "acknowledgements": {"incident": "a1", "snooze": 60},
    "maintenance": {"group": "north", "until": 200},
    "away": {"reason": "restart"},
}
FIELDS = sorted({name for spec in INPUTS.values() for name in spec.columns})
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
JSON = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4)
    ),
    max_leaves=8,
)


def parsed(kind, *bodies):
    payloads = [body if isinstance(body, bytes) else json.dumps(body).encode() for body in bodies]
    return parse(kind, payloads, [100.0 + at for at in range(len(bodies))])


@pytest.mark.parametrize("kind", INPUTS)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(junk=JSON | st.binary(max_size=20), field=st.sampled_from(FIELDS), value=JSON)
def test_nothing_costs_the_good_rows_around_it(kind, junk, field, value):
    good = GOOD[kind]
    result = parsed(kind, good, junk, [good, good | {field: value}, good])
    assert result.rows.schema == INPUTS[kind].schema
    assert {0, result.ends[1], result.ends[2] - 1} <= set(result.rows["row"])
    assert all(at > 0 and reason for at, reason in result.rejected)


SPELLED = st.sampled_from(["4.5", "7", "", "2023-11-14T22:13:20.123456789Z", 2**63, 2**53 + 1, 3.0])


@pytest.mark.parametrize("kind", [kind for kind, spec in INPUTS.items() if not spec.long])
@settings(derandomize=True, deadline=None, max_examples=200)
@given(data=st.data())
def test_a_row_is_read_alike_whatever_comes_with_it(kind, data):
    fields = st.sampled_from(list(INPUTS[kind].columns))
    changes = st.lists(st.dictionaries(fields, SCALARS | SPELLED, max_size=2), max_size=3)
    rows = [GOOD[kind] | change for change in data.draw(changes)]
    alone, with_junk = parsed(kind, rows, *rows), parsed(kind, rows, *rows, b"junk")
    assert alone.rows.equals(with_junk.rows)
    assert alone.rejected == [fault for fault in with_junk.rejected if fault[0] <= len(rows)]


def test_dates_and_numbers_as_ids_need_no_dict_for_each_row():
    row = {"src": 7, "dst": "gw", "time": "2023-11-14T22:13:20Z", "rssi": "n/a"}
    columns, counts = decode("packets", [json.dumps(body).encode() for body in ([row] * 2, row)])
    assert columns.select("src", "time", "rssi").rows() == [("7", 1.7e9, None)] * 3
    assert counts == [2, 1]


def test_faults_and_arrivals_keep_their_payloads_in_a_large_batch():
    full = [GOOD["packets"]] * 9000
    result = parsed("packets", full, full, full, b"junk", full, full, [{"src": "", "dst": "b"}])
    assert [at for at, _ in result.rejected] == [3, 6]
    assert result.rows["row"].to_list() == list(range(45_000))
    assert result.rows["time"][::9000].to_list() == [100, 101, 102, 104, 105]


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        (1700000000.5, 1700000000.5),
        (1700000000500, 1700000000.5),
        ("2023-11-14T22:13:20.5Z", 1700000000.5),
        ("2023-11-14T23:13:20.500000000+01:00", 1700000000.5),
        ("2023-11-14 22:13:20", 1700000000),
        (0, 0),
        (None, 100),
    ],
)
def test_a_time_is_unix_seconds_however_it_is_written(written, seconds):
    assert parsed("packets", GOOD["packets"] | {"time": written}).rows["time"][0] == seconds


@pytest.mark.parametrize("rssi", [255, 127, "n/a", float("nan"), float("inf"), [1], None, 10**400])
def test_an_impossible_signal_is_null_and_its_frame_counts(rssi):
    result = parsed("packets", GOOD["packets"] | {"rssi": rssi, "snr": "4.5"})
    assert result.rows.select("seq", "rssi", "snr").rows() == [(1, None, 4.5)]


def test_payloads_cannot_borrow_brackets_from_each_other():
    result = parsed("packets", b'[{"src":"a","dst":"b"}', b'{"src":"c","dst":"d"}]')
    assert (len(result.rows), len(result.rejected)) == (0, 2)


def padded(size):
    return json.dumps(GOOD["packets"]).encode().ljust(size)


@pytest.mark.parametrize(
    ("kind", "limit", "make", "named"),
    [
        ("packets", limits.PAYLOAD_BYTES, padded, "1 MiB"),
        ("away", limits.PAYLOAD_ROWS, lambda n: [{}] * n, "10,000 rows"),
        ("packets", limits.ID_CHARACTERS, lambda n: {"src": "温" * n, "dst": "b"}, "128 char"),
        (
            "readings",
            limits.ATTRIBUTES,
            lambda n: {"node": "a", **{f"v{i}": i for i in range(n)}},
            "64 attributes",
        ),
        (
            "scans",
            limits.ACCESS_POINTS,
            lambda n: {"node": "a", "rssi": {str(i): -50 for i in range(n)}},
            "1,000 access points",
        ),
    ],
)
def test_a_limit_admits_itself_and_names_itself_past_that(kind, limit, make, named):
    assert parsed(kind, make(limit)).rejected == []
    for size in limit + 1, limit * 20:
        result = parsed(kind, make(size), GOOD[kind])
        ((at, reason),) = result.rejected
        assert (at, len(result.rows)) == (0, 1)
        assert named in reason


def test_a_reading_may_be_nested_or_written_as_text():
    row = {"node": "a", "t": "21,5", "air": {"rh": "40 %"}, "on": True, "mode": "eco", "x": None}
    result = parsed("readings", row)
    assert result.rows.select("name", "value").rows() == [("t", 21.5), ("air.rh", 40), ("on", 1)]
    assert result.rejected == []


def test_a_signal_may_have_a_unit_or_a_decimal_comma():
    result = parsed("packets", GOOD["packets"] | {"rssi": "-87 dBm", "snr": "4,5"})
    assert result.rows.select("rssi", "snr").rows() == [(-87, 4.5)]


@pytest.mark.parametrize(
    ("kind", "bad", "reason"),
    [
        ("readings", {"node": "b", "t": "warm"}, "row 2: none of its values is a number"),
        ("readings", {"node": "b", "p": "1,013"}, "row 2: p is left out: the comma in '1,013'"),
        ("readings", {"t": 1}, "row 2: node: missing"),
        ("readings", 7, "row 2: a row must be a JSON object"),
        ("packets", {"src": "a", "dst": "b", "time": "noon"}, "row 2: time: must be Unix seconds"),
        ("packets", {"src": "a", "dst": "b", "seq": -1}, "seq: must not be negative"),
        ("survey", {"x": 1, "y": 2, "ap": -50}, "row 2: rssi: missing"),
        ("rooms", {"room": "Hall"}, "corners: missing"),
    ],
)
def test_a_reason_is_plain_and_shows_the_row(kind, bad, reason):
    result = parsed(kind, [GOOD[kind], bad])
    ((_, told),) = result.rejected
    assert told.startswith(reason) and told.endswith(json.dumps(bad, separators=",:"))
    assert result.rows["row"].to_list() == [0]


def test_an_ambiguous_value_costs_only_itself():
    result = parsed("readings", {"node": "a", "t": 2, "p": "1,013"})
    assert (result.rows["name"].to_list(), len(result.rejected)) == (["t"], 1)


def test_rows_of_one_array_with_no_time_all_count():
    result = parsed("readings", [GOOD["readings"]] * 1000)
    assert result.rows["row"].to_list() == list(range(1000))


@pytest.mark.parametrize(
    ("signal", "snr"),
    [
        ({"snr": 55.5, "sf": 9}, -8.5),
        ({"snr": 60, "rssi": -118}, -4),
        ({"snr": 90, "sf": 9}, None),
        ({"snr": 12, "rssi": -118, "sf": 9}, 12),
        ({"snr": 55, "rssi": -40}, 55),
        ({"snr": 55}, 55),
    ],
)
def test_an_snr_that_lost_its_sign_gets_it_back(signal, snr):
    assert parsed("packets", GOOD["packets"] | signal).rows["snr"][0] == snr


@pytest.mark.parametrize("place", [(0, 0), (1e-6, 1e-6), (91, 5), (45, None)])
def test_a_frame_with_no_gps_fix_counts_and_has_no_place(place):
    row = GOOD["packets"] | dict(zip(("latitude", "longitude"), place, strict=True))
    assert parsed("packets", row).rows.select("latitude", "longitude").rows() == [(None, None)]
