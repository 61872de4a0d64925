import json
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.alerts import processor
from motewatch.alerts.parsing import parse
from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch_services.runtime.store import codec
from motewatch_services.settings import load
from tests.alerts.results import NOW, Site, event, gateway, node, position, sensor, silent, status

RULES = {"limits": [{"attribute": "t", "above": 30}], "offline": 4, "notice": 20}
MAKERS = [
    node,
    silent,
    gateway,
    lambda name, time: gateway(name, time, "down"),
    lambda name, time: silent(name, time, "receiver_down"),
    lambda name, time: node(name, time, delivery=0.5, cause="interference"),
    lambda name, time: node(name, time, delivery_forecast=0.5),
    lambda name, time: sensor(name, time, t=29.9, battery=80),
    lambda name, time: sensor(name, time, "faulty", t=35, battery=5),
    lambda name, time: event(time, [name, "z"], 90),
    lambda name, time: position(name, time, time % 7),
    lambda *_: status("links", "offline"),
    lambda *_: status("links", "online"),
    lambda name, _: ("devices", {"node": name, "muted": True}),
    lambda name, _: ("devices", {"node": name, "muted": False}),
]
stories = st.lists(
    st.lists(st.tuples(st.sampled_from(MAKERS), st.sampled_from("abcd")), max_size=6),
    min_size=5,
    max_size=15,
)


def restarted(site, **changed):
    state = codec.decode(codec.encode(site.processor.snapshot()))
    site.processor, shown, site.open = Site(**changed).processor, site.open, {}
    site.processor.restore(state)
    site.keep(site.processor.changes(0.0))
    assert site.open == shown


def play(story, together=False, times=1, restarting=False):
    site = Site(**RULES)
    for scene in story:
        messages = [make(name, site.now) for make, name in scene for _ in range(times)]
        for kind, run in groupby(messages, lambda message: message[0]):
            payloads = [json.dumps(body).encode() for _, body in run]
            for cut in [payloads] if together else [[payload] for payload in payloads]:
                rows = parse(kind, cut, [site.now] * len(cut)).rows
                site.keep(site.processor.process(kind, rows))
        if restarting:
            restarted(site, **RULES)
        site.wait(2)
    return site.alerts


@settings(derandomize=True, deadline=None, max_examples=25)
@given(stories)
def test_batches_redelivery_and_restarts_change_no_alert(story):
    alerts = play(story)
    assert play(story, together=True) == alerts
    assert play(story, times=2) == alerts
    assert play(story, restarting=True) == alerts
    assert len({alert["id"] for alert in alerts}) == len(alerts)
    opened = {}
    for alert in alerts:
        key = alert["rule"], alert["subject"], alert["detail"]
        if alert["state"] == "raised":
            assert opened.setdefault(key, alert["alert"]) == alert["alert"]
        else:
            assert opened.pop(key) == alert["alert"]


def test_an_alert_is_cleared_when_its_rule_leaves_the_settings():
    site = Site(**RULES)
    assert len(site.send(sensor("a", NOW, "faulty", t=35, battery=5), silent("a", NOW))) == 4
    restarted(site, off=["node_silent"], battery={})
    site.wait(1)
    assert [alert["rule"] for alert in site.open.values()] == ["sensor_faulty"]


def test_a_node_that_is_forgotten_leaves_no_alert_and_no_state():
    site = Site()
    site.send(sensor("lost", NOW, t=1), position("lost", NOW, 1), silent("lost", NOW, senders=2))
    assert site.wait(limits.FORGET_SECONDS + 1) == [("cleared", "node_silent", "lost")]
    state = site.processor.snapshot()
    del state["timeline"]["votes"]
    assert "lost" not in json.dumps(state)


def test_nodes_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(processor, "NODES", 2)
    payloads = [json.dumps(silent(name, NOW)[1]).encode() for name in "abca"]
    outputs = Site().processor.process("nodes", parse("nodes", payloads, [NOW] * 4).rows)
    assert outputs["rejected"].rows() == [(2, "alerts follow at most 2 nodes of a site")]
    assert outputs["alerts"]["subject"].to_list() == ["a", "b"]


def test_a_bad_result_costs_no_other_and_an_empty_one_is_no_error():
    bodies = (
        node("a", float("nan")),
        node("x" * 129, NOW),
        node("a", NOW, state="?"),
        node("a", NOW),
    )
    payloads = [b"", b"{", *(json.dumps(body).encode() for _, body in bodies)]
    parsed = parse("nodes", payloads, [NOW] * 6)
    assert [message.node for message in parsed.rows["message"]] == ["a"]
    reasons = [(at, reason.partition(":")[0]) for at, reason in parsed.rejected]
    assert reasons == [(1, "Invalid JSON"), (2, "time"), (3, "node"), (4, "state")]


@pytest.mark.parametrize(
    ("alerts", "reason"),
    [
        ({"webhook": "ftp://127.0.0.1/s3cret"}, "http"),
        ({"webhook": "127.0.0.1/s3cret"}, "http"),
        ({"webhook": "http://127.0.0.1:s3cret/"}, "http"),
        ({"webhook": "http://127.0.0.1/s3cret\r\nX: 1"}, "http"),
        ({"limits": [{"attribute": "t"}]}, "needs above or below"),
        ({"limits": [{"attribute": "t", "above": 1, "below": 2}]}, "less than"),
        ({"off": ["node_quiet"]}, "node_silent"),
    ],
)
def test_a_bad_setting_is_refused_without_quoting_the_webhook(alerts, reason):
    with pytest.raises(Refusal, match=reason) as refusal:
        load(alerts=alerts)
    assert "s3cret" not in str(refusal.value)
