"""`motewatch analyze` as a whole process: every job, on a small file and on a large one.

Links and outliers run beside the plain script on the same file. Each side is given the best
of three runs.
"""

import csv
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from benchmarks import peer
from benchmarks.harness import Figure, child_seconds, cpu_seconds
from motewatch_services.files.contents import Files
from motewatch_services.settings import Settings
from tests.support import traffic

SENDERS, RECEIVERS, SENSORS = 50, 4, 10
REACH = 2.5
"""Metres. With a node per square metre, each has about 19 neighbours."""
ACCESS_POINTS, FEATURES, STATES = 50, 12, 5
MONTH_OF_UPLINKS = 420_000

Tables = dict[str, pl.DataFrame]
"""A job's files: the main one as `file`, and the others by their flags."""


def packets(rows: int) -> Tables:
    """Links from poor to perfect, each with a frame a second."""
    random, links = np.random.default_rng(0), SENDERS * RECEIVERS
    seq, link = np.divmod(np.arange(rows * 3 // 2), links)
    snr = random.uniform(-2, 12, links)[link] + random.normal(0, 2, len(link))
    heard = random.random(len(link)) < 1 / (1 + np.exp(1 - snr))
    sender, receiver = np.divmod(link, RECEIVERS)
    time = 1.8e9 + seq + sender / SENDERS
    columns = {"src": sender, "dst": receiver, "seq": seq, "time": time.round(3)}
    frame = pl.DataFrame({**columns, "rssi": (snr - 95).round(), "snr": snr.round(1)})
    named = {"src": pl.format("n{}", "src"), "dst": pl.format("gw{}", "dst")}
    return {"file": frame.filter(heard).head(rows).with_columns(**named)}


def readings(rows: int) -> Tables:
    return {"file": pl.DataFrame(traffic.readings(SENSORS, rows // SENSORS, spikes=0.002))}


def ranges(nodes: int) -> Tables:
    """Nodes strewn over a square. One in a hundred is an anchor, and at least ten are."""
    random = np.random.default_rng(0)
    places = random.uniform(0, nodes**0.5, (nodes, 2))
    src, dst = KDTree(places).query_pairs(REACH, output_type="ndarray").T
    metres = np.linalg.norm(places[src] - places[dst], axis=1) + random.normal(0, 0.1, len(src))
    anchors = pl.DataFrame(places.round(3), ["x", "y"]).with_row_index("node")
    return {
        "file": pl.DataFrame({"src": src, "dst": dst, "range": abs(metres).round(3)}),
        "anchors": anchors.head(max(nodes // 100, 10)),
    }


def scans(rows: int) -> Tables:
    """A floor of 100 by 40 m, whose survey is a tenth as long, with five scans at each place."""
    random = np.random.default_rng(0)
    access_points = random.uniform(0, (100, 40), (ACCESS_POINTS, 2))

    def heard(places: np.ndarray) -> pl.DataFrame:
        distances = np.linalg.norm(places[:, None] - access_points, axis=2)
        rssi = np.rint(random.normal(-35 - 42 * np.log10(1 + distances), 3))
        return pl.DataFrame(np.where(rssi < -92, np.nan, rssi), orient="row").fill_nan(None)

    surveyed = random.uniform(0, (100, 40), (rows // 50, 2)).round(2).repeat(5, axis=0)
    return {
        "file": heard(random.uniform(0, (100, 40), (rows, 2))),
        "survey": heard(surveyed).with_columns(x=surveyed[:, 0], y=surveyed[:, 1]),
    }


def features(rows: int) -> Tables:
    """States that overlap a little, of which a hundredth as many rows are labelled, or 100."""
    random, taught = np.random.default_rng(0), max(rows // 100, 100)
    labels = np.arange(rows + taught) % STATES
    values = random.normal(random.normal(0, 1, (STATES, FEATURES))[labels]).round(3)
    table = pl.DataFrame(values).with_columns(label=labels)
    return {"file": table.tail(rows).drop("label"), "train": table.head(taught)}


JOBS = {
    "links": (packets, "packets", 1_000, 4_000_000),
    "outliers": (readings, "readings", 1_000, 1_000_000),
    "positions": (ranges, "nodes", 100, 10_000),
    "fingerprints": (scans, "scans", 1_000, 100_000),
    "fusion": (features, "rows", 1_000, 100_000),
}
"""What makes each job's files, what their size counts, and the small and the large size."""


def command(job: str, tables: Tables, folder: Path) -> list[object]:
    """Write the job's files, and return the words that analyse them."""
    for name, table in tables.items():
        table.write_csv(folder / name)
    files = (f"--{name}={folder / name}".removeprefix("--file=") for name in tables)
    return ["-m", "motewatch_services", "analyze", job, *files, "-o", folder / "out.csv"]


def plain_outliers(path: Path) -> None:
    """The peer's detector on a file. It is spared starting up and writing its scores."""
    job = peer.Outliers()
    with path.open(newline="") as lines:
        for row in csv.DictReader(lines):
            node = row.pop("node")
            job.add(peer.Reading(node=node, **{name: float(cell) for name, cell in row.items()}))


GOALS = {"links": 8, "outliers": 10}
PEERS = {
    "links": partial(child_seconds, sys.executable, "-m", "benchmarks.peer"),
    "outliers": lambda path: cpu_seconds(partial(plain_outliers, path), repeats=1),
}


def saved_uplinks(folder: Path) -> Figure:
    """Five days of the town's uplinks, sorted by time as a report takes them, scaled to a month."""
    path = folder / "town.jsonl"
    words = "simulate", "town", "--duration", 5 * 86_400, "-o", path
    child_seconds(sys.executable, "-m", "motewatch_services", *words)
    took = cpu_seconds(lambda: sum(1 for _ in Files(Settings()).in_time_order(path)), repeats=3)
    month = took * MONTH_OF_UPLINKS / path.read_bytes().count(b"\n")
    title = f"Reading {MONTH_OF_UPLINKS:,} saved ChirpStack uplinks"
    return Figure(title, month, "CPU-seconds", at_most=9)


def measure() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        yield saved_uplinks(Path(name))
    for job, (make, unit, small, large) in JOBS.items():
        with tempfile.TemporaryDirectory() as name:
            folder, title = Path(name), f"`analyze {job}`"
            words = command(job, make(small), folder)
            warm = min(child_seconds(sys.executable, *words) for _ in range(3))
            yield Figure(f"A warm {title} of {small:,} {unit}", warm, "CPU-seconds", at_most=2)

            ours = partial(child_seconds, sys.executable, *command(job, make(large), folder))
            figure = partial(Figure, f"{title}, {large:,} {unit}, whole process")
            if job not in PEERS:
                yield figure(min(ours() for _ in range(3)), "CPU-seconds")
                continue
            # They take turns, so that a slow spell of the machine falls on both or neither.
            rounds = [(ours(), PEERS[job](folder / "file")) for _ in range(3)]
            took, theirs = np.min(rounds, axis=0)
            yield figure(
                theirs / took, at_least=GOALS[job], detail=f"{took:.1f} s, against {theirs:.0f} s"
            )
