"""The manual's commands, settings and links. Its Python examples run as doctests."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import polars as pl
import pytest
from typer.main import get_command

from motewatch_services.cli import app
from motewatch_services.settings import load
from motewatch_services.simulation import scenarios
from tests.sources.traffic import GOOD, T0
from tests.support.processes import MOTEWATCH, Process, free_port, run, until

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.S | re.M)
    return [(page.name, block) for page in pages for block in pattern.findall(page.read_text())]


LINES = [line for _, block in blocks("sh") for line in block.replace("\\\n", "").splitlines()]
OURS = [found[1] for line in LINES if (found := re.search(r"(?:^| )motewatch (.*)", line))]
OURS += re.findall(r"^\|.*`motewatch ([^`]+)` \|$", PAGES[0].read_text(), re.M)
# The others run until they are stopped, or need a clone, Docker or a cluster.
FINITE = (
    r"(cat \S+ \| )?motewatch (analyze|compare|replay|report|backup|simulate|doctor|record) "
    r"|curl |mosquitto_[ps]ub "
)


@pytest.mark.parametrize("words", OURS)
def test_a_command_has_the_flags_that_the_manual_gives_it(words):
    command, words = get_command(app), shlex.split(words, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert command.make_context("motewatch", words).args == []


@pytest.mark.parametrize(("page", "text"), blocks("toml"), ids=lambda value: value[:12])
def test_settings_and_scenarios_load(page, text, tmp_path):
    (path := tmp_path / "example.toml").write_text(text)
    loaded = scenarios.load(str(path)) if page == "simulator.md" else load(path)
    assert loaded.model_fields_set >= tomllib.loads(text).keys()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    "page", sorted(ROOT.glob("docs/networks/*.md")), ids=lambda page: page.stem
)
def test_a_network_s_page_analyses_its_saved_traffic(page, tmp_path):
    messages = GOOD[page.stem]
    if page.stem == "json":
        ((_, message),), ((_, settings),) = blocks("json", [page]), blocks("toml", [page])
        messages = [("lab/m1/rx", message)]
        (tmp_path / "lab.toml").write_text(settings)
    for _, rooms in blocks("csv", [page]):
        (tmp_path / "rooms.csv").write_text(rooms)
    lines = [json.dumps({"topic": topic, "payload": body, "time": T0}) for topic, body in messages]
    (tmp_path / "traffic.jsonl").write_text("\n".join(lines))
    (words,) = re.findall(r"saved traffic: `motewatch ([^`]+)`", page.read_text())
    done = run(*words.split(), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert pl.read_csv(done.stdout.encode()).height > 0


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A folder with the files that the manual names, and a demo running beside it."""
    folder, port, broker_port = tmp_path_factory.mktemp("desk"), free_port(), free_port()
    assert run("simulate", "--duration", 60, "-o", folder).returncode == 0
    (folder / "barn.toml").write_text(dict(blocks("toml"))["simulator.md"])
    places = pl.read_csv(folder / "truth/nodes.csv").unique("node", keep="last")
    places.select("node", "x", "y", "z").write_csv(folder / "nodes.csv")
    rooms = pl.read_csv(folder / "readings.csv").select("temperature", "light").gather_every(12)
    rooms.write_csv(folder / "features.csv")
    labelled = rooms.with_columns(label=(pl.col("light").rank() > 60).cast(pl.Int8))
    for name in "labelled.csv", "rooms.csv":
        labelled.write_csv(folder / name)
    heard = {"deviceInfo": {"devEui": "a1"}, "fCnt": 1, "rxInfo": [{"gatewayId": "b", "rssi": -90}]}
    uplink = {"topic": "application/1/device/a1/event/up", "payload": heard, "time": 1.7e9}
    (folder / "day.jsonl").write_text(json.dumps(uplink))
    shutil.copytree(ROOT / "examples", folder / "examples")
    ports = {"MOTEWATCH_PORT": str(port), "MOTEWATCH_BROKER_PORT": str(broker_port)}
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | ports | {"MOTEWATCH_DATA": "data", "PYTHONPATH": "examples", "PATH": path}
    demo = Process([*MOTEWATCH, "demo"], folder / "demo.log", cwd=folder, env=env)
    here = {
        "127.0.0.1:8000": f"127.0.0.1:{port}",
        "curl ": "curl --silent --show-error --fail-with-body ",
        "mosquitto_pub ": f"mosquitto_pub -h 127.0.0.1 -p {broker_port} ",
        "mosquitto_sub ": f"mosquitto_sub -h 127.0.0.1 -p {broker_port} -C 3 ",
        "compare links": "compare links --size 0.2",
        "replay rooms.csv": "replay anchors.csv",
        "/backups": "backups",
        "cat /dev/ttyUSB0": "head packets.csv",
        "mqtt://lora.example": f"mqtt://127.0.0.1:{broker_port}",
        "motewatch simulate ": "motewatch simulate --duration 1 ",
        "motewatch doctor ": "motewatch doctor --seconds 1 ",
        "--seconds 86400": "--seconds 1",
    }

    def follow(line):
        for written, local in here.items():
            line = line.replace(written, local)
        return subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)

    try:
        until(lambda: "Dashboard" in demo.output)
        links = f"http://127.0.0.1:{port}/api/sites/demo/links"
        until(lambda: any(link["prr_estimated"] for link in httpx.get(links).json()["items"]), 300)
        yield follow
    finally:
        demo.stop()


@pytest.mark.parametrize("line", [line for line in LINES if re.match(FINITE, line)])
def test_a_command_runs(desk, line):
    done = desk(line)
    assert done.returncode == 0, done.stdout + done.stderr
