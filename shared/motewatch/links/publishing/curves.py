"""What each link's tree has learned, as a curve from signal to PRR."""

import numpy as np
import polars as pl

from motewatch.links.counting.packets import FLOOR, LQI, RSSI, SNR
from motewatch.links.efdtr.bins import BINS
from motewatch.links.network import Network
from motewatch.stream.changes import Changes
from motewatch.stream.processor import Outputs
from motewatch.stream.table import Rows, grown

SECONDS = 60.0
"""The least wall time between two looks at one link's curve."""
LEAST_WINDOWS = 20
"""With fewer, most levels would have no window or one."""
MATERIAL = 0.1
"""The change in a level's PRR that is worth a message."""

_SIGNALS = {SNR: "snr", LQI: "lqi", RSSI: "rssi"}


class Curves:
    """The root's histogram of each link's best signal figure, published when it has changed."""

    def __init__(self, network: Network) -> None:
        self._network, self._changes = network, Changes()
        self._shown = np.zeros(0, [("span", "f4", 2), ("prr", "f4", BINS), ("ever", "?")])

    def due(self, changed: Rows, wall: float) -> Outputs:
        if len(changed):
            roots = self._network.pools["trees"]["count"][:, 0]
            self._changes.mark(changed[roots[changed] >= LEAST_WINDOWS])
        if not len(rows := self._changes.due(wall / SECONDS)):
            return {}
        self._shown = grown(self._shown, len(self._network.changed_links))
        _, bins = self._histograms(rows)
        shown, curve = self._shown[rows], np.zeros(len(rows), self._shown.dtype)
        curve["span"] = np.c_[bins["start"], bins["width"]]
        curve["prr"] = _mean_prr(bins)
        curve["ever"] = bins["counts"].any(axis=1)
        changed_much = (abs(curve["prr"] - shown["prr"]) > MATERIAL).any(axis=1)
        changed_much |= (curve["span"] != shown["span"]).any(axis=1) | ~shown["ever"]
        changed_much &= curve["ever"]
        self._shown[rows[changed_much]] = curve[changed_much]
        return self._messages(rows[changed_much])

    def retire(self, rows: Rows) -> Outputs:
        self._changes.drop(rows)
        self._shown[rows[rows < len(self._shown)]] = 0
        return self._messages(rows[self._histograms(rows)[1]["counts"].any(axis=1)])

    def _histograms(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        roots = self._network.pools["histograms"][rows, 0]
        preferred = np.array(list(_SIGNALS))
        figures = preferred[roots["counts"].any(axis=2)[:, preferred].argmax(axis=1)]
        return figures, roots[np.arange(len(rows)), figures]

    def _messages(self, rows: Rows) -> Outputs:
        if not len(rows):
            return {}
        network, (figures, bins) = self._network, self._histograms(rows)
        links, counts = network.tables.links, bins["counts"].astype(np.float64)
        lora = (links["signal"][rows, FLOOR] != 0) & (figures == SNR) & ~network.config["paper"]
        signals = np.where(lora, "margin", [_SIGNALS[figure] for figure in figures.tolist()])
        lists = {
            "levels": bins["start"][:, None] + bins["width"][:, None] * (np.arange(BINS) + 0.5),
            "prr": _mean_prr(bins),
            "share": counts / counts.sum(axis=1, keepdims=True),
        }
        frame = pl.DataFrame(network.ends(rows)).with_columns(
            pl.Series("time", links["time"][rows]),
            pl.Series("signal", signals),
            *(
                pl.Series(name, np.where(counts > 0, values.round(3), np.nan))
                .arr.to_list()
                .list.eval(pl.element().drop_nans())
                for name, values in lists.items()
            ),
        )
        return {"curves": frame}


def _mean_prr(bins: np.ndarray) -> np.ndarray:
    """0 for an empty bin."""
    counts = np.where(bins["counts"] > 0, bins["counts"].astype(np.float64), np.inf)
    return np.asarray(bins["totals"] / counts).clip(0, 1)
