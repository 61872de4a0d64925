"""Fused values and states from a stream of readings and labels."""

import json
import subprocess
import sys
from itertools import count, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motewatch.errors import Refusal
from motewatch.fusion.consensus import average
from motewatch.fusion.messages import Fused
from motewatch.fusion.processor import FusionProcessor
from motewatch.fusion.settings import FusionSettings
from motewatch.messages import limits
from motewatch.outliers.settings import OutlierSettings
from motewatch.parsing import parse
from motewatch_services.runtime.store.codec import decode, encode
from motewatch_services.runtime.store.database import writing
from motewatch_services.runtime.store.results import Results

NODES = "abcde"
WALL = count(step=2)


class Site:
    def __init__(self, **options):
        self.processor = FusionProcessor(FusionSettings(**options))

    def send(self, kind, rows):
        """The reasons for the rows that were refused."""
        parsed = parse(kind, [json.dumps(rows).encode()], [0.0])
        assert not parsed.rejected
        refused = self.processor.process(kind, parsed.rows).get("rejected")
        return {} if refused is None else dict(refused.rows())

    def train(self):
        self.processor.finish(decode(encode(self.processor.task()())))

    def published(self):
        frame = self.processor.changes(next(WALL)).get("fused")
        return {} if frame is None else {row["group"]: row for row in frame.to_dicts()}

    def restarted(self, **options):
        site = Site(**options)
        site.processor.restore(decode(encode(self.processor.snapshot())))
        return site

    def label_after(self, rows):
        self.send("readings", rows)
        return self.published()["site"]["label"]


def room(start, stop, lux=100, nodes=NODES):
    """A reading from each node every second, and a battery that runs down."""
    random = np.random.default_rng(start)
    return [
        {"node": node, "time": time, "lux": random.normal(lux, 1), "volts": 3 - time / 1e4}
        for time in range(start, stop)
        for node in nodes
    ]


def span(label, time, until=None, group="site"):
    return {"group": group, "label": label, "time": time, "until": until}


LESSON = room(0, 40, lux=100) + room(40, 80, lux=300)
LABELS = [span("dark", 0, 40), span("lit", 40, 80)]


def taught(**options):
    site = Site(**options)
    site.send("labels", LABELS)
    site.send("readings", LESSON)
    site.train()
    return site


def test_the_whole_site_is_one_group_by_default():
    site = Site()
    site.send("readings", [{"node": n, "time": 7, "t": t} for n, t in [("a", 20), ("b", 22)]])
    site.send("readings", [{"node": "c", "time": 7, "rh": 40, "t": "broken"}])
    fused = Fused(**site.published()["site"])
    assert (fused.time, fused.members, fused.label) == (7, ["a", "b", "c"], None)
    assert {name: (one.value, one.spread, one.nodes) for name, one in fused.values.items()} == {
        "t": (21, pytest.approx(1.4826), 2),
        "rh": (40, None, 1),
    }
    assert site.published() == {}


def rounds(site, count, **by_attribute):
    """Each attribute is a function of the round that gives a value for each node."""
    rows = [
        {"node": f"n{node}", "time": 600 * at, name: value}
        for at in range(count)
        for name, values in by_attribute.items()
        for node, value in enumerate(values(at))
    ]
    site.send("readings", rows)
    return next(iter(site.published().values()))["values"]


def test_only_sensors_that_measure_the_same_thing_are_fused_unasked():
    random = np.random.default_rng(0)
    values = rounds(
        Site(),
        200,
        temperature=lambda at: [*(21 + np.sin(at / 20) + offset for offset in (-1, 0, 1)), 7],
        co2=lambda at: [600 + 200 * np.sin(at / period) for period in (5, 9, 14, 23)],
        volume=lambda at: 500 + at + random.random(4) / 2,
        door=lambda at: random.integers(0, 2, 4).tolist(),
    )
    assert list(values) == ["temperature"]
    assert list(values["temperature"]["offsets"]) == ["n0", "n1", "n2"]
    assert values["temperature"]["value"] == pytest.approx(21 + np.sin(199 / 20), abs=0.05)


