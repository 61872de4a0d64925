"""From transitions to incidents, and their words."""

import json
from itertools import groupby
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.alerts import processor, wording
from motewatch.alerts.messages import Rule
from motewatch.alerts.parsing import parse
from motewatch.errors import Refusal
from motewatch_services.settings import load
from tests.alerts.site import NOW, Site, begins, device, ends, status


def test_an_incident_is_one_record_from_its_start_to_its_end():
    site = Site()
    site.send(device("gw", name="Town hall", group="Gateways"), device("a", name="Pump"))
    down = begins("gw", NOW, "receiver_down", since=NOW - 300, nodes=["a", "b"])
    assert site.send(down) == [("raised", "receiver_down", "gw")]
    assert site.incident["message"] == "Town hall has stopped receiving; it is needed by Pump, b"
    assert [alert["incident"] for alert in site.open] == [site.incident["id"]]
    site.wait(3300)
    assert site.send(ends("gw", site.now, "receiver_down")) == [("cleared", "receiver_down", "gw")]
    wanted = {"since": NOW - 300, "detected": NOW, "until": NOW + 3300, "duration": 3600}
    wanted |= {"state": "closed", "severity": "critical", "group": "Gateways", "affected": 2}
    assert wanted.items() <= site.incident.items()
    assert site.alerts[-1]["message"] == "Town hall is receiving again"
    assert site.alerts[-1]["resolved"] and not site.open


def test_the_text_follows_new_figures_and_a_new_name_without_a_second_alert():
    site = Site()
    site.send(begins("a", NOW, "battery_low", figures={"level": 14, "days_left": 20.3}))
    later = begins("a", NOW + 9, "battery_low", figures={"level": 3, "days_left": 1})
    assert site.send(later, device("a", name="{name} 0%")) == []
    text = "The battery of {name} 0% is running out: 3%, with about 1 day left"
    assert site.incident["message"] == site.open[0]["message"] == text
    assert site.incident["since"] == NOW
    site.send(begins("a", NOW + 20, "battery_low", figures={"level": 1, "days_left": 0.3}))
    assert site.incident["message"].endswith("1%, with next to nothing left")


@pytest.mark.parametrize("rule", get_args(Rule))
def test_every_rule_makes_a_sentence_with_no_figures_and_uses_each_clause_with_all(rule):
    names = "pace usual_pace drop_db delivery forecast joins_per_day wasted_airtime sf rssi"
    figures = dict.fromkeys(f"{names} sf_enough value expected level days_left metres".split(), 2.0)
    figures["expected"], bare, full = 3.0, Site(), Site()
    bare.send(begins("a", NOW, rule))
    full.send(begins("a", NOW, rule, figures=figures, nodes=["b"], cause="offline", detail="t"))
    assert bare.incident["message"] and "None" not in bare.incident["message"]
    for clause in wording.RULES[rule].clauses:
        assert clause.partition("{")[0] in full.incident["message"]


def test_a_large_reading_keeps_its_digits():
    site = Site()
    figures = {"value": 101_349, "expected": 101_301.2}
    site.send(begins("a", NOW, "sensor_faulty", detail="pressure", cause="bias", figures=figures))
    text = "a has a faulty pressure sensor (bias): it read 101,349 where 101,301 was expected"
    assert site.incident["message"] == text


def test_a_stuck_value_is_not_set_against_the_same_expected_one():
    site, figures = Site(), {"value": 477, "expected": 477.01}
    site.send(begins("a", NOW, "sensor_faulty", detail="co2", cause="stuck", figures=figures))
    assert site.incident["message"] == "a has a faulty co2 sensor (stuck): it read 477"


def test_a_service_is_alerted_only_if_it_stays_offline():
    site = Site(offline=30)
    site.send(status("links", "offline"), status("fusion", "offline"), status("other", "offline"))
    assert site.wait(10) + site.send(status("links", "online")) == []
    assert site.wait(21) == [("raised", "worker_offline", "fusion")]
    assert site.send(status("fusion", "online")) == [("cleared", "worker_offline", "fusion")]
    assert site.incident["duration"] == 31


def test_a_service_that_keeps_crashing_as_it_starts_is_alerted_and_a_slow_start_is_not():
    site, told = Site(offline=30), []
    site.send(status("fusion", "offline"), status("fusion", "starting"))
    for state in ["offline", "starting"] * 10:
        told += site.send(status("links", state)) + site.wait(5)
    assert told == [("raised", "worker_offline", "links")]


