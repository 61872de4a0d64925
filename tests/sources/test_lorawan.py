import pytest

from motewatch.errors import Refusal
from tests.sources.traffic import PLACE, T0, Feed, antenna, chirpstack, gateway, iso, raw, tts

DEVICE = "00ab00000000c0de"


def test_chirpstack_uplink_gives_a_packet_a_name_and_the_zeros_it_leaves_out():
    packet = {"src": DEVICE, "dst": "g1", "seq": 0, "time": T0, "rssi": -90, "snr": 0}
    assert Feed("chirpstack")(chirpstack()) == {
        "packets": [packet | {"sf": 11, "session": "aa"}],
        "devices": [{"node": DEVICE, "time": T0, "name": "barn"}],
    }


def test_tts_uplink_gives_a_packet_with_the_zeros_it_leaves_out():
    packet = {"src": "buoy", "dst": "pier", "seq": 0, "time": T0, "rssi": -100, "snr": 0}
    assert Feed("tts")(tts(session_key_id="k")) == {"packets": [packet | {"sf": 8, "session": "k"}]}


def test_an_fsk_frame_has_no_snr():
    for kind, message in [
        ("chirpstack", chirpstack(txInfo={"modulation": {"fsk": {}}})),
        ("tts", tts(settings={"data_rate": {"fsk": {}}})),
    ]:
        assert Feed(kind)(message)["packets"][0].keys().isdisjoint({"snr", "sf"})


@pytest.mark.parametrize("order", [1, -1])
def test_the_stronger_of_a_gateways_antennas_counts(order):
    heard = [(-101, -3), (-84, 6)][::order]
    for kind, message in [
        ("chirpstack", chirpstack(rxInfo=[gateway(rssi=r, snr=s) for r, s in heard])),
        ("tts", tts(rx_metadata=[antenna(rssi=r, snr=s) for r, s in heard])),
    ]:
        assert [(p["rssi"], p["snr"]) for p in Feed(kind)(message)["packets"]] == [(-84, 6)]


def test_the_servers_time_beats_a_gateways_clock():
    wrong = "1999-08-22T00:00:00Z"
    rows = Feed("chirpstack")(chirpstack(time=wrong, rxInfo=[gateway(nsTime=iso(7))]))
    assert rows["packets"][0]["time"] == T0 + 7
    assert Feed("tts")(tts(7, rx_metadata=[antenna(time=wrong)]))["packets"][0]["time"] == T0 + 7


def test_attributes_are_the_decoders_finite_numbers():
    decoded = {
        "a": {"b": 2},
        "on": True,
        "firmware": "1.4",
        "no": None,
        "nan": float("nan"),
        "node": 9,
    }
    rows = Feed("chirpstack")(chirpstack(object=decoded | {"huge": 10**400, "time": 3}))
    assert rows["readings"] == [{"node": DEVICE, "time": T0, "a.b": 2}]


def test_a_frame_on_port_zero_counts_and_is_no_reading():
    rows = Feed("chirpstack")(chirpstack(fCnt=5, fPort=0))
    assert rows["packets"][0]["seq"] == 5
    assert "readings" not in rows


def test_a_retransmission_is_no_new_reading_but_credits_a_new_gateway():
    feed = Feed("chirpstack")
    assert "readings" in feed(chirpstack(fCnt=8, object={"t": 4}))
    again = feed(chirpstack(at=6, fCnt=8, object={"t": 4}, rxInfo=[gateway("g2")]))
    assert list(again) == ["packets"]
    assert [(p["dst"], p["seq"], p["time"]) for p in again["packets"]] == [("g2", 8, T0)]


def test_a_device_that_reboots_before_each_frame_keeps_its_readings():
    feed = Feed("tts")
    frames = [(0, 1), (60, 2), (900, 2)]
    assert all("readings" in feed(tts(at, decoded_payload={"t": t})) for at, t in frames)


def test_a_redelivery_after_a_restart_gives_the_same_rows():
    message = chirpstack(fCnt=2, object={"t": 4})
    assert Feed("chirpstack")(message) == Feed("chirpstack")(message, arrival=T0 + 99)


def test_a_join_says_that_the_counter_restarted():
    assert Feed("chirpstack")(chirpstack("join"))["devices"][0]["joined"]
    joined = {"node": "buoy", "time": T0, "joined": True}
    assert Feed("tts")(tts(event="join")) == {"devices": [joined]}


