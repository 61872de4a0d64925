"""Single scans matched per CPU-second, against scikit-learn's `KNeighborsRegressor`.

The survey is generated: 379 places, 30 scans at each, 56 access points. `BENCH_SURVEY` names a CSV
file to use instead, with `x`, `y`, perhaps `floor`, and a column of dBm per access point.
"""

import os
from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.harness import Figure, cpu_seconds
from motewatch.fingerprints import training
from motewatch.fingerprints.regressor import RadioMapRegressor
from motewatch.fingerprints.settings import FingerprintSettings
from motewatch.fingerprints.survey import Survey
from motewatch.messages.columns.rules import check

QUERIES = 500


def generated() -> pl.DataFrame:
    random = np.random.default_rng(0)
    places, access_points = (random.uniform(0, (117, 41), (count, 2)) for count in (379, 56))
    distances = np.linalg.norm(places[:, None] - access_points, axis=2)
    means = -35 - 42 * np.log10(1 + distances) + random.normal(0, 5, distances.shape)
    rssi = np.rint(random.normal(means.repeat(30, axis=0), 3))
    rssi[rssi < -92] = np.nan
    x, y = places.repeat(30, axis=0).T
    return pl.DataFrame(rssi).fill_nan(None).with_columns(x=x, y=y)


def measure() -> Iterator[Figure]:
    path = os.environ.get("BENCH_SURVEY")
    table = pl.read_csv(path, infer_schema=False).cast(pl.Float64) if path else generated()
    if "floor" not in table:
        table = table.with_columns(floor=pl.lit(None, pl.Float64))
    rssi, places = table.drop("x", "y", "floor").to_numpy(), table["x", "y"].to_numpy()
    lines = table.with_row_index("row").unpivot(index=["row", "x", "y", "floor"])
    lines = lines.rename({"variable": "name"}).drop_nulls("value").sort("row")
    asked = np.random.default_rng(1).choice(lines["row"].unique().to_numpy(), QUERIES)

    filled = np.nan_to_num(rssi, nan=-105)
    peer = KNeighborsRegressor(5).fit(filled, places)
    theirs = cpu_seconds(lambda: [peer.predict(filled[row : row + 1]) for row in asked])

    survey, settings = Survey(), FingerprintSettings()
    survey.add(check("survey", lines.cast({"row": pl.Int64}))[0])
    matcher = training.load(training.train(survey.snapshot(), settings), settings)
    scans = [lines.filter(pl.col("row") == row) for row in asked]
    model = RadioMapRegressor().fit(rssi, places)
    for name, work in {
        "as the worker matches it": lambda: [matcher.locate(scan) for scan in scans],
        "by RadioMapRegressor": lambda: [model.predict(rssi[row : row + 1]) for row in asked],
    }.items():
        ours = cpu_seconds(work)
        detail = f"{QUERIES / ours:,.0f} against {QUERIES / theirs:,.0f} a second"
        yield Figure(f"One scan, {name}, against KNN", theirs / ours, at_least=5, detail=detail)