@pytest.mark.parametrize("method", ["default", "fusion-bayes"])
def test_batteries_are_not_fused_even_if_they_agree_or_share_a_name_with_the_mains(method):
    site = Site()
    site.processor = FusionProcessor(FusionSettings(), OutlierSettings(method=method))
    values = rounds(
        site,
        60,
        battery=lambda at: [90, 91, 90],
        voltage=lambda at: [3005, 3005, *(volts + np.sin(at) for volts in (229, 230, 231))],
    )
    assert list(values) == ["voltage"]
    assert list(values["voltage"]["offsets"]) == ["n2", "n3", "n4"]


@pytest.mark.parametrize("groups", [{}, {"roof": ["n0", "n1", "n2", "n3"]}])
@pytest.mark.parametrize("count", [1, 100])
def test_directions_are_fused_as_angles(groups, count):
    wind = rounds(Site(groups=groups), count, wind=lambda at: [355, 5, 350, 10])["wind"]
    assert abs((wind["value"] + 180) % 360 - 180) < 1
    assert wind["nodes"] == 4


def test_offsets_are_learned_so_that_the_value_stays_when_a_sensor_drops_out():
    site = Site()
    offsets = rounds(site, 100, t=lambda at: [20, 21, 22.5])["t"]["offsets"]
    assert offsets == pytest.approx({"n0": -7 / 6, "n1": -1 / 6, "n2": 8 / 6}, abs=0.02)
    site.send("readings", [{"node": "n0", "time": 600 * at, "t": 20} for at in range(100, 110)])
    alone = site.published()["site"]["values"]["t"]
    assert (alone["nodes"], alone["value"]) == (1, pytest.approx(63.5 / 3, abs=0.02))


def test_a_label_can_be_undone():
    site = taught()
    site.send("labels", [span("sunny", 40, 80), span("sunny", 40, 80) | {"undo": True}])
    site.train()
    assert site.published()["site"]["label"] == "lit"
    assert "no such label" in site.send("labels", [span("x", 1, 2) | {"undo": True}])[0]


def test_groups_may_overlap_and_leave_nodes_out():
    site = Site(groups={"east": ["a", "b"], "west/1": ["b", "c"], "unheard": ["z"]})
    site.send("readings", [{"node": n, "time": 1, "t": 10 * at} for at, n in enumerate("abcd")])
    fused = {name: group["values"]["t"]["value"] for name, group in site.published().items()}
    assert fused == {"east": 5, "west/1": 15}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(19, 21), min_size=3, max_size=20), st.floats(-1e18, 1e18))
def test_one_wild_value_cannot_carry_the_mean_away(values, wild):
    assert 14 < average([*values, wild])[0] < 26


def test_sound_sensors_count_alike_so_that_their_calibration_errors_cancel():
    assert average([19.0, 20.0, 20.5, 21.0, 22.5])[0] == pytest.approx(20.6)


def test_a_faulty_sensor_is_left_out_even_where_no_majority_could_outvote_it():
    site = Site(groups={"pair": ["a", "b"]})
    site.send("readings", room(0, 300))
    broken = [row | {"lux": row["lux"] + 80 * (row["node"] == "a")} for row in room(300, 320)]
    site.send("readings", broken)
    values = site.published()["pair"]["values"]
    assert values["lux"]["value"] == pytest.approx(100, abs=4)
    assert (values["lux"]["spread"], list(values["lux"]["offsets"])) == (None, ["b"])