def test_retained_frames_and_joins_are_not_news():
    assert Feed("tts")(tts(decoded_payload={"t": 1}), retained=True) == {}
    assert Feed("tts")(tts(event="join"), retained=True) == {}


def test_only_gateways_with_a_place_become_anchors_and_not_with_every_frame():
    feed = Feed("chirpstack")
    heard = [gateway(location=PLACE), gateway("g2", location={})]
    assert feed(chirpstack(rxInfo=heard))["anchors"] == [{"node": "g1", **PLACE}]
    assert list(feed(chirpstack(at=60, fCnt=1, rxInfo=heard))) == ["packets"]
    moved = [gateway(location=PLACE | {"latitude": 47.2})]
    assert feed(chirpstack(at=120, fCnt=2, rxInfo=moved))["anchors"][0]["latitude"] == 47.2


@pytest.mark.parametrize(
    ("status", "battery"),
    [
        ({"batteryLevel": 62.5}, [62.5]),
        ({"batteryLevel": 0, "externalPowerSource": True}, []),
        ({"batteryLevel": 0, "batteryLevelUnavailable": True}, []),
    ],
)
def test_a_status_is_no_frame_and_its_battery_may_be_void(status, battery):
    rows = Feed("chirpstack")(chirpstack("status", **status))
    assert "packets" not in rows
    assert [reading["battery_level"] for reading in rows.get("readings", [])] == battery


def test_a_relays_signal_is_not_the_far_devices():
    rows = Feed("chirpstack")(chirpstack(relayRxInfo={"devEui": "0F", "rssi": -120, "snr": -9}))
    assert [(p["dst"], p["rssi"], p["snr"]) for p in rows["packets"]] == [("0f", -120, -9)]
    rows = Feed("tts")(tts(rx_metadata=[antenna("relay", relay={"device_id": "mast"})]))
    assert rows["packets"][0]["dst"] == "mast"


def test_gateways_behind_packet_broker_are_told_apart_and_a_shared_id_is_no_anchor():
    forwarders = [{"forwarder_gateway_id": "x"}, {"forwarder_gateway_eui": "AA"}, {}, {}]
    heard = [antenna("packetbroker", packet_broker=f, location=PLACE) for f in forwarders]
    rows = Feed("tts")(tts(rx_metadata=heard))
    assert [packet["dst"] for packet in rows["packets"]] == ["x", "AA", "packetbroker"]
    assert [anchor["node"] for anchor in rows["anchors"]] == ["x", "AA"]


def test_other_events_and_simulated_uplinks_give_nothing():
    assert Feed("chirpstack")(chirpstack("log")) == {}
    assert Feed("tts")(tts(outer={"simulated": True})) == {}
    for event in ("up/normalized", "down/queued"):
        assert Feed("tts")((f"v3/bay/devices/buoy/{event}", tts()[1])) == {}


def test_protobuf_is_refused_with_the_remedy():
    with pytest.raises(Refusal, match=r"protobuf.*json=true"):
        Feed("chirpstack")((chirpstack()[0], b"\x0a\x24\xff"))


def test_a_refusal_names_the_field():
    with pytest.raises(Refusal, match=">= 0 - at fCnt"):
        Feed("chirpstack")(chirpstack(fCnt=-1))


def test_a_codecs_text_and_lists_are_readings_on_both_servers():
    listed = [{"measurementId": 4102, "measurementValue": 9.5}]
    decoded = {"soil": "-0.25", "BatV": "3,61 V", "door": "OPEN", "messages": listed}
    expected = {"soil": -0.25, "BatV": 3.61, "messages.4102": 9.5}
    assert Feed("chirpstack").values(chirpstack(object=decoded)) == expected
    assert Feed("tts").values(tts(decoded_payload=decoded)) == expected


def test_stored_samples_are_readings_at_their_own_times():
    history = [{"timestamp": T0 - age, "t": age} for age in (600, 1200)]
    rows = Feed("chirpstack")(chirpstack(object={"t": 1, "history": history}))["readings"]
    assert [(T0 - row["time"], row.get("history.t")) for row in rows] == [
        (1200, 1200),
        (600, 600),
        (0, None),
    ]


