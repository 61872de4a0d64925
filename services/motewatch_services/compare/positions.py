"""The PLS-KISOMAP paper's experiment: error against noise, and run time against node count."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch.positions.analysis import analyze
from motewatch.positions.settings import PositionSettings
from motewatch_services.compare.findings import Chart, Findings, means, points, tabulate
from motewatch_services.compare.metres import on_one_map
from motewatch_services.compare.trial import Trial, timed
from motewatch_services.files.analysis import datasets
from motewatch_services.files.contents import Files
from motewatch_services.simulation import scenarios
from motewatch_simulator.simulator import Simulator

BASELINES = "pls-kisomap", "kisomap", "isomap", "mds"
NOISES = {"range": (0, 0.05, 0.1, 0.2, 0.4), "rssi": (0, 1, 2, 4, 8)}
"""The σ that is added to each pair's measurement, in metres or dB."""
SHARES = (0.25, 0.5, 0.75, 1)
"""The shares of the nodes on which each method is timed."""
NETWORKS = 3
"""How many networks are simulated on each terrain."""
FOLDS = 5
"""With no truth, anchors are left out in this many groups, or one by one if there are few."""


@dataclass(frozen=True)
class Network:
    name: str
    ranges: pl.DataFrame
    anchors: pl.DataFrame
    truth: pl.DataFrame
    """`node, x, y, z` of the nodes to score."""


def simulated(trial: Trial, settings: PositionSettings) -> Findings:
    count = trial.scaled(NETWORKS, 1)
    seeds = range(count * trial.seed, count * (trial.seed + 1))
    size = min(max(trial.size, 0.2), 1)
    networks = [_network(name, size, 1, seed) for name in ("plane", "saddle") for seed in seeds]
    crowded = _noisy(_network("saddle", size, 2, trial.seed), "range", 0.05, trial)
    about = (
        f"Simulated networks, {count} on a plane and {count} on a saddle, each of "
        f"{networks[0].truth.height} nodes and {networks[0].anchors.height} anchors. Ranges reach "
        "2 m, so an error of 0.2 m is the paper's 10 %. Run times are on a saddle."
    )
    return _compare(trial, settings, networks, crowded, about)


def from_files(
    trial: Trial,
    settings: PositionSettings,
    files: Files,
    path: Path,
    anchors: Path | None,
    truth: Path | None,
) -> Findings:
    ranges, given, _ = datasets.network(files, path, anchors)
    given = given.unique("node", keep="last", maintain_order=True)
    true = files.whole(truth, "anchors").join(given, "node", "anti") if truth else given
    if true.is_empty():
        raise Refusal("to score, give the places of the anchors, and of others in --truth")
    given, true = on_one_map(given, true)
    whole = Network(path.name, ranges, given, true)
    if truth:
        return _compare(trial, settings, [whole], whole, f"The network of {path.name}.")
    if given.height < 4:
        raise Refusal("give the true places with --truth, or four anchors to leave out in turn")
    count = given.height if given.height < 2 * FOLDS else FOLDS
    outs = (pl.int_range(pl.len()) % count == fold for fold in range(count))
    folds = [replace(whole, anchors=given.filter(~out), truth=given.filter(out)) for out in outs]
    about = f"The network of {path.name}. With no --truth, its anchors are left out in turn."
    return _compare(trial, settings, folds, whole, about)


def _network(name: str, size: float, density: int, seed: int) -> Network:
    """The scenario `saddle` with exact ranges, on a `size` of its area. The plane's is a grid."""
    saddle, flat = scenarios.load("saddle"), name == "plane"
    nodes, anchors = (group.model_dump() for group in saddle.nodes)
    nodes["count"] = round(size * density * (nodes["count"] + anchors["count"])) - anchors["count"]
    nodes["layout"] = "grid" if flat else "random"
    area = {side: length * size**0.5 for side, length in saddle.area}
    if flat:
        area["saddle"] = 0
    scenario = saddle.vary(area=area, nodes=[nodes, anchors], ranges={"noise": 0})
    frames = Simulator(scenario, seed).advance(1)
    truth = frames["truth/nodes"].filter(anchor=False)
    return Network(name, frames["ranges"], frames["anchors"], truth)


