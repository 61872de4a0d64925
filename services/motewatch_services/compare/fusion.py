"""The DAG-SVM paper's experiments: the order of the questions, and the search for the width."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from motewatch.errors import Refusal
from motewatch.fusion import analysis
from motewatch.fusion.dag_svm import FULL_WIDTHS, DagSvm
from motewatch.fusion.settings import FusionSettings
from motewatch_services.compare.findings import Chart, Findings, Table, means, points, tabulate
from motewatch_services.compare.trial import OFF, Trial, timed
from motewatch_services.files.analysis import datasets
from motewatch_services.files.columns.header import LINE
from motewatch_services.files.contents import Files
from motewatch_simulator.scenario import Scenario
from motewatch_simulator.simulator import Simulator

PENALTIES = 1, 300
"""The paper's two values of C."""
SEARCHES: tuple[Literal["median", "full"], ...] = "median", "full"
SHARES = 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1
"""The shares of the training rows that each method learns from in turn."""
TAUGHT = 0.6
"""The share of each class that is learned, where there is no training file. It is the first rows
and not a random choice, since rows that are next in time are near copies."""
ROWS, SENSORS, PERIOD = 3_200, 4, 30
"""In the simulated room: the rows of features, the sensors in each, and the seconds between."""
STATES = {
    "empty": {"temperature": -0.4, "humidity": -1.5, "light": -120},
    "working": {},
    "meeting": {"temperature": 0.5, "humidity": 2},
    "talk": {"temperature": 0.5, "humidity": 2, "light": -120},
    "airing": {"temperature": -0.8, "humidity": 1},
}
"""Five, as in the paper, and near enough to each other to be confused."""


def simulated(trial: Trial, settings: FusionSettings) -> Findings:
    states = [{"label": label, "adds": adds} for label, adds in STATES.items()]
    scenario = Scenario().vary(
        area={"width": 6, "depth": 6},
        nodes=[{"count": SENSORS}],
        radio=OFF,
        sensors={"period": PERIOD, "daily": 0, "field": 0.3, "discharge": 0},
        room={"states": states, "dwell": 10 * PERIOD},
    )
    frames = Simulator(scenario, trial.seed).advance(PERIOD * trial.scaled(ROWS, 150))
    readings = frames["readings"].with_columns(
        turn=pl.col("row").rank("dense").over("node"), name=pl.format("{} {}", "node", "name")
    )
    rows = readings.with_columns(pl.mean("time").over("turn")).pivot(
        "name", index="time", values="value"
    )
    rooms = frames["truth/world"].select("time", label="room")
    rows = rows.join_asof(rooms, on="time").drop("time").with_row_index(LINE, 1)
    about = f"A simulated room in {len(STATES)} states, read by {SENSORS} sensors."
    return _compare(trial, settings, rows, None, about)


def from_files(
    trial: Trial, settings: FusionSettings, files: Files, path: Path, train: Path | None
) -> Findings:
    def read(path: Path) -> pl.DataFrame:
        return datasets.features(files, path, labelled=True).drop_nulls("label")

    asked = read(path)
    if train is None:
        return _compare(trial, settings, asked, None, f"The rows of {path.name}.")
    taught, about = read(train), f"The rows of {path.name}, after learning {train.name}."
    return _compare(trial, settings, datasets.matched(files, asked, taught), taught, about)


def _compare(
    trial: Trial,
    settings: FusionSettings,
    asked: pl.DataFrame,
    taught: pl.DataFrame | None,
    about: str,
) -> Findings:
    # How far into its class a row is, from 0 to 1. The rows below any depth hold every class.
    depth = (pl.int_range(pl.len()) / pl.len()).over("label")
    if taught is None:
        taught, asked = asked.filter(depth < TAUGHT), asked.filter(depth >= TAUGHT)
        about += f" The first {100 * TAUGHT:.0f} % of each class is learned, and the rest is asked."
    if asked.is_empty():
        raise Refusal("there is no labelled row left to test on")
    drawn = taught.sample(fraction=1, shuffle=True, seed=trial.seed)
    samples = []
    times: list[tuple[str, int, float]] = []
    for share in SHARES:
        # The search's folds are runs of rows, so these go back into their order.
        some = drawn.filter(depth < share).sort(LINE).drop(LINE)
        if times and some.height == times[-1][1]:
            continue
        for method, own in trial.methods(settings, "plain-dag-svm"):
            found, seconds = timed(analysis.analyze, asked.drop(LINE, "label"), some, own)
            times.append((method, some.height, seconds))
            run = {"method": pl.lit(method), "training_rows": pl.lit(some.height)}
            samples.append(asked.select(**run, row=LINE, label="label", answer=found["label"]))
    wrong = pl.col("label").ne_missing(pl.col("answer"))
    scored = pl.concat(samples).with_columns(error=wrong.cast(int))
    spent = pl.DataFrame(times, ["method", "training rows", "CPU seconds"], orient="row")
    right = 1 - pl.col("error")
    by_size = points(scored, {"training rows": pl.col("training_rows")}, {"right": right.mean()})
    searches, widths = _widths(trial, settings, asked, taught)
    tables = [
        tabulate(
            "Rows labelled rightly, by training rows",
            scored,
            means(right, ".1%", scored["training_rows"]),
        ),
        tabulate(
            "CPU seconds to train and answer, by training rows",
            spent,
            means(pl.col("CPU seconds"), ".2f", spent["training rows"]),
        ),
        searches,
    ]
    charts = [Chart("Accuracy", by_size, form=".0%"), Chart("Run time", spent), widths]
    about += " The default is the paper's DAG-SVM, which asks in order of separability."
    return Findings("Fusion: DAG-SVM", about, tables, charts, scored)


def _widths(
    trial: Trial, settings: FusionSettings, asked: pl.DataFrame, taught: pl.DataFrame
) -> tuple[Table, Chart]:
    """What each search finds, and the error at each width that the full one tries."""
    wanted = settings.features or taught.drop(LINE, "label").columns
    names = [name for name in wanted if name in taught and name in asked]
    known, unknown = analysis.numbers(taught, names), analysis.numbers(asked, names)

    def tried(*widths: float | Literal["median", "full"]) -> Iterator[tuple[DagSvm, float, float]]:
        for penalty, width in product(PENALTIES, widths):
            trial.tell(f"the width {width} at C = {penalty}")
            model, seconds = timed(DagSvm(penalty, width).fit, known, taught["label"].to_numpy())
            yield (
                model,
                float(np.mean(model.predict(unknown) == asked["label"].to_numpy())),
                seconds,
            )

    rows = [
        [str(model.width), f"{model.C}", f"{model.width_:.3g}", f"{right:.1%}", f"{seconds:.2f}"]
        for model, right, seconds in tried(*SEARCHES)
    ]
    header = "search", "C", "width found", "right", "CPU seconds"
    curves = pl.DataFrame(
        [(f"C = {m.C}", f"{m.width:g}", 1 - right) for m, right, _ in tried(*FULL_WIDTHS[::-1])],
        ["penalty", "the kernel's width, in standard deviations", "wrong"],
        orient="row",
    )
    return (
        Table(f"The two searches for the kernel's width, on {taught.height} rows", header, rows),
        Chart("Error against the kernel's width", curves, form=".0%"),
    )
