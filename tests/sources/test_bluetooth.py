import pytest

from tests.sources.traffic import T0, Feed


def espresense(device, room="hall", **report):
    return f"espresense/devices/{device}/{room}", report


def test_distance_and_rssi_are_one_range_and_either_may_be_absent():
    feed, ends = Feed("espresense"), {"src": "keys", "dst": "hall", "time": T0}
    both = {"ranges": [ends | {"range": 3, "rssi": -70}]}
    assert feed(espresense("keys", distance=3, rssi=-70, mac="01")) == both
    assert feed(espresense("keys", rssi=-70, mac="02")) == {"ranges": [ends | {"rssi": -70}]}
    assert feed(espresense("keys", distance=3)) == {"ranges": [ends | {"range": 3}]}
    assert feed(espresense("keys")) == {}


def test_a_base_station_heard_by_another_is_that_room():
    assert Feed("espresense")(espresense("node:loft", distance=6))["ranges"][0]["src"] == "loft"


def test_one_advertisement_heard_in_two_rooms_is_one_reading():
    feed, report = Feed("espresense"), {"distance": 2, "temp": 20.5, "rxAdj": 3, "int": 500}
    reading = {"node": "thermo", "time": T0, "temp": 20.5}
    assert feed(espresense("thermo", **report))["readings"] == [reading]
    assert list(feed(espresense("thermo", "loft", **report), arrival=T0 + 1)) == ["ranges"]
    assert "readings" in feed(espresense("thermo", **report), arrival=T0 + 60)


def test_an_identity_key_is_never_passed_on():
    feed, key = Feed("espresense"), "5e" * 16
    first, second = (feed(espresense(f"irk:{key}", rssi=-60, irk=key)) for _ in range(2))
    assert first["ranges"] == second["ranges"]
    assert key[:8] not in str(first)


@pytest.mark.parametrize(
    "topic", ["rooms/hall/telemetry", "settings/keys/config", "devices/keys", "devices/a/b/c"]
)
def test_other_espresense_topics_give_nothing(topic):
    assert Feed("espresense")((f"espresense/{topic}", {"rssi": -50, "distance": 1})) == {}


def test_a_gateways_message_is_a_range_and_a_reading():
    payload = {"id": "a4:c1:38:00:00:01", "rssi": -70, "distance": 9, "mac_type": 1}
    payload |= {"tempc": "7.5", "tempf": 45.5, "hum": 80}
    node = "A4:C1:38:00:00:01"
    assert Feed("openmqttgateway")(("home/shed/BTtoMQTT/A4C138000001", payload)) == {
        "ranges": [{"src": node, "dst": "shed", "time": T0, "rssi": -70}],
        "readings": [{"node": node, "time": T0, "tempc": 7.5, "hum": 80}],
    }


def test_the_topic_names_a_device_with_no_id_or_a_rotating_one():
    feed, uuid = Feed("openmqttgateway"), "ab" * 16
    rows = feed(("home/shed/BTtoMQTT/A4C138000001", {"hum": 3}))
    assert rows["readings"][0]["node"] == "A4:C1:38:00:00:01"
    rows = feed((f"home/shed/BTtoMQTT/{uuid}", {"id": "52:00:00:00:00:01", "rssi": -70}))
    assert rows["ranges"][0]["src"] == uuid


def test_passing_phones_crowd_out_no_new_tag():
    feed = Feed("openmqttgateway")
    assert all(feed((f"home/shed/BTtoMQTT/{n:012X}", {"rssi": -80})) for n in range(1000))


def test_a_station_gives_its_name_and_its_offline_state():
    feed, room = Feed("espresense"), {"node": "living_room", "time": T0}
    for level, payload, field in [
        ("status", "offline", {"online": False}),
        ("status", "online", {"online": True}),
        ("name", "Living Room", {"name": "Living Room"}),
    ]:
        message = f"espresense/rooms/living_room/{level}", payload
        assert feed(message, retained=True) == {"devices": [room | field]}


def test_a_gateway_that_only_decodes_for_another_has_no_range():
    feed, heard = Feed("openmqttgateway"), {"id": "A4:C1:38:00:00:02", "rssi": -55}
    assert feed(("home/loft/BTtoMQTT/undecoded", heard))["ranges"][0]["dst"] == "loft"
    decoded = "home/pi/BTtoMQTT/A4C138000002", heard | {"tempc": 4}
    assert list(feed(decoded, arrival=T0 + 0.2)) == ["readings"]
    assert feed((decoded[0], heard | {"rssi": -81}), arrival=T0 + 1)["ranges"][0]["dst"] == "pi"
    assert "ranges" in feed(decoded, arrival=T0 + 60)