def _noisy(network: Network, column: str, noise: float, trial: Trial) -> Network:
    """All rows of a pair get the same error, since the median of independent ones would hide it."""
    pair = network.ranges.select(pl.struct("src", "dst").rank("dense") - 1).to_series()
    errors = trial.random().normal(0, noise, len(pair))[pair.to_numpy()]
    values = network.ranges[column] + errors
    return replace(
        network, ranges=network.ranges.with_columns(values.abs() if column == "range" else values)
    )


def _errors(trial: Trial, settings: PositionSettings, network: Network) -> Iterator[pl.DataFrame]:
    """In three dimensions where both the truth and the answer have a height."""
    truth = network.truth.select("node", pl.col("x", "y", "z").name.prefix("true_"))
    x, y, z = ((pl.col(axis) - pl.col(f"true_{axis}")) ** 2 for axis in "xyz")
    for method, own in trial.methods(settings, *BASELINES):
        found = analyze(network.ranges, network.anchors, own).select("node", "x", "y", "z")
        both = truth.join(found, "node", "left", maintain_order="left")
        error = (x + y + z.fill_null(0)).sqrt().round(4)
        yield both.select(pl.lit(method).alias("method"), pl.all(), error=error)


def _times(trial: Trial, settings: PositionSettings, network: Network) -> pl.DataFrame:
    ranges, anchors = network.ranges, network.anchors["node"]
    others = pl.concat([ranges["src"], ranges["dst"]]).unique().sort()
    others = others.filter(~others.is_in(anchors.implode())).shuffle(trial.seed)
    times = []
    for count in dict.fromkeys(round(share * len(others)) for share in SHARES):
        nodes = pl.concat([anchors, others[:count]])
        among = ranges.filter(pl.all_horizontal(pl.col("src", "dst").is_in(nodes.implode())))
        for method, own in trial.methods(settings, *BASELINES):
            times.append((method, len(nodes), timed(analyze, among, network.anchors, own)[1]))
    return pl.DataFrame(times, ["method", "nodes", "CPU seconds"], orient="row")


def _compare(
    trial: Trial,
    settings: PositionSettings,
    networks: Sequence[Network],
    crowded: Network,
    about: str,
) -> Findings:
    column, unit = ("range", "m") if crowded.ranges["range"].count() else ("rssi", "dB")
    samples = pl.concat(
        errors.with_columns(network=pl.lit(network.name), run=run, noise=float(noise))
        for run, network in enumerate(networks)
        for noise in NOISES[column]
        for errors in _errors(trial, settings, _noisy(network, column, noise, trial))
    ).select("method", "network", "run", "noise", pl.exclude("method", "network", "run", "noise"))
    if not samples["error"].count():
        raise Refusal("no method placed a node whose true place is known; try `analyze positions`")
    tables, charts, axis = [], [], f"added noise, σ in {unit}"
    for (name,), own in samples.group_by("network", maintain_order=True):
        runs = own.group_by("method", "noise", "run", maintain_order=True).agg(
            mean=pl.mean("error"),
            worst=pl.max("error"),
            placed=pl.col("error").is_not_null().mean(),
        )
        placed = [("placed", (pl.mean("placed"), ".1%"))] if own["error"].has_nulls() else []
        for figure in "mean", "worst":
            title = f"{name}: {figure} error in metres"
            each = means(pl.col(figure), ".3f", runs["noise"])
            tables.append(tabulate(f"{title}, by {axis}", runs, [*each, *placed]))
            curves = points(runs, {axis: pl.col("noise")}, {"metres": pl.mean(figure)})
            charts.append(Chart(title, curves))
    # Last, so that nothing is still being imported or compiled.
    times = _times(trial, settings, crowded)
    each = means(pl.col("CPU seconds"), ".3f", times["nodes"])
    tables.append(tabulate("CPU seconds for a solve, by nodes", times, each))
    charts.append(Chart("Run time", times))
    about += (
        " The worst error is the mean of each run's worst. Noise is drawn once per network, so try"
        " several seeds. All four of the paper's methods prune false links alike."
    )
    return Findings("Positions: PLS-KISOMAP", about, tables, charts, samples)