def test_what_is_left_out_of_a_reading_is_remarked_on():
    feed = Feed("tts")
    assert feed.values(tts(decoded_payload={"t": 2, "p": "1,013"})) == {"t": 2}
    assert "p is left out: the comma in '1,013'" in feed.source.remarks[0]
    assert len(feed.values(tts(1, decoded_payload={f"v{n}": n for n in range(99)}))) == 64
    assert feed.source.remarks == ["buoy: only the first 64 values are read"]


def test_the_normalized_payload_adds_to_the_codecs_fields_and_replaces_none():
    normalized = [{"air": {"temperature": 6.5}, "battery": 3.1}]
    message = tts(decoded_payload={"battery": 80}, normalized_payload=normalized)
    assert Feed("tts").values(message) == {"air.temperature": 6.5, "battery": 80}


def test_the_servers_per_cent_never_shares_a_name_with_a_codecs_volts():
    feed = Feed("chirpstack")
    assert feed.values(chirpstack("status", batteryLevel=88)) == {"battery_level": 88}
    volts = feed.values(chirpstack(object={"battery": 3.5, "battery_level": 3.5}))
    assert volts == {"battery": 3.5, "codec.battery_level": 3.5}


def test_a_status_that_every_uplink_repeats_is_one_reading():
    feed, status = Feed("tts"), {"value": 70, "f_cnt": 3}
    said = [feed.values(tts(n, f_cnt=n, last_battery_percentage=status)) for n in (3, 4)]
    assert said == [{"battery_level": 70}, {}]


def test_a_mesh_relay_is_a_receiver_of_its_own_with_no_place():
    relayed = gateway(rssi=-60, location=PLACE, metadata={"relay_id": "0000AB01"})
    rows = Feed("chirpstack")(chirpstack(rxInfo=[gateway(rssi=-115), relayed]))
    assert [(p["dst"], p["rssi"]) for p in rows["packets"]] == [("g1", -115), ("0000ab01", -60)]
    assert "anchors" not in rows


@pytest.mark.parametrize("wrong", ["2007-06-01T00:00:00Z", "1980-01-06T00:00:00Z", iso(3000)])
def test_a_gateways_wrong_clock_gives_way_to_the_arrival(wrong):
    for message in (
        chirpstack("status", time=wrong, batteryLevel=5),
        chirpstack(time=wrong, object={"t": 1}, rxInfo=[gateway(time=wrong)]),
    ):
        assert Feed("chirpstack")(message, arrival=T0 + 9)["readings"][0]["time"] == T0 + 9


def test_a_backlog_keeps_its_times_but_no_event_precedes_the_servers_last():
    feed, late = Feed("chirpstack"), T0 + 30 * 86_400
    assert feed(chirpstack(at=900), arrival=late)["packets"][0]["time"] == T0 + 900
    times = [
        feed(chirpstack("status", at, batteryLevel=5), arrival=late)["readings"][0]["time"]
        for at in (960, 0)
    ]
    assert times == [T0 + 960, late]


@pytest.mark.parametrize(
    ("code", "advice"), [("UPLINK_CODEC", "codec failed"), ("UPLINK_F_CNT_RESET", "counter")]
)
def test_the_servers_errors_are_passed_on_with_the_devices_name(code, advice):
    feed = Feed("chirpstack")
    assert feed(chirpstack("log", code=code, description="oops")) == {}
    (remark,) = feed.source.remarks
    assert remark.startswith("barn: ") and advice in remark and "oops" in remark
    feed(chirpstack("log", code="DOWNLINK_GATEWAY"))
    assert feed.source.remarks == []


@pytest.mark.parametrize(
    ("payload", "online"),
    [
        ({"gatewayId": "g1", "state": "ONLINE"}, True),
        ({"gatewayId": "g1", "state": "OFFLINE"}, False),
        ({"gatewayId": "g1"}, False),
        (b"\x10\x01\x1a\x10" + b"0" * 16, True),
        (b"\x0a\x08" + b"\x10\x01" * 4 + b"\x10\x01", True),
        (b"\x0a\x08" + b"\x10\x01" * 4, False),
        (b"\x1a\x10" + b"0" * 16, False),
    ],
)
def test_a_gateways_connection_state(payload, online):
    feed, message = Feed("chirpstack"), ("eu868/gateway/g1/state/conn", payload)
    assert bool(feed(message, retained=True)) == online
    feed(chirpstack())
    assert feed(message) == {"devices": [{"node": "g1", "time": T0, "online": online}]}


