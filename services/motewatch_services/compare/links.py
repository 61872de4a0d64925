"""The EFDTR paper's experiment: online and offline trees that tell a window's PRR by its signal."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl
from sklearn.tree import DecisionTreeRegressor

from motewatch.errors import Refusal
from motewatch.links.analysis import analyze
from motewatch.links.efdtr.estimators import FEATURES
from motewatch.links.records.links import CLOSES_AFTER
from motewatch.links.settings import LinkSettings
from motewatch_services.compare.findings import Chart, Findings, means, points, tabulate
from motewatch_services.compare.trial import Trial
from motewatch_services.files.contents import Files
from motewatch_services.simulation import scenarios
from motewatch_simulator.simulator import Simulator

LINK = "src", "dst"
MOST_SHOWN = 6
"""More links than this are shown in three groups, by their mean PRR."""
SMALLEST_LEAF = 30
"""In windows. About this many in a row overlap, so a smaller leaf would fit a single moment."""
SPANS = 150
"""How many points a curve over time has."""


def simulated(trial: Trial, settings: LinkSettings) -> Findings:
    places = [scenarios.load(name) for name in ("five-links", "five-links-car-park")]
    seconds = trial.scaled(places[0].duration, 3 * settings.window)
    here, there = (Simulator(place, trial.seed).advance(seconds)["packets"] for place in places)
    about = (
        f"Five simulated links in a corridor, for {seconds:,} s. "
        "The other environment is a simulated car park."
    )
    return _compare(trial, settings, here, there, about)


def from_files(
    trial: Trial, settings: LinkSettings, files: Files, path: Path, elsewhere: Path | None
) -> Findings:
    packets = files.whole(path, "packets")
    if not any(packets[name].count() for name in FEATURES):
        raise Refusal(f"{path.name} has no rssi, snr or lqi to estimate from")
    there = files.whole(elsewhere, "packets") if elsewhere else None
    about = f"The links of {path.name}. " + (
        f"The other environment is {elsewhere.name}."
        if elsewhere
        else "For a tree from another environment, give its packets with --elsewhere."
    )
    if not (packets["lqi"].count() or packets["snr"].count()):
        about += " With neither LQI nor SNR, leil can only learn a link's mean."
    return _compare(trial, settings, packets, there, about)


def _compare(
    trial: Trial, settings: LinkSettings, here: pl.DataFrame, there: pl.DataFrame | None, about: str
) -> Findings:
    runs = {name: _windows(here, own) for name, own in trial.methods(settings, "leil", "vfdt")}
    windows = runs["leil"]
    crossed = pl.concat(map(_cross_validated, windows.partition_by(LINK)))
    runs["offline, same place"] = crossed.sort("time", maintain_order=True)
    if there is not None:
        taught = _windows(there, settings.model_copy(update={"method": "leil"}))
        runs["offline, elsewhere"] = _offline(windows, taught)
    columns = *LINK, "time", "seq", "prr_counted", "prr_estimated"
    samples = pl.concat(run.select(pl.lit(n).alias("method"), *columns) for n, run in runs.items())
    error = (pl.col("prr_estimated") - pl.col("prr_counted")).abs().round(4)
    samples = samples.with_columns(error=error)
    groups = _groups(runs["default"], settings)
    shown = samples.join(groups, LINK, maintain_order="left")
    each = means(pl.col("error"), ".3f", groups["group"])
    mean = pl.mean_horizontal(figure for _, (figure, _) in each), ".3f"
    table = tabulate("Mean absolute error in PRR", shown, [*each, ("mean", mean)])
    about += (
        f" A sample is a whole window of {settings.window} frames that ends in a received one."
        " Online methods answer before they learn it; the offline tree from the same place"
        " learns one half of a link's windows and answers on the other."
    )
    return Findings("Link quality: EFDTR", about, [table], [*_charts(shown, groups)], samples)


def _windows(packets: pl.DataFrame, settings: LinkSettings) -> pl.DataFrame:
    """The samples: each link's state at every received frame that ends a whole window."""
    *steps, last = analyze([("packets", packets)], settings)
    whole = pl.col("received") + pl.col("lost") > settings.window
    rows = pl.concat([last.clear(), *steps]).filter(whole).sort("time", maintain_order=True)
    heard = packets.select(*LINK, "seq", "time", heard=True).sort("time")
    # The time tells a frame from one that had the same counter before a wrap or a restart.
    rows = rows.join_asof(
        heard,
        on="time",
        by=[*LINK, "seq"],
        strategy="nearest",
        tolerance=CLOSES_AFTER,
        check_sortedness=False,
    ).drop_nulls(["heard", "prr_counted"])
    if rows.is_empty():
        raise Refusal(f"no link has more than {settings.window} frames with a counter (seq)")
    return rows


def _cross_validated(link: pl.DataFrame) -> pl.DataFrame:
    """Each half of a link's windows, answered by a tree that has learned the other half."""
    early, late = link[: link.height // 2], link[link.height // 2 :]
    return pl.concat([_offline(early, late), _offline(late, early)])


def _offline(asked: pl.DataFrame, taught: pl.DataFrame) -> pl.DataFrame:
    """`asked`, answered by a tree on the paper's LQI and SNR, or failing them on RSSI."""
    shared = [name for name in FEATURES if asked[name].count() and taught[name].count()]
    if not shared:
        return asked.with_columns(prr_estimated=pl.lit(None, pl.Float64))
    names = [name for name in shared if name != "rssi"] or shared
    tree = DecisionTreeRegressor(min_samples_leaf=SMALLEST_LEAF, random_state=0)
    tree.fit(taught[names].to_numpy(), taught["prr_counted"].to_numpy())
    return asked.with_columns(prr_estimated=tree.predict(asked[names].to_numpy()).round(4))


def _groups(windows: pl.DataFrame, settings: LinkSettings) -> pl.DataFrame:
    """The `group` that each link is shown in, the best link first."""
    links = windows.group_by(LINK).agg(prr=pl.mean("prr_counted"))
    links = links.sort("prr", *LINK, descending=[True, False, False])
    if links.height > MOST_SHOWN:
        cuts = (pl.col("prr") >= settings.poor).cast(int) + (pl.col("prr") >= settings.good)
        group = cuts.replace_strict({0: "bad links", 1: "medium links", 2: "good links"})
    elif links["src"].is_unique().all():
        group = pl.col("src")
    else:
        group = pl.concat_str(LINK, separator=" → ")
    return links.select(*LINK, group=group)


def _charts(samples: pl.DataFrame, groups: pl.DataFrame) -> Iterator[Chart]:
    minutes = (pl.col("time") - pl.min("time")) / 60
    span = (minutes.max() / SPANS).clip(1e-9)
    samples = samples.with_columns(minutes=(minutes / span).ceil() * span)
    x = {"minutes": pl.col("minutes")}
    for group in groups["group"].unique(maintain_order=True):
        own = samples.filter(group=group).drop_nulls("error")
        so_far = (pl.cum_sum("error") / pl.cum_count("error")).over("method")
        curves = points(own.with_columns(error=so_far), x, {"mean error so far": pl.last("error")})
        yield Chart(f"Error over time: {group}", curves, "lines")
    counted = samples.filter(method="default")
    curves = points(counted, x, {"PRR": pl.mean("prr_counted")}, by="group")
    yield Chart("The counted PRR", curves, "lines")
