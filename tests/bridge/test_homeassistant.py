import json
import os
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.links.messages import Link, Node
from motewatch.messages.topics import Topics
from motewatch.outliers.messages import Sensor
from motewatch.positions.messages import Position
from motewatch_services.homeassistant.discovery import Discovery
from motewatch_services.homeassistant.entities import SENSORS
from motewatch_services.homeassistant.states import read_state
from motewatch_services.settings.homeassistant import HomeAssistantSettings
from tests.support.processes import until

TOPICS = Topics()


class Home:
    """The configs that Home Assistant would hold."""

    def __init__(self, **options):
        self.settings, self.configs = HomeAssistantSettings(**options), {}
        self.discovery = Discovery(self.settings, TOPICS)

    def take(self, topic, payload):
        state = read_state(self.settings, TOPICS, topic, payload)
        return self.discovery.take(state) if state else []

    def hear(self, *where, **state):
        said = self.take(TOPICS.of(*where), json.dumps(state).encode() if state else b"")
        for topic, payload in said:
            if payload:
                self.configs[topic] = json.loads(payload)
            else:
                del self.configs[topic]
        return len(said)

    @property
    def names(self):
        return sorted(config["name"] for config in self.configs.values())


def test_sensors_are_announced_at_start_again_at_birth_and_removed_with_their_link(rig, listen):
    home = listen(rig.broker.port, "homeassistant/sensor/#")
    link = "motewatch/farm/links/n7/gw"
    rig.heard.send(link, {"prr_counted": 0.5}, retain=True)
    rig.worker("homeassistant")
    ((topic, config),) = until(lambda: list(home.messages))
    assert topic == f"homeassistant/sensor/{config['unique_id']}/config"
    assert (config["state_topic"], config["name"]) == (link, "PRR to gw")
    assert config["availability_topic"] == "motewatch/status/links"
    home.send("homeassistant/status", b"online")
    until(lambda: home.messages == [(topic, config)] * 2)
    home.send(link, b"", retain=True)
    until(lambda: home.latest[topic] is None)


def test_the_birth_message_is_heard_on_its_default_topic_under_another_prefix(rig, listen):
    home = listen(rig.broker.port, "ha_discovery/sensor/#")
    rig.heard.send("motewatch/farm/links/n7/gw", {"prr_counted": 0.5}, retain=True)
    rig.worker(
        "homeassistant", env=os.environ | {"MOTEWATCH_HOMEASSISTANT__PREFIX": "ha_discovery"}
    )
    until(lambda: len(home.messages) == 1)
    for count, birth in enumerate(["homeassistant/status", "ha_discovery/status"], 2):
        home.send(birth, b"online")
        until(lambda count=count: len(home.messages) == count)


def test_each_device_and_each_site_has_a_problem_sensor(rig, listen):
    home = listen(rig.broker.port, "homeassistant/binary_sensor/#", "motewatch/+/problems/#")

    def retain(topic, **fields):
        rig.heard.send(f"motewatch/farm/{topic}", fields or b"", retain=True)

    def shown():
        configs = [
            body for topic, body in home.latest.copy().items() if "/config" in topic and body
        ]
        states = {c["device"]["name"]: home.latest.get(c["state_topic"]) or {} for c in configs}
        return {name: state.get("messages") for name, state in states.items()}

    retain("nodes/a", name="Barn")
    retain("sensors/b", state="healthy")
    retain("open-alerts/a/node_silent", severity="warning", message="Barn is silent")
    retain("open-alerts/b/shared_event", severity="info", message="The heating is on")
    service = rig.worker("homeassistant")
    silent = ["Barn is silent"]
    until(lambda: shown() == {"Barn": silent, "b": [], "motewatch farm": silent})
    assert [home.latest[f"motewatch/farm/problems/{n}"]["problem"] for n in "ab"] == [True, False]
    retain("open-alerts/network/network_silent", severity="critical", message="All is silent")
    retain("sensors/b")
    until(lambda: shown() == {"Barn": silent, "motewatch farm": ["All is silent", *silent]})
    service.kill()
    retain("open-alerts/a/node_silent")
    retain("open-alerts/network/network_silent")
    service.start()
    until(lambda: shown() == {"Barn": [], "motewatch farm": []})


def test_it_is_off_until_asked_for():
    assert not HomeAssistantSettings().enabled


def test_every_sensor_shows_a_field_of_its_message():
    for message in Link, Node, Sensor, Position:
        assert {sensor.field for sensor in SENSORS[message.topic]} <= message.model_fields.keys()


def test_only_figures_that_a_network_has_become_sensors_and_each_once():
    home = Home()
    assert home.hear("z", "links", "a", "b", lqi=80, prr_counted=None) == 1
    assert home.hear("z", "links", "a", "b", lqi=81, prr_counted=None) == 0
    assert home.hear("z", "links", "a", "b", lqi=81, state="silent") == 1
    assert home.hear("z", "positions", "b", x=1, y=1, anchor=True) == 0
    assert home.hear("demo", "links", "a", "b", lqi=81) == 0
    assert home.names == ["LQI to b", "Link to b"]


def test_a_node_s_name_reaches_its_device():
    home = Home()
    home.hear("z", "links", "a", "b", rssi=-70)
    home.hear("z", "nodes", "a", name="Barn", delivery=1)
    assert [config["device"]["name"] for config in home.configs.values()] == ["Barn", "Barn"]


def test_sensors_are_bounded_and_a_retired_link_makes_room():
    home = Home(max_entities=5)
    for node in "abcdef":
        home.hear("z", "links", node, "gw", rssi=-70, lqi=9)
    assert len(home.configs) == len(home.discovery.everything()) == 5
    home.hear("z", "links", "a", "gw")
    home.hear("z", "links", "f", "gw", rssi=-70, lqi=9)
    assert sum("/f/" in config["state_topic"] for config in home.configs.values()) == 2
    assert len(home.configs) == 5


@settings(derandomize=True, deadline=None)
@given(st.sets(st.tuples(*[st.text("a_/{}% é#", min_size=1, max_size=3)] * 2), max_size=20))
def test_any_ids_give_distinct_legal_object_ids_and_stay_out_of_templates(links):
    home = Home()
    for src, dst in links:
        home.hear("z", "links", src, dst, rssi=-70)
    assert len(home.configs) == len(links)
    assert all(re.fullmatch(r"homeassistant/sensor/[\w-]+/config", t, re.A) for t in home.configs)
    assert len({config["value_template"] for config in home.configs.values()}) <= 1


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["links", "links/a", "links/a/b", "nodes/a", "nodes/a/b"]), st.binary())
def test_a_stray_message_announces_nothing(below, payload):
    assert Home().take(f"motewatch/z/{below}", payload) == []
