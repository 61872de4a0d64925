"""What 39d2161 stored opens whole, and each worker carries on from it.

The store has had steps 0 to 159 of `traffic`, and holds steps 160 to 179 in the journal alone.
"""

import json

import pytest

from tests.upgrade import traffic


@pytest.fixture
def answers(released):
    return json.loads((released / "answers.json").read_text())


def assert_kept(get, answers, *paths):
    """Each item that the release gave is still there. It may have gained fields and company."""
    for path in paths:
        now = get(path)
        for old in answers[path]:
            assert any(old.items() <= new.items() for new in now), (path, old)


def assert_history_kept(get, answers, *paths):
    """A point may have merged with what the journal's replay adds to its period."""
    for path in paths:
        now = get(path, points=10_000)
        for old in answers[path]:
            same = [point for point in now if point["time"] == old["time"]]
            assert same, (path, old)
            if old["time"] < traffic.at(120):  # before the snapshot
                assert any(old.items() <= new.items() for new in same), (path, old, same)


def totals(steps):
    heard = {}
    for row in traffic.packets(steps):
        heard.setdefault((row["src"], row["dst"]), []).append(row["seq"])
    last = {src: max(max(s) for (a, _), s in heard.items() if a == src) for src, _ in heard}
    return {link: (len(seqs), last[link[0]] + 1 - len(seqs)) for link, seqs in heard.items()}


def test_links_keep_their_totals_names_and_history(upgraded, answers):
    get = (worker := upgraded("links")).get

    def counted():
        return {(x["src"], x["dst"]): (x["received"], x["lost"]) for x in get("farm/links")}

    assert_kept(get, answers, "farm/rejected", "past/retired/links", "past/retired/nodes")
    assert_history_kept(
        get,
        answers,
        "farm/links/n0/gw1/history",
        "farm/links/n3/gw0/history",
        "farm/nodes/n0/delivery/history",
    )
    worker.until(lambda: counted() == totals(range(180)))
    worker.send("farm", "packets", traffic.packets(range(180, 200)))
    worker.until(lambda: counted() == totals(range(200)))
    assert get("farm/nodes/n0")["name"] == "Café"
    assert {x["src"]: x["received"] for x in get("past/links")} == {"stays": 320, "remains": 320}
    worker.stop()
    worker.start()
    worker.send("farm", "packets", traffic.packets(range(200, 220)))
    worker.until(lambda: counted() == totals(range(220)))


def test_outliers_keep_their_events_history_and_marks(upgraded, answers):
    get = (worker := upgraded("outliers")).get
    assert_kept(get, answers, "farm/outliers")
    assert_history_kept(get, answers, "farm/nodes/n1/history")
    worker.until(lambda: get("farm/sensors/n0")["time"] == traffic.at(179))
    rows = traffic.readings(range(180, 500))
    for row in rows:
        # n1 was marked as normal with a spike like this, and n0 was not.
        if (row["node"], row["time"]) in (("n1", traffic.at(420)), ("n0", traffic.at(450))):
            row["temperature"] += 9
    worker.send("farm", "readings", rows)
    worker.until(lambda: get("farm/outliers", node="n0", since=traffic.at(450)))
    assert get("farm/outliers", node="n1", since=traffic.at(420), until=traffic.at(421)) == []


def test_fusion_keeps_the_states_that_it_was_taught(upgraded):
    get = (worker := upgraded("fusion")).get
    worker.until(lambda: get("farm/fused/site")["time"] == traffic.at(179))
    for label, steps in ("meeting", range(180, 210)), ("empty", range(210, 240)):
        worker.send("farm", "readings", traffic.readings(steps, meeting=range(180, 210)))
        wanted = {"label": label, "time": traffic.at(steps[-1])}
        worker.until(lambda wanted=wanted: wanted.items() <= get("farm/fused/site").items())


def test_positions_keep_their_anchors_survey_and_tracks(upgraded, answers):
    get = (worker := upgraded("positions")).get
    assert_history_kept(get, answers, "farm/positions/tag/history", "hall/positions/phone/history")
    steps = iter(range(180, 10_000))

    def placed(site, kind, rows):
        worker.send(site, kind, rows([next(steps)], "new", (9, 6)))
        found = get(f"{site}/positions/new")
        return found.get("x") is not None and (found["x"], found["y"])

    by_ranges = worker.until(lambda: placed("farm", "ranges", traffic.ranges))
    assert by_ranges == pytest.approx((9, 6), abs=0.3)
    by_scans = worker.until(lambda: placed("hall", "scans", traffic.scans))
    assert by_scans == pytest.approx((9, 6), abs=2)
    anchors = {x["node"]: (x["x"], x["y"]) for x in get("farm/positions", anchor=True)}
    assert anchors == traffic.ANCHORS | {"a4": (15, 25)}


def test_alerts_keep_their_events_open_alerts_and_mutes(upgraded, answers):
    get = (worker := upgraded("alerts")).get
    worker.until(lambda: {x["node"] for x in get("farm/muted") if x["muted"]} == {"n2", "n4"})
    assert_kept(get, answers, "farm/alerts", "past/alerts")
    cleared, _, raised = answers["farm/alerts"]
    (past,) = get("farm/incidents", state="closed")
    assert (past["message"], past["nodes"]) == (raised["message"], raised["nodes"])
    assert (past["since"], past["until"]) == (raised["time"], cleared["time"])
    for site in "farm", "past":
        still_open = {(x["alert"], x["subject"], x["rule"]) for x in get(f"{site}/open-alerts")}
        (old,) = answers[f"{site}/open-alerts"]
        assert (old["alert"], old["subject"], old["rule"]) in still_open
