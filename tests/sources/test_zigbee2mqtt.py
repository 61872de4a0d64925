import pytest

from tests.sources.traffic import T0, ZIGBEE_DEVICES, ZIGBEE_MAP, Feed, iso


@pytest.fixture
def feed():
    feed = Feed("zigbee2mqtt")
    assert feed(("zigbee2mqtt/bridge/devices", ZIGBEE_DEVICES), retained=True) == {}
    return feed


@pytest.mark.parametrize("last_seen", [iso(3), (T0 + 3) * 1000])
def test_a_state_is_a_reading_and_a_bare_lqi(feed, last_seen):
    state = {"power": 7, "linkquality": 90, "last_seen": last_seen, "on": True, "rh": None}
    assert feed(("zigbee2mqtt/attic/lamp", state | {"update": {"version": 2}})) == {
        "packets": [
            {"src": "attic/lamp", "dst": "stick", "time": T0 + 3, "lqi": 90, "last_hop": True}
        ],
        "readings": [{"node": "attic/lamp", "time": T0 + 3, "power": 7}],
    }


def test_a_state_with_no_lqi_is_no_packet(feed):
    assert list(feed(("zigbee2mqtt/cellar", {"temperature": 9}))) == ["readings"]


def test_the_cache_published_again_is_not_new(feed):
    message = "zigbee2mqtt/cellar", {"temperature": 9, "linkquality": 1, "last_seen": iso(0)}
    assert feed(message, retained=True) == {}
    assert feed(message, arrival=T0 + 9999) == {}
    assert "readings" in feed((message[0], message[1] | {"last_seen": iso(1)}))


@pytest.mark.parametrize(
    ("topic", "payload"),
    [
        ("attic/lamp/set", {"brightness": 4}),
        ("attic/lamp/get", {"brightness": 4}),
        ("attic/lamp/set/color", {"x": 4}),
        ("attic/lamp/power", "7"),
        ("attic/lamp/action", "toggle"),
        ("attic/lamp", ""),
        ("attic/lamp", [1]),
        ("bridge/health", {"uptime": 4}),
        ("attic/lamp/l1", {"brightness": 4}),
        ("bridge/response/networkmap", {"data": {"type": "graphviz", "value": "digraph"}}),
    ],
)
def test_what_is_no_reading(feed, topic, payload):
    assert feed((f"zigbee2mqtt/{topic}", payload)) == {}


def test_a_listed_name_may_look_like_a_command(feed):
    assert feed(("zigbee2mqtt/tv/set", {"power": 1}))["readings"][0]["node"] == "tv/set"


def test_a_group_is_no_node(feed):
    feed(("zigbee2mqtt/bridge/groups", [{"friendly_name": "upstairs", "id": 1}]))
    assert feed(("zigbee2mqtt/upstairs", {"brightness": 200})) == {}


@pytest.mark.parametrize(("payload", "online"), [("offline", False), ({"state": "online"}, True)])
def test_availability_comes_in_two_forms(feed, payload, online):
    rows = feed(("zigbee2mqtt/attic/lamp/availability", payload), retained=True)
    assert rows == {"devices": [{"node": "attic/lamp", "time": T0, "online": online}]}


def test_the_map_gives_true_hops(feed):
    scan = {"data": {"type": "raw", "value": ZIGBEE_MAP}}
    hop = {"src": "0x3", "dst": "attic/lamp", "time": T0, "lqi": 33, "neighbour_table": True}
    assert feed(("zigbee2mqtt/bridge/response/networkmap", scan)) == {"packets": [hop]}


def test_a_renamed_device_retires_its_old_name(feed):
    renamed = [*ZIGBEE_DEVICES[:2], ZIGBEE_DEVICES[2] | {"friendly_name": "telly"}]
    rows = feed(("zigbee2mqtt/bridge/devices", renamed))
    assert rows == {
        "devices": [
            {"node": "telly", "time": T0, "retired": False},
            {"node": "tv/set", "time": T0, "retired": True},
        ]
    }


def test_the_base_topic_can_be_changed():
    feed = Feed("zigbee2mqtt", base={"zigbee2mqtt": "home/z"})
    assert feed.source.filters == ("home/z/#",)
    assert feed(("home/z/a/b", {"t": 1}))["readings"][0]["node"] == "a/b"
    assert feed(("zigbee2mqtt/a", {"t": 1})) == feed(("home/z", {"t": 1})) == {}


def test_without_last_seen_the_cache_does_not_revive_a_dead_device(feed):
    def hear(at, **state):
        return bool(feed(("zigbee2mqtt/cellar", state), arrival=T0 + at))

    assert hear(0, t=8, linkquality=70) and hear(600, t=9, linkquality=70)
    assert not hear(5000, t=9, linkquality=70)
    assert not hear(7000, t=9, linkquality=None, action="", update={"state": "idle"})
    assert hear(7100, t=9, linkquality=71)


def test_periodic_reports_and_button_presses_count_though_nothing_changes(feed):
    still = "zigbee2mqtt/door", {"contact": True, "linkquality": 255}
    heard = [bool(feed(still, arrival=T0 + at)) for at in (0, 3000, 6010, 8990)]
    assert heard == [True, False, True, True]
    press = "zigbee2mqtt/button", {"action": "single", "linkquality": 255}
    assert all(feed(press, arrival=T0 + at) for at in (0, 3, 500))


def test_two_reports_within_one_second_of_last_seen_both_count(feed):
    state = {"humidity": 50, "last_seen": "2027-01-15T09:00:00+01:00"}
    states = state, state | {"humidity": 51}
    assert [feed.values(("zigbee2mqtt/cellar", s))["humidity"] for s in states] == [50, 51]


def test_a_hop_is_dated_when_its_sender_last_spoke(feed):
    def dated(*nodes):
        scan = {"data": {"type": "raw", "value": ZIGBEE_MAP | {"nodes": nodes}}}
        rows = feed(("zigbee2mqtt/bridge/response/networkmap", scan), arrival=T0 + 9999)
        return rows["packets"][0]["time"]

    node = {"ieeeAddr": "0x3", "friendlyName": "tv/set"}
    assert dated(node | {"lastSeen": (T0 - 50) * 1000}) == T0 - 50
    feed(("zigbee2mqtt/tv/set", {"power": 1}))
    assert dated(node) == T0


@pytest.mark.parametrize("rest", [[], [ZIGBEE_DEVICES[2] | {"disabled": True}]])
def test_a_removed_or_disabled_device_is_retired_until_it_is_back(feed, rest):
    for listed, retired in (ZIGBEE_DEVICES[:2] + rest, True), (ZIGBEE_DEVICES, False):
        rows = feed(("zigbee2mqtt/bridge/devices", listed))
        assert rows == {"devices": [{"node": "tv/set", "time": T0, "retired": retired}]}


def test_the_bridges_state_is_the_coordinators(feed):
    rows = feed(("zigbee2mqtt/bridge/state", {"state": "offline"}))
    assert rows == {"devices": [{"node": "stick", "time": T0, "online": False}]}
