"""`/metrics` on a town, and the Grafana dashboard that reads it."""

import json
import re
from importlib.resources import files

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from motewatch.messages.outputs import Status
from motewatch_services.gateway.live.hub import Hub
from motewatch_services.gateway.metrics import Figures
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_simulator.trace import simulate
from tests.reports.histories import store

DASHBOARD = json.loads((files("motewatch_config") / "grafana.json").read_text())
VARIABLES = [one for one in DASHBOARD["templating"]["list"] if one["type"] == "query"]
QUERIES = {
    **{one["name"]: (one["query"], "") for one in VARIABLES},
    **{
        panel["title"]: (target["expr"], target["legendFormat"])
        for panel in DASHBOARD["panels"]
        for target in panel["targets"]
    },
}


@pytest.fixture(scope="module")
def town():
    return simulate("town", seed=1, days=1, incidents=False)


@pytest.fixture(scope="module")
def samples(town, tmp_path_factory):
    """By the name of each metric, its samples. The hub is never connected."""
    settings = store(town.batches(), "town", tmp_path_factory.mktemp("data"))
    hub = Hub(settings)
    hub.statuses = lambda: {"links": Status(service="links", state="online", lag=0)}
    text = generate_latest(Figures(Catalog(settings), hub, settings.metrics_limit)).decode()
    hub.broker.close()
    found = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            found.setdefault(sample.name, []).append(sample)
    return found


def test_none_of_a_town_s_links_is_left_out(town, samples):
    links = town.frames["packets"].n_unique(["src", "dst"])
    assert links > 1000
    assert len(samples["motewatch_link_received_total"]) == links
    # A link whose only frame is still open has no figures yet.
    settled = sum(link.value > 1 for link in samples["motewatch_link_received_total"])
    for name in "snr_db", "spreading_factor", "frame_counter":
        assert len(samples[f"motewatch_link_{name}"]) >= settled > 1000
    assert {sample.value for sample in samples["motewatch_omitted"]} == {0}


def test_each_device_has_its_name_group_counters_and_battery(town, samples):
    def by_node(name):
        return {sample.labels["node"]: sample for sample in samples[f"motewatch_node_{name}"]}

    info, received, expected = map(by_node, ("info", "received_total", "expected_total"))
    for device in town.nodes.filter(town.nodes["delivered"] > 0).iter_rows(named=True):
        node = device["node"]
        assert [info[node].labels[key] for key in ("name", "group")] == [
            device["name"],
            device["group"],
        ]
        # Its last frame may still be open.
        assert 0 <= device["delivered"] - received[node].value <= 1
        assert received[node].value <= expected[node].value <= device["sent_while_heard"]
    batteries = by_node("battery_ratio").values()
    assert len(batteries) > 100
    assert all(0 <= battery.value <= 1 for battery in batteries)


@pytest.mark.parametrize("title", QUERIES)
def test_a_dashboard_query_names_only_metrics_and_labels_that_exist(samples, title):
    query, legend = QUERIES[title]
    selectors = re.findall(r"(motewatch_\w+)(?:\{(.*?)\})?", query)
    assert selectors
    labels = set(re.findall(r'(?:count_values\(|, )"(\w+)", (?:"\$1"|\()', query))  # made by it
    for metric, matchers in selectors:
        labels |= (own := samples[metric][0].labels.keys())
        assert set(re.findall(r"(\w+)(?:=~?|!=)\"", matchers)) <= own
    lists = re.findall(r"\b(?:by|on|group_left) \((.*?)\)", query)
    lists += re.findall(r'"\$1", "(\w+)"', query) + re.findall(r"^label_values.*, (\w+)\)$", query)
    assert set(re.findall(r"\w+", " ".join([*lists, legend.removeprefix("SF")]))) <= labels
    variables = {one["name"] for one in VARIABLES} | {"__range", "1"}
    assert set(re.findall(r"\$(\w+)", query)) <= variables
