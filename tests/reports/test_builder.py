"""What a report makes of histories that are written by hand."""

import pytest
from pytest import approx

from motewatch.errors import Refusal
from tests.reports.histories import DAY, Site, by_node, day


@pytest.fixture
def site():
    site = Site()
    site.receiver("gw")
    site.device("sound", group="Rooms")
    site.link("sound", "gw")
    return site


def test_devices_come_worst_first_beside_the_span_before(site):
    site.device("worse", lambda at: 99 if at < 10 else 80, name="Pump", group="Water")
    site.device("just", lambda at: 95, group="Water")
    report = site.report()
    assert [(n.node, n.status, n.delivery, n.delivery_before) for n in report.nodes] == [
        ("worse", "missed", 0.8, 0.99),
        ("just", "met", 0.95, 0.95),
        ("sound", "met", 1.0, 1.0),
    ]
    assert (report.nodes[0].name, report.nodes[0].sent) == ("Pump", 24_000)
    assert [(g.group, g.met, g.devices, g.delivery) for g in report.groups] == [
        ("Water", 1, 2, 0.875),
        ("Rooms", 1, 1, 1.0),
    ]
    assert report.summary[0] == "2 of 3 devices met the target of 95\xa0%."
    assert site.report(target=0.8).totals.met == 3


def test_a_device_that_died_does_not_look_whole(site):
    site.device("dead", days=(0, 14), state="silent")
    site.device("long dead", days=(0, 5), state="silent")
    site.device("just dead", days=(0, 19.75), state="silent")
    report = site.report()
    assert [(n.node, n.status, n.availability, n.delivery) for n in report.nodes] == [
        ("long dead", "silent", 0.0, None),
        ("dead", "silent", 0.4, 1.0),
        ("just dead", "silent", 0.975, 1.0),
        ("sound", "met", 1.0, 1.0),
    ]
    assert (report.totals.met, report.totals.silent) == (1, 3)
    assert by_node(site.report(5, 10).nodes)["dead"].status == "met"


def test_a_silence_counts_even_if_a_rejoin_hid_it_from_the_counter(site):
    site.device("back", days=(0, 12))
    site.device("back", days=(16, 20), first_heard=day(0))
    site.incident("node_silent", "back", 12, 16)
    back = site.report().nodes[0]
    assert (back.status, back.delivery, back.availability) == ("missed", 1.0, 0.6)
    assert back.silences == [(day(12), day(16))]
    assert back.delivery_by_period[7:9] == [1.0, None]


def test_only_the_time_in_service_counts(site):
    site.device("new", days=(15, 19), state="silent")
    site.device("later", days=(17, 20))
    for node, last in ("removed", 12), ("long gone", 8):
        site.device(node, days=(0, last), state="silent")
        site.add("muted", {"node": node, "time": day(last), "muted": False, "retired": True})
    report = site.report()
    assert {n.node: (n.status, n.availability) for n in report.nodes} == {
        "new": ("silent", 0.8),
        "later": ("met", 1.0),
        "sound": ("met", 1.0),
        "removed": ("retired", 1.0),
    }
    assert report.totals.devices == 3
    assert "later" not in by_node(site.report(10, 16).nodes)


def test_without_a_counter_the_time_in_silence_is_judged_and_passers_by_are_left_out():
    site = Site()
    for node in "plug", "lamp":
        site.device(node, sent=None)
    site.device("phone", sent=None, days=(12, 12 + 1 / 24))
    site.incident("node_silent", "plug", 11, 13)
    site.incident("network_silent", "network", 12.9, 13.1)
    report = site.report()
    assert [(n.node, n.status, n.delivery, n.availability) for n in report.nodes] == [
        ("plug", "missed", None, 0.79),
        ("lamp", "met", None, 0.98),
    ]
    assert (report.passers_by, report.groups, report.totals.delivery) == (1, [], None)


def test_a_network_that_has_stopped_blames_no_device(site):
    site.device("sound", state="silent")
    site.incident("network_silent", "network", 19.99)
    assert site.report().nodes[0].status == "met"