def test_group_profile_and_place_are_said_when_they_change():
    feed, node = Feed("chirpstack"), {"node": DEVICE, "time": T0}
    info = {"devEui": DEVICE, "applicationName": "bins", "deviceProfileName": "EM400"}
    assert feed(chirpstack(deviceInfo=info))["devices"] == [
        node | {"group": "bins", "profile": "EM400"}
    ]
    assert "devices" not in feed(chirpstack(deviceInfo=info))
    tags = {"Group": "north", "latitude": "47.1", "longitude": "8,2"}
    assert feed(chirpstack(deviceInfo=info | {"tags": tags}))["devices"] == [
        node | {"group": "north", "profile": "EM400"},
        node | PLACE,
    ]
    by_street = Feed("chirpstack", group_tag="street")
    rows = by_street(chirpstack(deviceInfo=info | {"tags": {"street": "Quay"}}))
    assert rows["devices"][0]["group"] == "Quay"


def test_the_things_stacks_application_and_registry_place():
    ids = {"device_id": "buoy", "application_ids": {"application_id": "bay"}}
    locations = {"user": PLACE, "frm-payload": {"latitude": 1, "longitude": 1}}
    rows = Feed("tts")(tts(outer={"end_device_ids": ids}, locations=locations))
    node = {"node": "buoy", "time": T0}
    assert rows["devices"] == [node | {"group": "bay"}, node | PLACE]


@pytest.mark.parametrize(
    ("decoded", "where"),
    [
        (PLACE, PLACE),
        ({"gps_1": PLACE}, PLACE),
        ({"Lat": "47.1", "Lng": "8.2"}, PLACE),
        ({"latitude": 0, "longitude": 0}, {}),
    ],
)
def test_a_payloads_gps_places_the_frame_and_is_no_sensor(decoded, where):
    rows = Feed("tts")(tts(decoded_payload=decoded | {"flat": 1}))
    assert {k: v for k, v in rows["packets"][0].items() if k in PLACE} == where
    assert rows["readings"] == [{"node": "buoy", "time": T0, "flat": 1}]


def test_a_gateway_at_nearly_zero_degrees_is_no_anchor_but_one_on_the_equator_is():
    places = {"a": {"latitude": 2e-6, "longitude": -1e-5}, "b": {"longitude": 32.5}}
    feed, places = Feed("tts"), places | {"unplaced": {}}
    rows = feed(tts(rx_metadata=[antenna(n, location=at) for n, at in places.items()]))
    assert rows["anchors"] == [{"node": "b", "latitude": 0, "longitude": 32.5}]
    (remark,) = feed.source.remarks
    assert remark.startswith("a: ") and "not an anchor" in remark


@pytest.mark.parametrize(("sf", "seconds"), [(7, 0.061696), (12, 1.482752)])
def test_the_airtime_of_ten_bytes(sf, seconds):
    sent = {"modulation": {"lora": {"spreadingFactor": sf, "bandwidth": 125_000}}}
    rows = Feed("chirpstack")(chirpstack(data="AAAAAAAAAAAAAA==", txInfo=sent))
    assert rows["packets"][0]["airtime"] == seconds
    assert Feed("tts")(tts(consumed_airtime=f"{seconds}s"))["packets"][0]["airtime"] == seconds


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("chirpstack", chirpstack(fCnt=3, object={"t": 1})),
        ("chirpstack", chirpstack("join", devAddr="bb")),
        ("chirpstack", chirpstack("status", batteryLevel=50)),
        ("chirpstack", chirpstack("log", code="UPLINK_CODEC")),
        ("tts", tts(f_cnt=3, decoded_payload={"t": 1})),
        ("tts", tts(event="join", outer={"join_accept": {}})),
        ("tts", (tts()[0], {"result": tts(f_cnt=3)[1]})),
    ],
)
def test_a_saved_event_needs_no_topic_and_keeps_its_time(kind, message):
    topic, event = message
    saved, live = Feed(kind).source, Feed(kind).source
    assert saved.translate_event(raw(event), 1.0) == live.translate(topic, raw(event), False, T0)
    assert saved.remarks == live.remarks
