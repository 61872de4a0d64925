"""Taking measurements into a running site."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from motewatch.positions.fixes import OWN_PLACE_ERROR, Floats, Ints
from motewatch.positions.live.pairs import FULL, Kind
from motewatch.positions.live.state import SiteState
from motewatch.positions.site.rows import NUMBERS
from motewatch.positions.tracking.nodes import Report, Source


def take_measurements(site: SiteState, rows: pl.DataFrame) -> None:
    """`packets` or `ranges`. A row counts as a GPS fix, or else as a range, or else as a signal."""
    time, length, rssi, snr, sf, latitude, _ = (
        rows[name].to_numpy() if name in rows else np.full(len(rows), np.nan) for name in NUMBERS
    )
    kinds = np.select([~np.isnan(latitude), ~np.isnan(length)], [Kind.GPS, Kind.RANGE], Kind.SIGNAL)
    values = np.choose(kinds, [length, rssi, 0.0, 0.0])
    measured = np.column_stack([time, values, snr, sf])
    usable = ~np.isnan(values) & (rows["src"] != rows["dst"]).to_numpy()
    if not usable.all():
        rows, kinds, measured = rows.filter(usable), kinds[usable], measured[usable]

    created = site.nodes.created
    for some, senders, elapsed in _admit(site, rows, kinds, measured):
        if "seq" in rows:
            counted = rows["seq"].is_not_null().to_numpy()[some]
            site.nodes.rows["resident"][senders[counted]] = True
        if (tagged := kinds[some] == Kind.GPS).any():
            _follow_gps(site, rows[some[tagged]], senders[tagged], elapsed[tagged])
    if site.nodes.created > created:
        site.say_if_no_anchors(Source.NOTHING)


def take_scans(site: SiteState, lines: pl.DataFrame) -> None:
    """`scans`, with a line for each access point. Each is matched at once, and needs no solve."""
    scans = lines.filter(lines["row"].is_first_distinct())
    reports, measured = site.matchers.locate(lines, len(scans)), np.zeros((len(scans), 4))
    reports["fix"]["time"] = measured[:, 0] = scans["time"].to_numpy()
    rows = pl.DataFrame({"row": scans["row"], "src": scans["node"], "dst": scans["node"]})
    for some, senders, elapsed in _admit(site, rows, np.full(len(scans), Kind.SCAN), measured):
        taken = reports[some]
        taken["row"], taken["fix"]["at"] = senders, elapsed
        site.report(taken)


def _admit(
    site: SiteState, rows: pl.DataFrame, kinds: Ints, measured: Floats
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Add measurements to their pairs. Where a table is full, make room or refuse the row.

    Yields each run of admitted rows, with their senders and the site's elapsed time at each.
    """
    start, can_make_room = 0, True
    while start < len(kinds):
        ends = rows["src"][start:].to_list(), rows["dst"][start:].to_list()
        pairs = site.pairs.find(kinds[start:], *ends, until_full=can_make_room)
        some, fits = start + np.arange(len(pairs)), pairs >= 0
        elapsed = site.pairs.take(pairs[fits], measured[some[fits]])
        yield some[fits], site.pairs.table.rows["src"][pairs[fits]], elapsed
        if not fits.all():
            reasons = [FULL[code] for code in pairs[~fits].tolist()]
            site.refuse(list(zip(rows["row"][some[~fits]], reasons, strict=True)))
        start += len(pairs)
        can_make_room = start < len(kinds) and site.sweep(crowded=True)


def _follow_gps(site: SiteState, rows: pl.DataFrame, senders: Ints, elapsed: Floats) -> None:
    degrees, reports = rows["latitude", "longitude"].to_numpy(), Report.blank(len(rows))
    site.coordinates.take_report(*degrees[0].tolist())
    reports["row"], reports["source"] = senders, Source.GPS
    reports["latitude"], reports["longitude"] = degrees.T
    fix = reports["fix"]
    fix["place"][:, :2], fix["error"] = site.coordinates.metres(degrees), OWN_PLACE_ERROR
    fix["time"], fix["at"] = rows["time"].to_numpy(), elapsed
    site.report(reports)
    site.changed_squares.mark(site.matchers.drive.add(rows.drop_nulls("rssi")))