def test_a_receiver_s_uptime_load_and_signal_are_against_its_own_past(site):
    site.receiver("roof", lambda at: 10 if at < 10 else 15, days=(6, 20))
    site.incident("receiver_down", "roof", 9, 11)
    site.incident("receiver_down", "roof", 19.5)
    for number, rssi in enumerate((-80, -90, -100, -118, -119, -119, -119)):
        site.device(f"d{number}")
        # The frames of a weak link that fall below the receiver's floor are in no mean.
        site.link(f"d{number}", "roof", rssi=lambda at, r=rssi: max(r - 12 * (at >= 17), -120))
        site.link(f"d{number}", "gw", rssi=lambda at, r=rssi: r)
    roof, gw = site.report().receivers
    assert (roof.uptime, roof.down_since, roof.senders) == (0.85, day(19.5), 7)
    assert (roof.frames, roof.frames_before, roof.load_change) == (3600, 960, 0.5)
    assert (roof.signal_change, gw.signal_change, gw.uptime, gw.load_change) == (-12, 0, 1, 0)
    assert site.report(None, None).receivers[0].signal_change <= -6


def test_a_station_that_passes_on_no_frames_is_listed_with_its_outage(site):
    site.node("hall", name="Hall station", online=True)
    site.incident("receiver_down", "hall", 12, 13)
    report = site.report()
    assert [(one.node, one.uptime) for one in report.receivers] == [("hall", 0.9), ("gw", 1)]
    assert any("Hall station for 1 day" in line for line in report.summary)


def test_dependants_are_those_that_would_miss_the_target_for_want_of_the_receiver(site):
    for node, received, alone in (
        ("keeps it", 100, 5),
        ("just loses it", 96, 2),
        ("misses anyway", 90, 1),
        ("cut off", 90, 90),
    ):
        site.device(node, lambda at, received=received: received)
        site.link(node, "gw", alone)
    report = site.report()
    assert [(d.node, d.delivery_without) for d in report.receivers[0].dependants] == [
        ("cut off", 0.0),
        ("just loses it", 0.94),
    ]
    assert by_node(report.nodes)["misses anyway"].delivery_without == {"gw": 0.89}


def test_incidents_that_overlap_the_span_are_listed_with_their_whole_length(site):
    for since, until in (1, 2), (9, 11), (15, None), (17, 18):
        site.incident("sensor_faulty", "sound", since, until)
    found = [(i.since, i.until, i.duration) for i in site.report(10, 16).incidents]
    assert found == [(day(9), day(11), 2 * DAY), (day(15), None, approx(5 * DAY, abs=1))]


def test_a_group_s_report_has_its_devices_and_what_concerns_them(site):
    site.receiver("far")
    site.device("meter", group="Water")
    site.link("meter", "far")
    for subject in "sound", "meter", "gw", "far", "network":
        site.incident("value_limit", subject, 11, 12)
    report = site.report(groups=["Water"])
    assert [n.node for n in (*report.nodes, *report.receivers)] == ["meter", "far"]
    assert [i.subject for i in report.incidents] == ["far", "meter", "network"]
    assert sum(period.sent for period in report.periods) == report.totals.sent == 24_000


def test_low_batteries_come_first_and_then_those_that_run_down_soonest(site):
    for node, level, days_left in ("a", 90, None), ("b", 50, 40), ("c", 9, None), ("d", 60, 20):
        site.device(node)
        site.battery(node, level, days_left)
    report = site.report()
    assert [battery.node for battery in report.batteries] == ["c", "d", "b", "a"]
    assert "3 batteries need replacing, first that of c." in report.summary


@pytest.mark.parametrize(
    ("days", "left", "words"),
    [(3, 2, "with about 2 days left"), (0.5, 0, "which is probably flat")],
)
def test_a_batterys_time_left_counts_from_the_latest_message(site, days, left, words):
    site.device("a")
    site.battery("a", 9, days)
    report = site.report()
    assert report.batteries[0].days_left == pytest.approx(left, abs=0.05)
    assert f"1 battery needs replacing, that of a, {words}." in report.summary


@pytest.mark.parametrize("span", [(30, 40), (-9, -1), (None, -1), (30, None)])
def test_a_span_with_nothing_in_it_is_no_error(site, span):
    for report in site.report(*span), Site().report(*span), Site().report(None, None):
        assert (report.nodes, report.receivers) == ([], [])
        assert report.summary[0] == "No device was heard in this span."


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        ({"target": 95}, "target"),
        ({"target": float("nan")}, "target"),
        ({"since": 20, "until": 10}, "earlier"),
        ({"until": float("inf")}, "until"),
    ],
)
def test_a_senseless_request_is_refused(site, asked, named):
    with pytest.raises(Refusal, match=named):
        site.report(**asked)
