"""The I-AdaBoost paper's experiment: the distribution of errors, area by area."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from motewatch.errors import Refusal
from motewatch.fingerprints import places
from motewatch.fingerprints.analysis import analyze
from motewatch.fingerprints.baselines import GRID
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch_services.compare.findings import Chart, Findings, means, tabulate
from motewatch_services.compare.metres import on_one_map
from motewatch_services.compare.trial import OFF, Trial
from motewatch_services.files.analysis import datasets
from motewatch_services.files.contents import Files
from motewatch_simulator.scenario import Scenario
from motewatch_simulator.simulator import Simulator

BASELINES = "i-adaboost", "adaboost", "svm", "knn"
AREAS, WIDTH, DEPTH = 5, 16.25, 11.25
"""The paper has five areas. One of this width and depth, in metres, has its 140 survey points."""
NEAR = 1.5
"""Metres. The paper counts the scans that are placed within this error."""
SCANS = 400
"""How many are made in each simulated area, one a second."""
PLACE = "x", "y", "floor"


def simulated(trial: Trial, settings: FingerprintSettings) -> Findings:
    side, seconds = max(trial.size, 0.05) ** 0.5, trial.scaled(SCANS, 20)
    scenario = Scenario().vary(
        area={"width": side * WIDTH, "depth": side * DEPTH},
        nodes=[{"name": "phone", "role": "phone"}],
        radio=OFF,
        sensors=OFF,
        scans={"enabled": True, "period": 1, "survey_spacing": GRID, "survey_scans": 5},
    )
    samples: list[pl.DataFrame] = []
    for area in range(AREAS):
        frames = Simulator(scenario, AREAS * trial.seed + area).advance(seconds + 1)
        walk, scans = frames["truth/nodes"], frames["scans"]
        scans = scans.filter(pl.col("time") <= walk["time"].max())
        true = {axis: np.interp(scans["time"], walk["time"], walk[axis]).round(3) for axis in "xy"}
        scans = scans.with_columns(**true, floor=pl.lit(None, pl.Float64))
        scans = scans.with_columns(area=pl.lit(f"area {area + 1}"))
        samples += _errors(trial, settings, scans, frames["survey"])
    about = (
        f"{AREAS} simulated rooms of {side * WIDTH:.1f} × {side * DEPTH:.1f} m, each with "
        f"{scenario.scans.access_points} access points and its own survey on a {GRID} m grid. "
        f"A phone walks about in each for {seconds} scans."
    )
    return _findings(about, pl.concat(samples))


def from_files(
    trial: Trial, settings: FingerprintSettings, files: Files, path: Path, survey: Path | None
) -> Findings:
    scans = datasets.survey(files, path)
    scans, surveyed = on_one_map(scans, datasets.survey(files, survey) if survey else scans)
    scans = scans.with_columns(area=_areas(scans))
    if survey:
        about = f"The scans of {path.name}, placed by the survey {survey.name}."
    else:
        distinct, place = places.distinct(scans.select(PLACE).to_numpy())
        if len(distinct) < places.FOLDS:
            raise Refusal(f"{path.name} has too few places to leave some out; give --survey too")
        out = places.folds(distinct)[place] == 0
        scans, surveyed = scans.filter(out), surveyed.filter(~out)
        about = f"A fifth of the places in {path.name}, left out in patches and placed by the rest."
    samples = pl.concat(_errors(trial, settings, scans, surveyed))
    return _findings(about, samples.sort("area", maintain_order=True))


def _areas(scans: pl.DataFrame) -> pl.Expr:
    """The floors, or on a single floor equal strips along its longer side."""
    if scans["floor"].drop_nulls().n_unique() > 1:
        floor = pl.col("floor").cast(pl.String).str.strip_suffix(".0").fill_null("unknown")
        return pl.format("floor {}", floor)
    along = pl.col(max("xy", key=lambda axis: float(np.ptp(scans[axis].to_numpy()))))
    share = ((along - along.min()) / (along.max() - along.min())).fill_nan(0)
    return pl.format("area {}", (share * AREAS).cast(int).clip(0, AREAS - 1) + 1)


def _errors(
    trial: Trial, settings: FingerprintSettings, scans: pl.DataFrame, survey: pl.DataFrame
) -> Iterator[pl.DataFrame]:
    """On the ground plan. `scans` have their `area` and true place, which no method is shown."""
    truth = scans.unique("row", maintain_order=True)
    truth = truth.select("area", "row", pl.col(PLACE).name.prefix("true_"))
    x, y = ((pl.col(axis) - pl.col(f"true_{axis}")) ** 2 for axis in "xy")
    for method, own in trial.methods(settings, *BASELINES):
        found = analyze(scans.select("row", "name", "value"), survey, own).select("row", *PLACE)
        both = truth.join(found, "row", "left", maintain_order="left")
        yield both.select(pl.lit(method).alias("method"), pl.all(), error=(x + y).sqrt().round(4))


def _findings(about: str, samples: pl.DataFrame) -> Findings:
    error = pl.col("error")
    if not samples["error"].count():
        raise Refusal("no scan hears an access point of the survey")
    near = (error <= NEAR).fill_null(False)
    overall = [
        ("mean", (error.mean(), ".2f")),
        ("median", (error.median(), ".2f")),
        ("90th percentile", (error.quantile(0.9, "linear"), ".2f")),
        (f"within {NEAR} m", (near.mean(), ".1%")),
    ]
    if samples["error"].has_nulls():
        overall.append(("placed", (error.is_not_null().mean(), ".1%")))
    if samples["floor"].drop_nulls().n_unique() > 1:
        overall.append(("right floor", ((pl.col("floor") == pl.col("true_floor")).mean(), ".1%")))
    tables = [
        tabulate("Error in metres", samples, overall),
        tabulate(f"Scans placed within {NEAR} m", samples, means(near, ".1%", samples["area"])),
    ]
    areas = [(("all areas",), samples), *samples.group_by("area", maintain_order=True)]
    charts = [
        Chart(f"Errors: {name}", _distribution(own), "lines", ".0%") for (name,), own in areas
    ]
    return Findings("Fingerprints: I-AdaBoost", about, tables, charts, samples)


def _distribution(samples: pl.DataFrame) -> pl.DataFrame:
    """Up to the 99th percentile, since one wild error would squeeze all else against the axis."""
    shares = np.linspace(0, 0.99, 100)
    return pl.DataFrame(
        [
            (method, metres, share)
            for (method,), own in samples.drop_nulls("error").group_by(
                "method", maintain_order=True
            )
            for metres, share in zip(np.quantile(own["error"], shares), shares, strict=True)
        ],
        {"method": pl.String, "error in metres": pl.Float64, "placed scans within it": pl.Float64},
        orient="row",
    )