def test_a_rule_that_is_switched_off_closes_its_incidents_and_opens_none():
    site = Site()
    site.send(begins("a", NOW), begins("a", NOW, "sensor_faulty"))
    site.restart(off=["node_silent"])
    assert site.send(begins("b", NOW)) == [("cleared", "node_silent", "a")]
    assert [incident["state"] for incident in site.incidents.values()] == ["closed", "open"]


MAKERS = [
    begins,
    ends,
    lambda name, time: begins(name, time, "value_limit", detail="t", figures={"value": time % 7}),
    lambda name, time: ends(name, time, "value_limit", detail="t"),
    lambda *_: status("links", "offline"),
    lambda *_: status("links", "online"),
    lambda name, time: device(name, name=f"at {time}"),
    lambda name, _: device(name, muted=True),
    lambda name, _: device(name, retired=True),
    lambda name, _: device(name, muted=False, retired=False),
    lambda name, time: ("maintenance", {"node": name, "until": time + 3}),
]
scenes = st.lists(st.tuples(st.sampled_from(MAKERS), st.sampled_from("abc")), max_size=6)


def play(story, together=False, resending=False, restarting=False):
    site, sent = Site(offline=3), []
    for scene in story:
        messages = [make(name, site.now) for make, name in scene]
        for kind, run in groupby(sent * resending + messages, lambda message: message[0]):
            bodies = [body for _, body in run]
            for cut in [bodies] if together else [[body] for body in bodies]:
                site.send_together(kind, cut)
        sent += [message for message in messages if message[0] == "transitions"]
        if restarting:
            site.restart(offline=3)
        site.wait(2)
    return site.alerts, site.incidents


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(scenes, min_size=5, max_size=12))
def test_batches_resending_and_restarts_change_no_incident_or_alert(story):
    alerts, _ = plain = play(story)
    assert play(story, together=True) == plain
    assert play(story, resending=True) == plain
    assert play(story, restarting=True) == plain
    opened = {}
    for alert in alerts:
        key = alert["rule"], alert["subject"], alert["detail"]
        if alert["state"] == "raised":
            assert opened.setdefault(key, alert["alert"]) == alert["alert"]
        else:
            assert opened.pop(key) == alert["alert"]


def test_incidents_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(processor, "MOST_NODES", 2)
    site = Site()
    assert len(site.send(*(begins(name, NOW) for name in "abc"), ends("a", NOW + 1))) == 3
    assert site.rejected == ["a site has at most 2 open incidents"]


def test_a_bad_transition_costs_no_other_and_an_empty_payload_is_no_error():
    bad = begins("a", float("nan")), begins("x" * 300, NOW), begins("a", NOW, "node_quiet")
    bad += (begins("a", NOW, figures={"pace": float("inf")}),)
    payloads = [b"", b"{", *(json.dumps(body).encode() for _, body in [*bad, begins("a", NOW)])]
    parsed = parse("transitions", payloads, [NOW] * len(payloads))
    assert [message.subject for message in parsed.rows["message"]] == ["a"]
    fields = [reason.partition(":")[0] for _, reason in parsed.rejected]
    assert fields[1:] == ["time", "subject", "condition", "figures"]


@pytest.mark.parametrize(
    ("alerts", "reason"),
    [
        ({"webhook": "ftp://127.0.0.1/s3cret"}, "http"),
        ({"webhook": "127.0.0.1/s3cret"}, "http"),
        ({"webhook": "http://127.0.0.1:s3cret/"}, "http"),
        ({"webhook": "http://127.0.0.1/s3cret\r\nX: 1"}, "http"),
        ({"notify": [{"url": "ntfy://127.0.0.1/s3cret", "severity": "high"}]}, "critical"),
        ({"notify": ["ntfy://127.0.0.1/s3cret"]}, "notify"),
        ({"limits": [{"attribute": "t"}]}, "needs above or below"),
        ({"limits": [{"attribute": "t", "above": 1, "below": 2}]}, "less than"),
        ({"off": ["node_quiet"]}, "node_silent"),
    ],
)
def test_a_bad_setting_is_refused_without_quoting_a_secret(alerts, reason):
    with pytest.raises(Refusal, match=reason) as refusal:
        load(alerts=alerts)
    assert "s3cret" not in str(refusal.value)
