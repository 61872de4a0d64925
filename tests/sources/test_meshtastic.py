import base64
import sys

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from meshtastic.protobuf import mesh_pb2, mqtt_pb2, telemetry_pb2

from motewatch.errors import Refusal
from tests.sources.traffic import T0, Feed, meshtastic, raw

NODE = "!0000beef"


def test_a_packet_heard_directly_gives_signal_figures_and_no_counter():
    packet = {"src": NODE, "dst": "!000000aa", "time": T0 + 5, "rssi": -99, "snr": 4}
    assert Feed("meshtastic")(meshtastic(hops_away=0)) == {"packets": [packet]}


@pytest.mark.parametrize("fields", [{"hops_away": 1}, {}, {"hops_away": 0, "sender": NODE}])
def test_a_signal_that_may_be_another_nodes_is_not_used(fields):
    rows = Feed("meshtastic")(meshtastic(type="telemetry", payload={"voltage": 4}, **fields))
    assert list(rows) == ["readings"]


def test_a_packet_from_two_gateways_is_two_links_and_one_reading():
    feed = Feed("meshtastic")
    telemetry = {"voltage": 4, "battery_level": 101, "uptime_seconds": 9}
    fields = {"hops_away": 0, "type": "telemetry", "payload": telemetry}
    assert feed(meshtastic(**fields))["readings"] == [{"node": NODE, "time": T0 + 5, "voltage": 4}]
    assert list(feed(meshtastic("!000000bb", **fields))) == ["packets"]
    assert feed(meshtastic("!000000bb", **fields)) == {}


def test_a_gateway_with_no_clock_gives_way_to_arrival():
    assert Feed("meshtastic")(meshtastic(hops_away=0, timestamp=0))["packets"][0]["time"] == T0


@pytest.mark.parametrize(
    ("sender", "more", "anchors"),
    [
        (NODE, {}, 1),
        ("!000000aa", {}, 0),
        (NODE, {"precision_bits": 13}, 0),
        (NODE, {"expire": 0}, 0),
    ],
)
def test_only_a_gateways_own_exact_position_is_an_anchor(sender, more, anchors):
    place = {"latitude_i": 465_000_000, "longitude_i": -75_000_000, **more}
    rows = Feed("meshtastic")(meshtastic(sender, type="position", payload=place))
    assert (
        rows.get("anchors", []) == [{"node": NODE, "latitude": 46.5, "longitude": -7.5}] * anchors
    )


def test_names_and_neighbours():
    feed = Feed("meshtastic")
    rows = feed(meshtastic(type="nodeinfo", payload={"longname": "Summit"}))
    assert rows["devices"][0]["name"] == "Summit"
    rows = feed(
        meshtastic(id=2, type="neighborinfo", payload={"neighbors": [{"node_id": 7, "snr": 2}]})
    )
    assert rows["packets"] == [
        {"src": "!00000007", "dst": NODE, "time": T0 + 5, "snr": 2, "neighbour_table": True}
    ]


@pytest.mark.parametrize("topic", ["msh/US/2/map/", "msh/US/2/json/mqtt/", "msh/2/stat/!aa"])
def test_commands_and_other_topics_are_not_errors(topic):
    assert Feed("meshtastic")((topic, b"\x0a\xff")) == {}


@pytest.mark.parametrize("off", [-14 * 86_400, -3600, 7200])
def test_a_gateways_wrong_clock_gives_way_unless_the_arrival_is_unknown(off):
    topic, body = meshtastic(hops_away=0, timestamp=T0 + off)
    assert Feed("meshtastic")((topic, body))["packets"][0]["time"] == T0
    rows = Feed("meshtastic").source.translate(topic, raw(body), False, 1.0, guessed=True)
    assert rows["packets"][0]["time"] == T0 + off


def test_a_message_without_hops_away_says_why_it_gives_no_link():
    feed = Feed("meshtastic")
    assert feed(meshtastic()) == {}
    assert "lacks hops_away" in feed.source.remarks[0]
    assert (feed(meshtastic(hops_away=2)), feed.source.remarks) == ({}, [])


def test_a_channel_may_be_named_mqtt():
    assert Feed("meshtastic")(("msh/US/2/json/mqtt/!000000aa", meshtastic(hops_away=0)[1]))


def test_a_sensors_voltage_is_not_the_batterys():
    message = meshtastic(type="telemetry", payload={"voltage": 0.4, "current": 2})
    assert Feed("meshtastic").values(message) == {"external_voltage": 0.4, "current": 2}


