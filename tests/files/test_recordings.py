"""The same traffic, saved in every way, gives the same rows in the order of their times."""

import csv
import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.errors import Refusal
from motewatch_services.files import chronology
from motewatch_services.files.contents import Files
from motewatch_services.files.formats import text
from motewatch_services.settings import Settings

T0 = 1_800_000_000
COUNTERS = [1, 2, 4]


def stamp(seconds):
    return datetime.fromtimestamp(T0 + seconds, UTC).isoformat()


def chirpstack(seq):
    return {
        "time": stamp(60 * seq),
        "deviceInfo": {"devEui": "d1"},
        "devAddr": "01",
        "fCnt": seq,
        "object": {"t": seq},
        "rxInfo": [{"gatewayId": "g1", "rssi": -90}],
    }


def tts(seq):
    heard = [{"gateway_ids": {"gateway_id": "g1"}, "rssi": -90}]
    uplink = {"f_cnt": seq, "rx_metadata": heard, "decoded_payload": {"t": seq}}
    ids = {"device_id": "d1"}
    return {"end_device_ids": ids, "received_at": stamp(60 * seq), "uplink_message": uplink}


def lines(objects, **layout):
    return "\n".join(json.dumps(one, **layout) for one in objects)


def event_table(events):
    rows = csv.writer(out := io.StringIO())
    rows.writerow(["time", "device_name", "dev_eui", "dev_addr", "f_cnt", "object", "rx_info"])
    for event in events:
        time = event["time"].replace("T", " ").removesuffix(":00")
        nested = json.dumps(event["object"]), json.dumps(event["rxInfo"])
        rows.writerow([time, "Shed", "d1", "01", event["fCnt"], *nested])
    return out.getvalue()


UP, STORED = [*map(chirpstack, COUNTERS)], [*map(tts, COUNTERS)]
TOPIC = "v3/app@ttn/devices/d1/up"
SAVED = {
    "ChirpStack's lines": lines(UP),
    "newest first": lines(UP[::-1]),
    "an array": json.dumps(UP),
    "an indented array": json.dumps(STORED, indent=2),
    "indented objects": lines(UP, indent=2),
    "the storage API": lines({"result": event} for event in STORED),
    "one result": json.dumps({"result": STORED}, indent=1),
    "the console": json.dumps([{"name": "as.up.data.forward", "data": e} for e in STORED[::-1]]),
    "event_up": event_table(UP[::-1]),
    "event_up in capitals": event_table(UP).replace("dev_eui", "DEV_EUI"),
    "a webhook's requests": lines({"headers": {}, "body": event} for event in STORED),
    "mosquitto_sub -v": "\n".join(f"{TOPIC} {json.dumps(event)}" for event in STORED),
    "mosquitto_sub -F %j": lines({"topic": TOPIC, "payload": json.dumps(e)} for e in STORED),
    "a folder": {f"{9 - n}.json": json.dumps(e, indent=n or None) for n, e in enumerate(UP)},
}


def saved(folder, content):
    path = folder / "saved"
    if isinstance(content, dict):
        path.mkdir()
        for name, own in content.items():
            (path / name).write_text(own)
    else:
        path.write_text(content)
    return path


@pytest.mark.parametrize("block", [2**22, 400])
@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, monkeypatch, way, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    files = Files(Settings())
    found = files.gathered(files.open(saved(tmp_path, SAVED[way]), None), "packets", "readings")
    assert found["packets"]["src", "dst", "seq", "time", "rssi"].rows() == [
        ("d1", "g1", seq, T0 + 60 * seq, -90) for seq in COUNTERS
    ]
    assert found["readings"]["name", "value"].rows() == [("t", seq) for seq in COUNTERS]
    assert not list(files.reports[0].remarks())


@pytest.mark.parametrize(
    "content",
    [
        '{"tst":"2027-01-15T08:00:00Z+0100","topic":"zigbee2mqtt/Big room","retain":1,'
        '"payload":"{\\"temperature\\":1}"}\n'
        '{"tst":"2027-01-15T09:00:00.000000Z+0100","topic":"zigbee2mqtt/Big room","retain":0,'
        '"payload":"{\\"temperature\\":2}"}',
        f'{{"tst":{T0},"topic":"zigbee2mqtt/Big room","retain":0,"payload":{{"temperature":2}}}}',
        f'{{"tst":{T0},"topic":"zigbee2mqtt/Big room",'
        '"payload_base64":"eyJ0ZW1wZXJhdHVyZSI6Mn0="}',
        '2027-01-15T09:00:00+0100 zigbee2mqtt/Big room {"temperature":2}',
        f'{{"timestamp":{T0}000,"topic":"zigbee2mqtt/Big room","payload":{{"temperature":2}}}}',
        'Timestamp,Topic,Payload\n15.01.2027 08:00,zigbee2mqtt/Big room,"{""temperature"":2}"',
    ],
)
def test_a_log_keeps_its_times_and_retained_flags(tmp_path, content):
    readings = Files(Settings()).whole(saved(tmp_path, content), "readings")
    assert readings["node", "time", "value"].rows() == [("Big room", T0, 2)]


def test_what_gives_nothing_is_counted_and_named(tmp_path):
    content = {"a.json": lines([*UP, {"topic": "tele/plug", "payload": 1}]), "b.txt": "hello"}
    files = Files(Settings())
    files.whole(saved(tmp_path, content), "packets")
    told = "\n".join(files.reports[0].remarks())
    assert "line 4 of a.json: a topic that is not read (got tele/plug)" in told
    assert "b.txt: the file holds no messages" in told


def test_a_recording_with_no_packets_says_why(tmp_path):
    packet = {"from": 1, "sender": "!00000002", "rssi": -90, "snr": 6, "type": "telemetry"}
    messages = (
        {"topic": "msh/EU/2/json/LongFast/!00000002", "payload": packet | {"id": n, "payload": {}}}
        for n in range(1, 41)
    )
    with pytest.raises(Refusal, match=r"40 in all.*hops_away"):
        Files(Settings()).whole(saved(tmp_path, lines(messages)), "packets")


ROWS = {
    "packets": {"src": "a", "dst": "b"},
    "readings": {"node": "a", "t": 1, "rh": 2},
    "devices": {"node": "a", "joined": True},
}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.dictionaries(st.integers(1, 99), st.sampled_from(list(ROWS)), min_size=1, max_size=25))
def test_any_order_of_messages_comes_out_in_the_order_of_time(tmp_path_factory, kinds):
    messages = (
        {"topic": f"motewatch/s/{kind}", "payload": ROWS[kind] | {"time": time}}
        for time, kind in kinds.items()
    )
    path = saved(tmp_path_factory.getbasetemp(), lines(messages))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_BYTES", 500)
        patch.setattr(chronology, "SAMPLE_EVERY", 1)
        patch.setattr(chronology, "ROWS_AT_ONCE", 8)
        parts = list(Files(Settings()).in_time_order(path, grain=30))
    assert all((frame["time"] // 30).n_unique() == 1 for _, frame in parts)
    rows = pl.concat(frame.select("row", "time", kind=pl.lit(kind)) for kind, frame in parts)
    rows = rows.unique(maintain_order=True)
    assert rows["row"].to_list() == list(range(len(kinds)))
    assert dict(rows["time", "kind"].rows()) == kinds
    assert (rows["time"] // 30).is_sorted()
    assert rows.filter(kind="readings")["time"].is_sorted()
    assert rows.filter(pl.col("kind") != "readings")["time"].is_sorted()
