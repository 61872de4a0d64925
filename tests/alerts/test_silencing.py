"""Muting, retiring, acknowledging, snoozing and maintenance."""

import pytest

from tests.alerts.site import NOW, Site, begins, device, ends

RAISED, CLEARED = [("raised", "node_silent", "a")], [("cleared", "node_silent", "a")]


def test_muting_clears_an_alert_and_unmuting_raises_what_is_still_wrong():
    site = Site()
    site.send(begins("a", NOW))
    assert site.send(device("a", muted=True)) == CLEARED
    assert (site.incident["state"], site.incident["silenced"]) == ("open", "muted")
    assert not site.alerts[-1]["resolved"]
    assert site.send(device("a", muted=False)) == RAISED
    assert len({alert["id"] for alert in site.alerts}) == 3
    assert not site.retained["muted"]


def test_retiring_a_node_ends_its_incident_and_unmuting_does_not_bring_it_back():
    site = Site()
    site.send(begins("a", NOW))
    site.wait(60)
    assert site.send(device("a", retired=True), device("a", muted=False)) == CLEARED
    assert site.incident["duration"] == 60
    assert site.send(device("a", retired=False)) == RAISED
    assert site.incident["until"] is None


@pytest.mark.parametrize(
    ("subject", "rule", "muted"),
    [("a", "shared_event", "a"), ("network", "network_silent", "network")],
)
def test_muting_its_subject_silences_an_incident_that_affects_others(subject, rule, muted):
    site = Site()
    site.send(begins(subject, NOW, rule, nodes=["a", "b"]))
    assert site.send(device("b", muted=True)) == []
    assert site.send(device(muted, muted=True)) == [("cleared", rule, subject)]


def test_an_acknowledged_alert_stays_open_and_says_so():
    site = Site()
    site.send(begins("a", NOW))
    seen = {"incident": site.incident["id"]}
    assert site.send(("acknowledgements", seen)) == []
    assert site.incident["acknowledged"] and site.open[0]["acknowledged"]
    site.send(("acknowledgements", seen | {"undo": True}))
    assert not site.incident["acknowledged"] and not site.open[0]["acknowledged"]


@pytest.mark.parametrize("mended", [False, True])
def test_a_snoozed_incident_is_raised_again_only_if_it_lasts(mended):
    site = Site()
    site.send(begins("a", NOW))
    snooze = {"incident": site.incident["id"], "snooze": 3600}
    assert site.send(("acknowledgements", snooze)) == CLEARED
    site.restart()
    assert site.wait(3599) + site.send(*[ends("a", site.now)] * mended) == []
    assert site.wait(2) == ([] if mended else RAISED)


@pytest.mark.parametrize(
    ("scope", "told"), [({"node": "a"}, "bc"), ({"group": "g"}, "c"), ({}, "")], ids=str
)
def test_a_maintenance_window_holds_back_what_it_covers_until_it_ends(scope, told):
    site = Site()
    site.send(device("a", group="g"), device("b", group="g"))
    site.send(("maintenance", scope | {"time": NOW + 10, "until": NOW + 100}))
    site.wait(20)
    raised = site.send(*(begins(name, site.now) for name in "abc"))
    assert "".join(subject for _, _, subject in raised) == told
    assert len(site.incidents) == 3
    assert len(site.wait(81)) == 3 - len(told)
    assert not site.retained["maintenance-windows"]


def test_a_window_silences_nothing_before_it_starts_or_once_it_is_removed():
    site = Site()
    site.send(("maintenance", {"time": NOW + 10, "until": NOW + 100}))
    assert site.send(begins("a", NOW)) == RAISED
    assert site.wait(11) == CLEARED
    assert site.send(("maintenance", {"remove": True})) == RAISED


@pytest.mark.parametrize(
    ("kind", "body", "reason"),
    [
        ("acknowledgements", {"incident": "none"}, "incident: none that is open"),
        ("acknowledgements", {"incident": "none", "snooze": -1}, "snooze: must be a positive"),
        ("maintenance", {"node": "a"}, "until: "),
        ("maintenance", {"node": "a", "group": "g", "until": NOW + 9}, "not both"),
    ],
)
def test_a_request_that_cannot_be_met_is_rejected(kind, body, reason):
    site = Site()
    site.send((kind, body))
    assert reason in "".join(site.rejected)


def test_a_group_s_window_covers_an_area_incident_only_while_all_of_its_nodes_are_in_the_group():
    site = Site()
    site.send(device("a", group="g"), ("maintenance", {"group": "g", "until": NOW + 100}))
    assert site.send(begins("network", NOW, "area_degraded", nodes=["a"])) == []
    assert len(site.send(begins("network", NOW + 1, "area_degraded", nodes=["a", "b"]))) == 1


def test_removing_a_window_that_is_not_there_silences_nothing_even_for_a_moment():
    site = Site()
    site.send(begins("a", NOW))
    assert site.send(("maintenance", {"remove": True}), begins("a", NOW + 1)) == []
