"""A solve of a whole site, with the help of what its surveys and trackers have measured."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from motewatch.fingerprints.matcher import Matcher
from motewatch.positions.fixes import Fixes, Floats, Reason
from motewatch.positions.geodesy import Origin
from motewatch.positions.network import Links
from motewatch.positions.settings import PositionSettings
from motewatch.positions.solving.solver import Earlier, Solution, solve
from motewatch.stream.processor import State

REFERENCE_UPLINKS = 150
"""How many GPS-tagged uplinks, each from another square, help to learn the path loss."""
FEWEST_SCANS = 20
"""A survey covers a receiver's district if that receiver is the strongest in so many scans."""
ALIKE = 4.0
"""dB. Devices whose strongest signals differ more from a survey's are indoors while it was taken
outdoors, or have other radios. Matching would put them in the wrong places."""


@dataclass(frozen=True)
class Layout:
    """A site at one moment. Nodes are numbered as in `names`."""

    names: Sequence[str | None]
    ranges: Links
    signals: Links
    known: Floats
    receptions: pl.DataFrame
    """Those of `Drive`."""
    origin: Origin | None
    """None unless the site is mapped."""

    def solve(self, settings: PositionSettings, earlier: Earlier | None = None) -> Solution:
        """Some GPS-tagged uplinks join in as nodes of known place, and so teach the model."""
        count = len(self.known)
        if not (self.origin and len(self.receptions) and len(self.signals)):
            return solve(self.ranges, self.signals, self.known, settings, earlier)
        listeners = {str(self.names[row]): row for row in np.unique(self.signals.dst).tolist()}
        links, degrees = _as_nodes(self.receptions, listeners, count)
        places = np.column_stack([*self.origin.metres(*degrees.T), degrees[:, 0] * np.nan])
        earlier = earlier and earlier._replace(places=np.vstack([earlier.places, places]))
        ranges, signals = replace(self.ranges, count=links.count), self.signals.joined(links)
        known = np.vstack([self.known, places])
        found = solve(ranges, signals, known, settings, earlier, trackers=len(places))
        place, error, reason = found.fixes
        fixes = Fixes(place[:count], error[:count], reason[:count])
        return Solution(fixes, found.left_out[:count], found.noise)

    def resembling(self, survey: State) -> NDArray[np.bool_]:
        """The unknown senders that can be matched with a survey of their receivers."""
        chosen = np.zeros(len(self.known), np.bool_)
        devices = _strongest(self._scans(np.isnan(self.known[:, 0]) & (self.ranges.degree == 0)))
        if devices.is_empty() or not devices["name"].is_in(survey["access_points"]).any():
            return chosen
        rows = np.arange(len(survey["counts"])).repeat(survey["counts"])
        names = pl.Series(survey["access_points"])[survey["heard"]]
        scans = _strongest(pl.DataFrame({"row": rows, "name": names, "value": survey["rssi"]}))
        scans = scans.filter(pl.len().over("name") >= FEWEST_SCANS)
        devices = devices.filter(pl.col("name").is_in(scans["name"].implode()))
        if len(devices):
            usual = scans.group_by("name").agg(usual=pl.median("value"))
            offset = devices.join(usual, "name").select(pl.col("value") - pl.col("usual")).median()
            chosen[devices["row"].to_numpy()] = abs(offset.item()) <= ALIKE
        return chosen

    def match(self, nodes: NDArray[np.bool_], matcher: Matcher, fixes: Fixes) -> "Matched":
        """Replace the `fixes` of these `nodes` by the matcher's, if its radii are the smaller."""
        found = matcher.locate(self._scans(nodes))
        rows, (x, y, floor, error) = found["row"].to_numpy(), found.drop("row").to_numpy().T
        off = np.hypot(x - fixes.place[rows, 0], y - fixes.place[rows, 1])
        radius = fixes.error[rows]
        better = ~np.isnan(x) & ~(off > radius + error)
        if (both := ~np.isnan(off)).any():
            # Judged over all nodes, since one scan can fit a wrong place well by chance.
            better &= np.median((error / radius)[both]) < 1
        rows = rows[better]
        fixes.place[rows] = np.column_stack([x, y, x * np.nan])[better]
        fixes.error[rows], fixes.reason[rows] = error[better], Reason.NONE
        return Matched(rows, floor[better])

    def _scans(self, nodes: NDArray[np.bool_]) -> pl.DataFrame:
        """What the receivers heard of these nodes, as a scan for each."""
        links = self.signals.where(nodes[self.signals.src])
        names = pl.Series(self.names, dtype=pl.String)[links.dst]
        return pl.DataFrame({"row": links.src, "name": names, "value": links.value})


class Matched(NamedTuple):
    rows: NDArray[np.int64]
    floor: Floats


def _as_nodes(receptions: pl.DataFrame, index: dict[str, int], count: int) -> tuple[Links, Floats]:
    """Some uplinks as further nodes after the first `count`: their links, and their degrees.

    `index` has the rows of the receivers that may be used.
    """
    lines = receptions.filter(pl.col("receiver").is_in(list(index)))
    latest = lines.group_by("cell").agg(pl.max("uplink"))["uplink"].sort()
    chosen = latest.gather_every(-(-len(latest) // REFERENCE_UPLINKS) or 1)
    lines = lines.filter(pl.col("uplink").is_in(chosen.implode()))
    src = count + np.searchsorted(chosen.to_numpy(), lines["uplink"].to_numpy())
    dst = np.array([index[name] for name in lines["receiver"]], np.int64)
    degrees = np.zeros((len(chosen), 2))
    degrees[src - count] = lines["latitude", "longitude"].to_numpy()
    rssi, snr, sf = lines["rssi", "snr", "sf"].to_numpy().T
    links = Links(count + len(chosen), src, dst, rssi, snr=snr, sf=sf, frames=np.ones(len(src)))
    return links, degrees


def _strongest(scans: pl.DataFrame) -> pl.DataFrame:
    return scans.sort("value", "name").unique("row", keep="last")
