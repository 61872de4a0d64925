"""`report FILE` finds the moves that a live worker does."""

import json

import pytest
from typer.testing import CliRunner

from motewatch_services.cli import app
from tests.positions.site import CORNERS, Site, anchors, ranges

START = 1_772_409_600 - 20
"""Just before midnight, so that the file is read in two days."""


def trace(step):
    """A tag that is carried across the room after 40 of 60 rounds of ranges."""
    return [ranges("tag", (5, 7) if n < 40 else (15, 9), START + n * step) for n in range(60)]


def report(folder, step, *flags):
    given = [{"node": node, "x": x, "y": y} for node, (x, y) in CORNERS.items()]
    lines = [{"topic": "motewatch/lab/anchors", "time": START, "payload": given}]
    for rows in trace(step):
        heard = {"src": "tag", "dst": "a", "rssi": -60}
        measured = rows["src", "dst", "range"].to_dicts()
        for kind, payload in ("packets", heard), ("ranges", measured):
            topic = f"motewatch/lab/{kind}"
            lines.append({"topic": topic, "time": rows["time"][0], "payload": payload})
    (folder / "lab.jsonl").write_text("\n".join(map(json.dumps, lines)))
    words = ["report", str(folder / "lab.jsonl"), "-o", str(folder / "lab.json"), *flags]
    said = CliRunner().invoke(app, words, catch_exceptions=False).output
    incidents = json.loads((folder / "lab.json").read_text())["incidents"]
    return [(told["subject"], told["rule"], told["since"]) for told in incidents], said


@pytest.mark.parametrize(("step", "flags"), [(1, []), (120, ["--moves"])])
def test_a_file_has_the_move_that_a_live_site_has(tmp_path, step, flags):
    live = Site()
    live.processor.process("anchors", anchors())
    for rows in trace(step):
        live.step(ranges=rows)
    (moved,) = (told for told in live.told["transitions"] if told["active"])
    assert report(tmp_path, step, *flags)[0] == [("tag", "node_moved", moved["since"])]


def test_a_long_file_says_that_moves_were_not_looked_for(tmp_path):
    incidents, said = report(tmp_path, 120)
    assert incidents == []
    assert "--moves" in said
