"""Solving large networks, placing one more node, and taking packets."""

import subprocess
import sys
from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.sparse import csr_array, eye_array
from sklearn.manifold import Isomap
from sklearn.neighbors import sort_graph_by_row_values

from benchmarks.harness import Figure, cpu_seconds
from motewatch.positions.analysis import analyze
from motewatch.positions.manifold.kisomap import PlsKisomap
from motewatch.positions.manifold.scaling import Alignment
from motewatch.positions.processor import PositionProcessor
from motewatch.positions.settings import PositionSettings
from tests.positions.networks import Mesh, plane

RADIUS = 2.5
"""With a node per square metre, each has about 19 neighbours."""

PEAK_MEMORY = """
from pathlib import Path
from tests.positions.networks import Mesh, plane
Mesh.within(plane(10_000, 100), 100, 2.5, noise=0.1).solve()
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def measure() -> Iterator[Figure]:
    _mesh(100).solve()
    yield _against_isomap()
    peak = subprocess.run([sys.executable, "-c", PEAK_MEMORY], capture_output=True, check=True)
    megabytes = int(peak.stdout) * 1024 / 1e6
    yield Figure("10,000 nodes, peak memory of the process", megabytes, "MB", at_most=500)
    yield _city()
    yield _new_node()
    yield _intake()


def _mesh(count: int) -> Mesh:
    return Mesh.within(plane(count, count**0.5), max(count // 100, 10), RADIUS, noise=0.1)


def _against_isomap() -> Figure:
    mesh, drawn = _mesh(5_000), []
    ends = mesh.src.astype(np.int32), mesh.dst.astype(np.int32)
    graph = csr_array((mesh.value, ends), (5_000, 5_000))
    graph = graph + graph.T + 1e-9 * eye_array(5_000)
    graph = sort_graph_by_row_values(graph.tocsr(), warn_when_not_sorted=False)
    isomap = Isomap(n_neighbors=None, radius=2 * RADIUS, metric="precomputed")
    peer = cpu_seconds(lambda: drawn.append(isomap.fit_transform(graph)), repeats=1)
    given = slice(mesh.anchors)
    theirs = Alignment().fit(drawn[0][given], mesh.places[given]).predict(drawn[0])
    their_error = np.linalg.norm(theirs - mesh.places, axis=1).mean()
    ours, error = cpu_seconds(mesh.solve), mesh.solve()[0].mean()
    detail = f"{ours:.2f} s, off by {error:.2f} m; Isomap {peer:.1f} s, off by {their_error:.2f} m"
    return Figure(
        "5,000 nodes, against scikit-learn's Isomap", peer / ours, at_least=10, detail=detail
    )


def _city() -> Figure:
    """LoRa devices among 100 gateways 2 km apart, which hear them down to −130 dBm."""
    random = np.random.default_rng(0)
    gateways = 2000.0 * np.indices((10, 10)).reshape(2, -1).T + 1000
    plan = np.vstack([gateways, random.uniform(0, 20_000, (10_000, 2))])
    metres = np.linalg.norm(plan[100:, None] - gateways, axis=2)
    rssi = random.normal(-17 - 31 * np.log10(metres) - random.uniform(0, 15, (10_000, 1)), 6)
    device, gateway = np.nonzero(rssi > -130)
    places = np.pad(plan, ((0, 0), (0, 1)))
    city = Mesh(places, 100, device + 100, gateway, rssi[device, gateway], "rssi")
    frames, settings = city.frames(), PositionSettings()
    seconds = cpu_seconds(lambda: analyze(*frames, settings), repeats=2)
    return Figure("10,000 LoRa devices, from signal strength", seconds, "CPU-s", at_most=5)


def _new_node() -> Figure:
    mesh, model = _mesh(500), PlsKisomap(PositionSettings())
    again = cpu_seconds(lambda: model.fit(mesh.links, mesh.known))
    far = np.linalg.norm(mesh.places - [10, 10, 0], axis=1)
    near = np.flatnonzero(far < RADIUS)
    one = cpu_seconds(lambda: [model.place(near, far[near]) for _ in range(200)]) / 200
    name = "PLS-KISOMAP, placing a new node against solving 500 again"
    return Figure(name, again / one, at_least=50, detail=f"{one * 1e6:.0f} µs; {again:.2f} s")


def _intake() -> Figure:
    pairs = np.arange(100_000)
    src, dst = pairs // 10, (pairs // 10 + 1 + pairs % 10) % 10_000
    packets = pl.DataFrame({"row": pairs, "src": src, "dst": dst, "rssi": -70.0})
    packets = packets.cast({"src": pl.String, "dst": pl.String})
    processor, seconds = PositionProcessor(PositionSettings()), iter(range(100))

    def one_round() -> None:
        for batch in packets.with_columns(time=float(next(seconds))).iter_slices(5_000):
            processor.process("packets", batch)
        processor.tick(0)

    one_round()
    rate = len(packets) / cpu_seconds(one_round) / 1e6
    return Figure("Packets taken, on 100,000 pairs", rate, "million/s", at_least=0.2)