@pytest.mark.parametrize("nodes", [5, 20])
@pytest.mark.parametrize("start", [0, 100])
@pytest.mark.parametrize("fault", [10, 3, "stuck"])
def test_a_faulty_fifth_does_under_half_the_harm_that_it_does_a_plain_mean(fault, start, nodes):
    random, true = np.random.default_rng(0), 21 + 2 * np.sin(np.arange(700) / 150)
    values = true[:, None] + random.normal(0, 0.2, nodes) + random.normal(0, 0.05, (700, nodes))
    sound, spoilt = values.mean(axis=1), values[start:, : nodes // 5]
    spoilt[:] = spoilt[0].copy() if fault == "stuck" else spoilt + fault
    site, errors = Site(), []
    for end in range(50, 701, 50):
        places = ((time, node) for time in range(end - 50, end) for node in range(nodes))
        site.send("readings", [{"node": n, "time": t, "x": values[t, n]} for t, n in places])
        fused = site.published()["site"]["values"]["x"]["value"]
        errors.append(np.array([fused, values[end - 1].mean()]) - sound[end - 1])
    fused, plain = np.abs(errors[start // 50 :]).mean(axis=0)
    assert fused < plain / 2


def test_a_silent_sensor_drops_out_by_its_own_pace():
    site = Site()
    slow = [{"node": "slow", "time": time, "lux": 100 + time / 60} for time in (0, 60)]
    site.send("readings", sorted(room(0, 100) + slow, key=lambda row: row["time"]))
    site.send("readings", room(100, 110, nodes="abc"))
    assert site.published()["site"]["values"]["lux"]["nodes"] == 4


def test_one_wrong_clock_changes_neither_the_time_nor_who_counts():
    site = Site()
    site.send("readings", [r | {"time": r["time"] + 1e9 * (r["node"] == "e")} for r in room(0, 30)])
    fused = site.published()["site"]
    assert (fused["time"], fused["values"]["lux"]["nodes"]) == (29, 5)


@pytest.mark.parametrize("method", ["default", "sklearn.ensemble:RandomForestClassifier"])
def test_states_are_learned_and_outlive_a_restart(method):
    site = taught(method=method).restarted(method=method)
    assert site.processor.task() is None
    assert site.published()["site"]["label"] == "lit"
    assert site.label_after(room(80, 100, lux=100)) == "dark"


def test_labels_may_come_before_or_after_their_readings():
    late = Site()
    late.send("readings", LESSON)
    assert late.processor.task() is None
    late.send("labels", LABELS)
    late.train()
    models = [site.processor.snapshot()["groups"][0]["model"] for site in (late, taught())]
    np.testing.assert_equal(*models)


def test_neither_a_falling_battery_nor_a_value_beyond_the_examples_misleads():
    site = taught()
    assert site.label_after(room(5000, 5020, lux=100)) == "dark"
    assert site.label_after(room(5020, 5040, lux=900)) == "lit"
    assert site.label_after(room(5040, 5060, lux=5)) == "dark"


def test_a_label_without_an_end_is_of_one_moment():
    site = Site()
    site.send("readings", LESSON)
    site.send("labels", [span("dark", 20.5), span("lit", 60.5)])
    site.train()
    assert len(site.processor.snapshot()["groups"][0]["examples"]["examples"]) == 2
    assert site.published()["site"]["label"] == "lit"


def test_a_later_label_corrects_an_earlier_one():
    site = taught()
    site.send("labels", [span("sunny", 40, 80)])
    site.train()
    assert site.published()["site"]["label"] == "sunny"
    site.send("labels", LABELS)
    site.train()
    assert site.published()["site"]["label"] == "lit"


def test_the_stream_goes_on_while_a_task_trains_on_its_own_copy():
    site = Site()
    site.send("labels", [*LABELS, span("glare", 80, 120)])
    site.send("readings", LESSON)
    task = site.processor.task()
    assert site.label_after(room(80, 120, lux=600)) is None
    site.processor.finish(task())
    assert site.published()["site"]["label"] == "lit"
    site.train()
    assert site.published()["site"]["label"] == "glare"
    assert site.processor.task() is None


def test_examples_are_bounded_and_a_rare_state_keeps_its_own():
    site = Site(examples=64, recent=10)
    site.send("labels", [span("rare", 0, 5), span("usual", 5, 1000)])
    site.send("readings", room(0, 600, nodes="a"))
    kept = site.processor.snapshot()["groups"][0]["examples"]
    assert (len(kept["examples"]), len(kept["recent"])) == (64, 10)
    assert [label for label, *_ in kept["examples"]].count("rare") == 5
    assert kept["examples"][10][2] < 200 < 400 < kept["examples"][-1][2]


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.integers(0, len(LESSON)), max_size=4))
def test_cuts_and_restarts_change_nothing(cuts):
    site = Site()
    site.send("labels", LABELS)
    for start, stop in pairwise([0, *sorted(cuts), len(LESSON)]):
        site.send("readings", LESSON[start:stop])
        site = site.restarted()
    site.train()
    whole = taught()
    np.testing.assert_equal(*(s.processor.snapshot()["groups"] for s in (site, whole)))
    assert site.published() == whole.published()


def test_a_restart_under_other_settings_retrains_and_regroups():
    site = taught().restarted(method="svm")
    assert site.published()["site"]["label"] is None
    site.train()
    assert site.published()["site"]["label"] == "lit"
    assert site.restarted(groups={"site": ["a"]}).published()["site"]["values"]["lux"]["nodes"] == 1
    assert site.restarted(groups={"other": ["a"]}).published()["site"]["gone"]


def test_a_start_without_the_settings_deletes_nothing_that_was_taught():
    options = {"groups": {"hall": list(NODES)}}
    site = Site(**options)
    site.send("labels", [label | {"group": "hall"} for label in LABELS])
    site.send("readings", LESSON)
    site.train()
    site = site.restarted().restarted().restarted(**options, examples=64)
    site.send("readings", room(80, 100, lux=300))
    assert site.published()["hall"]["label"] == "lit"
    assert len(site.processor.snapshot()["groups"][0]["examples"]["examples"]) == 80


def test_a_group_known_for_days_is_retired_only_after_a_month():
    site = Site()
    rounds(site, 1440, t=lambda at: [20, 21])
    site.processor.tick(limits.FORGET_SECONDS - 10)
    assert site.published() == {}
    site.processor.tick(3600)
    assert site.published()["site"]["gone"]


def test_a_long_silent_group_is_retired():
    site = Site()
    site.send("readings", room(0, 5))
    site.processor.tick(7000)
    assert not site.published()["site"]["gone"]
    site.processor.tick(3600)
    assert site.published()["site"]["gone"]
    assert site.send("readings", room(6, 7, nodes="z")) == {}
    assert site.published()["site"]["values"]["lux"]["nodes"] == 1


def test_the_store_takes_a_groups_state_and_its_retirement(tmp_path):
    site = taught()
    with writing(tmp_path, "fusion") as db:
        results = Results(db, "fusion/0", {"fused": Fused}, 1e9)

        def stored(site):
            return results.store([("farm", site.processor.changes(next(WALL)))])

        assert [Fused.model_validate_json(each.body).label for each in stored(site)] == ["lit"]
        site = site.restarted(groups={"other": ["a"]})
        site.send("readings", room(80, 81))
        assert [(r.key, bool(r.body)) for r in stored(site)] == [("site", False), ("other", True)]
        site.processor.tick(limits.FORGET_SECONDS + 3600)
        assert [(each.key, each.body) for each in stored(site)] == [("other", "")]


def test_unusable_labels_are_refused_with_their_cause():
    rows = [span("x", 0, 1, "attic"), span("x", 5, 5), *(span(f"s{n}", n) for n in range(33))]
    refused = Site().send("labels", [*rows, {"node": "a", "label": "faulty"}])
    assert list(refused) == [0, 1, 34]
    assert "'attic' is not in the settings" in refused[0]
    assert "until" in refused[1]
    assert "at most 32 states" in refused[34]


def test_a_group_has_a_limit_on_attributes():
    rows = [{"node": f"n{n}", **{f"a{n}.{at}": 1 for at in range(64)}} for n in range(5)]
    assert Site().send("readings", rows) == {4: "a group fuses at most 256 attributes"}


def test_a_node_has_a_limit_on_attributes():
    rows = [{"node": "a", **{f"a{n}.{at}": 1 for at in range(64)}} for n in range(2)]
    assert "at most 64 attributes" in Site().send("readings", rows)[1]


def test_a_method_that_cannot_learn_leaves_the_state_unknown(caplog):
    site = taught(method="sklearn.naive_bayes:MultinomialNB")
    assert "cannot learn" in caplog.text
    assert site.published()["site"]["label"] is None
    assert site.processor.task() is None


def test_a_misspelt_method_is_refused_at_the_start():
    with pytest.raises(Refusal, match="unknown method"):
        Site(method="dagsvm")


def test_a_worker_starts_without_scikit_learn():
    check = "import sys, motewatch.fusion.processor; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