@pytest.mark.parametrize(("hops", "kind"), [(0, "packets"), (2, "devices")])
def test_a_nodes_exact_position_is_passed_on(hops, kind):
    place = {"latitude_i": 465_000_000, "longitude_i": 75_000_000}
    (row,) = Feed("meshtastic")(meshtastic(type="position", payload=place, hops_away=hops))[kind]
    assert (row["latitude"], row["longitude"]) == (46.5, 7.5)


DEFAULT_KEY = base64.b64decode("1PG7OiApB1nwvP+rz05pAQ==")
LINK = {"src": NODE, "dst": "!000000aa", "time": T0, "rssi": -99, "snr": 4}


def envelope(port, content, key=DEFAULT_KEY, **fields):
    """`key` None leaves the packet in the clear. 8 is the hash of LongFast with the default key."""
    data = mesh_pb2.Data(portnum=port, payload=content.SerializeToString())
    packet = {"from": 0xBEEF, "id": 991, "rx_rssi": -99, "rx_snr": 4, "hop_start": 3}
    packet |= {"hop_limit": 3, "channel": 8} | fields
    if key:
        nonce = (991).to_bytes(8, "little") + (0xBEEF).to_bytes(8, "little")
        cipher = Cipher(algorithms.AES(key), modes.CTR(nonce))
        packet["encrypted"] = cipher.encryptor().update(data.SerializeToString())
    else:
        packet["decoded"] = data
    sent = mqtt_pb2.ServiceEnvelope(packet=packet, channel_id="LongFast", gateway_id="!000000aa")
    return "msh/EU_868/2/e/LongFast/!000000aa", sent.SerializeToString()


WEATHER = "TELEMETRY_APP", telemetry_pb2.Telemetry(environment_metrics={"temperature": 7.3})


@pytest.mark.parametrize("key", [DEFAULT_KEY, None])
def test_protobuf_gives_a_link_and_a_reading_once_though_json_follows(key):
    feed, reading = Feed("meshtastic"), {"node": NODE, "time": T0, "temperature": 7.3}
    assert feed(envelope(*WEATHER, key)) == {"packets": [LINK], "readings": [reading]}
    assert feed(meshtastic(hops_away=0, type="telemetry", payload={"temperature": 7.3})) == {}


def test_protobuf_has_the_names_of_the_json():
    power = telemetry_pb2.Telemetry(power_metrics={"ch1_voltage": 12})
    assert Feed("meshtastic").values(envelope("TELEMETRY_APP", power)) == {"voltage_ch1": 12}
    rows = Feed("meshtastic")(envelope("NODEINFO_APP", mesh_pb2.User(long_name="Summit")))
    assert rows["devices"][0]["name"] == "Summit"


@pytest.mark.parametrize("fields", [{"hop_limit": 2}, {"via_mqtt": True}, {"hop_start": 0}])
def test_protobuf_that_was_not_heard_directly_gives_no_link(fields):
    assert list(Feed("meshtastic")(envelope(*WEATHER, **fields))) == ["readings"]


def test_another_key_leaves_the_link_and_says_how_to_get_the_readings():
    feed = Feed("meshtastic")
    assert feed(envelope(*WEATHER, key=b"k" * 32, channel=77)) == {"packets": [LINK]}
    assert "does not use the default key" in feed.source.remarks[0]


def test_without_the_extra_protobuf_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "motewatch_services.sources.meshtastic.protobuf", None)
    with pytest.raises(Refusal, match=r"pip install 'motewatch\[meshtastic\]'"):
        Feed("meshtastic")(envelope(*WEATHER))


def test_without_the_extra_a_gateway_that_also_sends_json_draws_no_complaint(monkeypatch):
    monkeypatch.setitem(sys.modules, "motewatch_services.sources.meshtastic.protobuf", None)
    feed = Feed("meshtastic")
    assert feed(meshtastic(hops_away=0))
    assert feed(envelope(*WEATHER)) == {}


def test_a_gateway_is_an_anchor_though_another_passed_on_its_position_first():
    feed, fields = Feed("meshtastic"), {"type": "position", "payload": {"latitude_i": 465_000_000}}
    assert list(feed(meshtastic(hops_away=1, **fields))) == ["devices"]
    assert list(feed(meshtastic(NODE, **fields))) == ["anchors"]
