"""`motewatch report` and its REST twin, on a small file and the store that it leads to."""

import asyncio
import json
import re

import httpx
import pytest
from fastapi import FastAPI
from typer.testing import CliRunner

from motewatch.errors import Refusal
from motewatch_services.cli import app
from motewatch_services.files.contents import Files
from motewatch_services.gateway.stored import report as route
from motewatch_services.runtime.store.readers import readers
from motewatch_services.settings import load
from tests.reports.histories import HOUR, day, store

SPAN = {"since": "2026-03-02T10:00+01:00", "until": "2026-03-03"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two days of hourly frames, of which the well loses every third. `data` is their store."""
    folder = tmp_path_factory.mktemp("report")
    lines = [
        f"{day(0) + number * HOUR},{device},gw,{number},-90"
        for number in range(48)
        for device in ("shed", "well")
        if device == "shed" or number % 3 != 1
    ]
    (folder / "farm.csv").write_text("\n".join(["time,src,dst,Nummer,rssi", *lines]))
    (folder / "plain.csv").write_text("\n".join(["time,src,dst,seq,rssi", *lines]))
    (folder / "devices.csv").write_text("node,name,group\nwell,Old well,Water\n")
    files = Files(load())
    inputs = [*files.in_time_order(folder / "plain.csv")]
    store(
        [*inputs, *files.in_time_order(folder / "devices.csv", "devices")], "farm", folder / "data"
    )
    return folder


@pytest.fixture
def report(folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MOTEWATCH_DATA", "data")
    return lambda *words: CliRunner().invoke(app, ["report", *words], catch_exceptions=False)


def get(folder, site, **query):
    web = FastAPI()
    web.include_router(route.router(readers(load(data=folder / "data"))))

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(web)) as client:
            return await client.get(f"http://localhost/api/sites/{site}/report", params=query)

    return asyncio.run(ask())


def test_a_file_is_read_with_the_flags_of_replay_and_reported_whole(report, folder):
    done = report("farm.csv", "--column", "seq=Nummer", "--kind", "packets", "-o", "farm.json")
    assert done.stderr.startswith("farm.csv: read as ")
    assert "1 of 2 devices met the target of 95 %." in done.stderr
    written = json.loads((folder / "farm.json").read_text())
    assert written["site"] == "farm"
    counts = [(node["node"], node["sent"], node["received"]) for node in written["nodes"]]
    assert counts == [("well", 48, 32), ("shed", 48, 48)]
    assert [(r["node"], r["uptime"], r["frames"], r["senders"]) for r in written["receivers"]] == [
        ("gw", 1, 80, 2)
    ]


def test_a_table_of_readings_lists_its_sensors(report, folder):
    rows = (f"{day(0) + 600 * n},attic,{85 if n == 70 else 20 + n % 5 / 10}" for n in range(90))
    (folder / "rooms.csv").write_text("\n".join(["time,node,temperature", *rows]))
    (attic,) = json.loads(report("rooms.csv", "-o", "-").stdout)["nodes"]
    assert (attic["status"], attic["readings"], attic["outliers"]) == ("met", 90, 1)


def test_a_clock_that_was_never_set_does_not_stretch_the_span(report, folder, tmp_path):
    rows = (f"{day(0) + 600 * n if n != 40 else 12},attic,{20 + n % 5}" for n in range(90))
    (path := tmp_path / "attic.csv").write_text("\n".join(["time,node,temperature", *rows]))
    store(Files(load()).in_time_order(path), "attic", tmp_path)
    from_file, from_store = report(str(path), "-o", "-"), report("--data", str(tmp_path), "-o", "-")
    assert "a wrong clock" in from_file.stderr
    for written in map(json.loads, (from_file.stdout, from_store.stdout)):
        assert (written["since"], written["nodes"][0]["readings"]) == (day(0), 89)


@pytest.mark.parametrize("form", ["json", "html", "csv"])
def test_the_route_gives_what_the_command_writes(report, folder, form):
    span = "--since", SPAN["since"], "--until", SPAN["until"]
    report(*span, "--group", "Water", "--target", "0.6", "-o", f"out.{form}")
    reply = get(folder, "farm", **SPAN, group="Water", target=0.6, format=form)
    assert reply.content == (folder / f"out.{form}").read_bytes()
    assert form in reply.headers["content-type"]
    assert "Old well" in reply.text
    assert not re.search(r"\bshed", reply.text)


def test_the_route_has_an_empty_report_for_an_unknown_site(folder):
    assert get(folder, "nowhere").json()["nodes"] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-o out.pdf", "use .html, .json or .csv"),
        ("--since yesterday -o x.html", "--since takes a time"),
        ("--target 95 -o x.html", "such as 0.95"),
        ("--site barn -o x.html", "--site: farm"),
        ("--group water -o x.html", "the groups are Water"),
        ("--data nowhere -o x.html", "nowhere holds no results"),
        ("--source tts -o x.html", "how to read a file"),
        ("missing.csv -o x.html", "missing.csv"),
        ("plain.csv -o plain.csv", "would overwrite"),
        ("-o no/x.html", "cannot write"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_file(report, folder, words, message):
    before = {path: path.stat().st_mtime for path in folder.iterdir() if path.is_file()}
    with pytest.raises(Refusal, match=message):
        report(*words.split())
    assert {path: path.stat().st_mtime for path in folder.iterdir() if path.is_file()} == before
