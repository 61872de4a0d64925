"""Old dates: replays and backlogs are recorded but raise nothing, and wrong clocks hide nothing."""

from tests.alerts.site import NOW, Site, begins, ends, progress

YEAR = 365 * 86_400.0


def run(site, minutes, clock):
    """The links worker takes input for so long, dated as `clock` gives it for the time of day."""
    told = []
    for _ in range(minutes):
        told += site.wait(60) + site.send(progress(clock(site.now), site.now))
    return told


def right(wall):
    return wall


def slow(wall):
    return wall - YEAR


def replayed(wall):
    return NOW - YEAR + 500 * (wall - NOW)


def test_a_replay_is_recorded_and_raises_nothing_nor_does_its_end():
    site = Site()
    told = site.send(begins("a", replayed(NOW))) + run(site, 20, replayed)
    silence = begins("network", replayed(site.now), "network_silent")
    assert told + site.send(silence) + site.wait(86_400) == []
    assert [incident["subject"] for incident in site.incidents.values()] == ["a", "network"]


def test_a_fast_simulation_raises_alerts_at_its_own_times():
    site = Site()
    assert site.send(begins("a", NOW + 6000)) == [("raised", "node_silent", "a")]
    assert site.alerts[0]["time"] == NOW + 6000


def test_a_node_with_a_slow_clock_is_alerted_at_the_site_s_time():
    site = Site()
    site.send(begins("b", slow(NOW), "sensor_faulty"))
    assert run(site, 1, right) == [("raised", "sensor_faulty", "b")]
    assert site.alerts[0]["time"] == site.now


def test_a_site_whose_clocks_are_all_wrong_is_live_once_they_have_kept_pace():
    site = Site(max_age=600)
    assert run(site, 5, slow) + site.send(begins("a", slow(site.now))) == []
    assert run(site, 7, slow) == [("raised", "node_silent", "a")]
    assert site.send(begins("b", slow(site.now))) == [("raised", "node_silent", "b")]


def test_after_a_backlog_only_what_is_still_wrong_is_raised():
    site = Site()
    run(site, 2, right)
    site.wait(9000)
    backlog = begins("a", NOW + 1000), begins("b", NOW + 2000), progress(site.now, site.now)
    assert site.send(*backlog, ends("b", NOW + 3000)) == []
    assert run(site, 1, right) == [("raised", "node_silent", "a")]
    assert len(site.incidents) == 2


def test_one_job_that_is_live_does_not_make_news_of_another_s_backlog():
    site = Site()
    site.send(progress(slow(NOW), NOW, "outliers"), begins("a", slow(NOW), "sensor_faulty"))
    assert run(site, 3, right) == []
    assert len(site.send(progress(site.now, site.now, "outliers"))) == 1
