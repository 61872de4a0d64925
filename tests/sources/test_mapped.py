import re
import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError

from motewatch.errors import Refusal
from motewatch_services.settings.adapters import AdapterSettings, JsonSourceSettings
from motewatch_services.sources import registry
from tests.sources.traffic import T0, Feed, iso


def test_paths_reach_into_the_topic_objects_and_a_list_of_receivers():
    feed = Feed("json")
    heard = [{"by": 1, "radio": ["-60"]}, {"by": "b"}]
    rows = feed(("lab/m1/rx", {"count": 4, "at": iso(2), "data": {"t": {"in": 3}}, "heard": heard}))
    sent = {"src": "m1", "seq": 4, "time": T0 + 2}
    assert feed.source.filters == ("lab/+/rx",)
    assert rows == {
        "packets": [sent | {"dst": "1", "rssi": -60}, sent | {"dst": "b"}],
        "readings": [{"node": "m1", "time": T0 + 2, "t.in": 3}],
    }


def test_every_number_but_those_used_elsewhere_can_be_an_attribute():
    packets = {"src": "id", "dst": "=base", "seq": "n"}
    feed = Feed(
        "json", json={"topic": "#", "packets": packets, "readings": {"node": "id", "*": ""}}
    )
    rows = feed(("x", {"id": 7, "n": 1, "t": 20}))
    assert rows["readings"] == [{"node": "7", "time": T0, "t": 20}]
    assert rows["packets"] == [{"src": "7", "dst": "base", "seq": 1, "time": T0}]


def test_a_bare_number_can_be_a_reading():
    feed = Feed("json", json={"topic": "t/{room}", "readings": {"node": "{room}", "celsius": ""}})
    assert feed(("t/hall", "19.5"))["readings"] == [{"node": "hall", "time": T0, "celsius": 19.5}]


def test_a_bad_item_costs_no_other():
    messages = [{"count": count, "heard": [{"by": "a"}]} for count in (1, "x", 3)]
    assert [row["seq"] for row in Feed("json")(("lab/m1/rx", messages))["packets"]] == [1, 3]


def test_a_message_that_fits_no_path_is_refused():
    with pytest.raises(Refusal, match="no measurement"):
        Feed("json")(("lab/m1/rx", {"other": 1}))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"topic": "a"}, "needs a table"),
        ({"topic": "a", "packets": {"src": "s"}}, "packets needs dst"),
        ({"topic": "a", "readings": {"node": "{id}"}}, "no level"),
        ({"topic": "a/#/b", "readings": {"node": "id"}}, "topic"),
    ],
)
def test_bad_settings_name_their_fault(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        JsonSourceSettings(**settings)


@pytest.mark.parametrize(("kind", "cause"), [("lora", "use chirpstack"), ("json", "adapters.json")])
def test_a_source_that_cannot_be_made_says_why(kind, cause):
    with pytest.raises(Refusal, match=cause):
        registry.create(kind, AdapterSettings())


def test_the_manuals_example_reads_its_message():
    page = (Path(__file__).parents[2] / "docs/networks/json.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    feed = Feed("json", **tomllib.loads(blocks["toml"])["adapters"])
    assert feed(("lab/m1/rx", blocks["json"])) == {
        "packets": [{"src": "m1", "dst": "roof", "seq": 4, "rssi": -60, "time": T0}],
        "readings": [{"node": "m1", "temperature": 21.5, "time": T0}],
    }
