"""The Fusion-Bayes paper's experiment: every subset of the attributes, node by node."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch.outliers.analysis import analyze
from motewatch.outliers.estimators import FusionBayes
from motewatch.outliers.settings import OutlierSettings
from motewatch_services.compare.findings import Chart, Findings, means, points, tabulate
from motewatch_services.compare.trial import OFF, Trial
from motewatch_services.files.analysis import datasets
from motewatch_services.files.contents import Files
from motewatch_simulator.scenario import Scenario
from motewatch_simulator.simulator import Simulator

NODES, PERIOD, DAY, INJECTED = 7, 31, 86_400, 200
"""As in the paper: nodes, seconds between readings, seconds in all, and outliers per node."""
FEWEST_READINGS = 20
"""A node with fewer readings is left out: half of them are too few to learn from, or to score."""
MOST_SHOWN = 10
"""More nodes than this are shown in the plot alone."""


def simulated(trial: Trial, settings: OutlierSettings) -> Findings:
    scenario = Scenario().vary(
        area={"width": 12, "depth": 12},
        nodes=[{"count": NODES}],
        radio=OFF,
        sensors={"period": PERIOD},
    )
    seconds = trial.scaled(DAY, 100 * PERIOD)
    readings = Simulator(scenario, trial.seed).advance(seconds)["readings"]
    about = f"{NODES} simulated neighbours, for {seconds / 3600:.3g} hours."
    return _compare(trial, settings, readings, about)


def from_files(trial: Trial, settings: OutlierSettings, files: Files, path: Path) -> Findings:
    readings, _, _, truth = datasets.readings(files, path)
    if truth is not None and (truth["label"] == "faulty").any():
        faulty = truth.select("row", faulty=pl.col("label") == "faulty")
        readings = readings.join(faulty, "row", "left", maintain_order="left")
    return _compare(trial, settings, readings, f"The readings of {path.name}.")


def _compare(
    trial: Trial, settings: OutlierSettings, readings: pl.DataFrame, about: str
) -> Findings:
    name = pl.col("name")
    wanted = name.is_in(settings.attributes) if settings.attributes else name.is_not_null()
    readings = readings.drop_nulls("value").filter(wanted & ~name.is_in(settings.ignore))
    readings = readings.filter(pl.col("row").n_unique().over("node") >= FEWEST_READINGS)
    if readings.is_empty():
        raise Refusal(f"no node has {FEWEST_READINGS} readings with a number to judge")
    rows = readings.unique("row", maintain_order=True).drop("name", "value")
    rows = rows.with_columns(
        faulty=rows.get_column("faulty", default=None),
        # A random place among its node's readings.
        place=pl.lit(pl.Series(trial.random().random(rows.height))),
    ).with_columns(pl.col("place").rank().over("node"))
    if "faulty" in readings:
        about += " Its labels are the truth."
    else:
        about += f" {INJECTED} of each node's readings, or a tenth, become uniformly random."
        count = (pl.len().over("node") // 10).clip(upper_bound=INJECTED)
        rows = rows.with_columns(faulty=pl.col("place") <= count)
        readings = _with_outliers(readings, rows.filter("faulty")["row"], trial)
    rows = rows.drop_nulls("faulty").with_columns(taught=pl.col("place") % 2 == 0)
    if rows["taught"].n_unique() < 2:
        raise Refusal("too few readings have a label to learn from some and test on others")
    verdicts = [
        analyze(readings.drop("faulty", strict=False), own).select(
            "row", "score", "outlier", method=pl.lit(method)
        )
        for method, own in trial.methods(settings)
    ]
    verdicts += _fusion_bayes(trial, readings, rows)
    asked = rows.filter(~pl.col("taught")).sort("node", "time")
    samples = pl.concat(asked.join(found, "row", maintain_order="left") for found in verdicts)
    samples = samples.select("method", "node", "time", "faulty", "score", "outlier")
    about += (
        " Fusion-Bayes, named by the attributes that it uses, learns a random half of each node's"
        " readings with their labels. The other methods see every reading in order, and no label."
        " All are scored on the other half, where flagging nothing would be right for"
        f" {(~asked['faulty']).sum() / asked.height:.1%}."
    )
    error = (pl.col("faulty") != pl.col("outlier")).cast(int)
    return _findings(about, samples.with_columns(error=error))


def _with_outliers(readings: pl.DataFrame, rows: pl.Series, trial: Trial) -> pl.DataFrame:
    """These rows get values from anywhere in the range of their node and attribute."""
    low, high = (end.over("node", "name") for end in (pl.min("value"), pl.max("value")))
    share = pl.lit(pl.Series(trial.random().spawn(1)[0].random(readings.height)))
    chosen = pl.when(pl.col("row").is_in(rows.implode()))
    return readings.with_columns(value=chosen.then(low + share * (high - low)).otherwise("value"))


def _subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    """Of the paper's four attributes, all 15. Of more: each alone, all but one, and all."""
    sizes = range(1, len(names) + 1) if len(names) <= 4 else (1, len(names) - 1, len(names))
    return (subset for size in sizes for subset in combinations(names, size))


def _fusion_bayes(
    trial: Trial, readings: pl.DataFrame, rows: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """Naive Bayes learns each attribute by itself, so one model per node serves every subset."""
    values = rows.join(readings.group_by("row").agg("name", "value"), "row", maintain_order="left")
    models = {node: FusionBayes() for node in rows["node"].unique()}
    asked = []
    for row in values.iter_rows(named=True):
        model, reading = models[row["node"]], dict(zip(row["name"], row["value"], strict=True))
        if row["taught"]:
            model.learn_one(reading, row["faulty"])
        else:
            asked.append((row["row"], model, reading))
    for subset in _subsets(readings["name"].unique(maintain_order=True).to_list()):
        trial.tell(method := f"bayes: {' + '.join(subset)}")
        verdicts = []
        for number, model, reading in asked:
            score = model.score_one({name: reading[name] for name in subset if name in reading})
            verdicts.append((number, score, model.classify(score), method))
        yield pl.DataFrame(verdicts, ["row", "score", "outlier", "method"], orient="row")


def _findings(about: str, samples: pl.DataFrame) -> Findings:
    right, flagged, faulty = 1 - pl.col("error"), pl.col("outlier"), pl.col("faulty")
    # ROC AUC by Mann and Whitney's ranks: the chance that an outlier outscores a normal reading.
    outscored = pl.col("score").rank().filter(faulty).mean() - (faulty.sum() + 1) / 2
    auc = (outscored / (~faulty).sum()).fill_nan(None)
    overall = [
        ("right", (right.mean(), ".1%")),
        ("outliers found", (flagged.filter(faulty).mean(), ".1%")),
        ("false alarms", (flagged.filter(~faulty).mean(), ".2%")),
        ("ROC AUC", (auc, ".3f")),
    ]
    tables = [tabulate("All nodes together", samples, overall)]
    if 1 < samples["node"].n_unique() <= MOST_SHOWN:
        each = means(100 * right, ".1f", samples["node"])
        tables.append(tabulate("Readings judged rightly at each node, in %", samples, each))
    node = {"node": pl.col("node")}
    charts = [
        Chart("Judged rightly", points(samples, node, {"right": right.mean()}), "grid", ".1%"),
        Chart("ROC AUC", points(samples, node, {"ROC AUC": auc}), "grid", ".2f"),
    ]
    return Findings("Outliers: Fusion-Bayes", about, tables, charts, samples)
