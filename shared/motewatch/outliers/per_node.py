"""Runs a river anomaly detector for each node: the paper's method, or the user's own."""

import copy
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from statistics import median
from typing import Any

from motewatch.errors import Refusal
from motewatch.outliers.channels import Channels
from motewatch.outliers.verdicts import ANOMALY, NORMAL, Line
from motewatch.stream.processor import State
from motewatch.stream.records import Records

KEPT = 256
"""A node's last readings, which marks can refer to and from which its model is rebuilt."""
RAREST = 3
"""With no `classify`, a score is an outlier's if fewer than this of the kept ones reach it."""
WARM_UP = 32
"""Readings that a model learns before it is asked; its scores are ranked after as many more."""
RECENT = 31
"""Values that `screen` takes the median of. A new level is learned once half of them show it."""
ENOUGH = 5
"""The fewest values whose median two wild ones cannot move."""
WILD_SPREADS, WILD_SIZES = 30.0, 2.0
"""An error code such as 327.67 or -999 is this far from a median, for its spread and its size."""


def screen(recent: list[float], value: float) -> tuple[float, bool]:
    """Keep wild values away from models that have no defence of their own.

    Returns the median of the `recent` values, and whether `value`, which joins them, is sound.
    """
    middle, fit = math.nan, False
    if len(recent) >= ENOUGH:
        middle = median(recent)
        spread = median(abs(other - middle) for other in recent)
        fit = abs(value - middle) <= max(WILD_SPREADS * spread, WILD_SIZES * abs(middle), 1.0)
    recent[:] = [*recent[1 - RECENT :], value]
    return middle, fit


@dataclass
class _Node:
    model: Any
    readings: deque[list[Any]] = field(default_factory=lambda: deque(maxlen=KEPT))
    """Of each: its time, its values, those that were learned, and its score."""
    recent: dict[str, list[float]] = field(default_factory=dict)

    def is_outlier(self, score: float) -> bool:
        if hasattr(self.model, "classify"):
            return bool(self.model.classify(score))
        rare = sum(kept[3] >= score for kept in self.readings) < RAREST
        return rare and len(self.readings) >= 2 * WARM_UP

    def meant(self, time: float) -> dict[str, float]:
        """The values nearest to a mark's time. One later than all means the latest outlier."""
        kept = list(reversed(self.readings))
        if time > kept[0][0]:
            kept = [reading for reading in kept if self.is_outlier(reading[3])] or kept
        values: dict[str, float] = min(kept, key=lambda reading: abs(reading[0] - time))[1]
        return values


class PerNodeMethod:
    """A model needs `score_one` and `learn_one`, and may have more.

    `classify(score)` sets the threshold. `evidence(x)` weighs each attribute, and marks the model
    as one that takes `learn_one(x, y)`. `snapshot` and `restore` carry it through a restart.
    """

    def __init__(self, factory: Callable[[], Any], name: str, channels: Channels) -> None:
        self._factory, self._name, self._channels = factory, name, channels
        self._nodes: dict[str, _Node] = {}
        try:
            model = factory()
        except TypeError as error:
            raise Refusal(f"method {name!r} cannot be made with no arguments: {error}") from error
        if not (hasattr(model, "score_one") and hasattr(model, "learn_one")):
            raise Refusal(
                f"method {name!r} is no anomaly detector: it needs score_one and learn_one"
            )

    def judge(self, lines: Records[Line]) -> None:
        rows, channels = lines["row"].tolist(), lines["channel"].tolist()
        for _, together in groupby(range(len(lines)), rows.__getitem__):
            places = {self._channels.name(channels[at]): lines[at] for at in together}
            node = next(iter(places))[0]
            if node not in self._nodes:
                self._nodes[node] = _Node(self._factory())
            try:
                self._judge(self._nodes[node], {name: line for (_, name), line in places.items()})
            except Exception as error:  # The user's code may raise anything.
                raise Refusal(f"method {self._name!r} failed on {node!r}: {error!r}") from error

    def mark(self, channels: list[int], time: float, faulty: bool) -> None:
        """Teach the model the kept reading that is meant, if it takes labels."""
        node = self._nodes.get(self._channels.name(channels[0])[0])
        if node and hasattr(node.model, "evidence") and time >= node.readings[0][0]:
            names = {self._channels.name(channel)[1] for channel in channels}
            values = node.meant(time)
            node.model.learn_one({name: values[name] for name in values if name in names}, faulty)

    def forget(self, channels: list[int], attributes: list[int]) -> None:
        for node, name in map(self._channels.name, channels):
            if node in self._nodes:
                self._nodes[node].recent.pop(name, None)
                if not self._nodes[node].recent:
                    del self._nodes[node]

    def snapshot(self) -> State:
        return {
            name: {
                "model": node.model.snapshot() if hasattr(node.model, "snapshot") else None,
                "readings": list(node.readings),
                "recent": node.recent,
            }
            for name, node in self._nodes.items()
        }

    def restore(self, state: State) -> None:
        for name, saved in copy.deepcopy(state).items():
            readings = deque(saved["readings"], KEPT)
            node = self._nodes[name] = _Node(self._factory(), readings, saved["recent"])
            if saved["model"] is not None:
                node.model.restore(saved["model"])
                continue
            for _, _, learned, _ in readings:
                if learned:
                    node.model.learn_one(learned)

    @staticmethod
    def _judge(node: _Node, lines: dict[str, Any]) -> None:
        model, values = node.model, {name: float(line["value"]) for name, line in lines.items()}
        fit = {}
        for name, line in lines.items():
            line["expected"], sound = screen(node.recent.setdefault(name, []), values[name])
            if sound:
                fit[name] = values[name]
        score = float(model.score_one(values)) if len(node.readings) >= WARM_UP else 0.0
        score = score if math.isfinite(score) else 0.0
        outlier = node.is_outlier(score)
        weights = model.evidence(values) if outlier and hasattr(model, "evidence") else {}
        # A model that cannot say which attribute is wrong: take the one that moved most.
        blamed = max(
            lines,
            key=lambda name: weights.get(name, -math.inf) if weights else _moved(node.recent[name]),
        )
        lines[blamed]["score"], lines[blamed]["kind"] = score, ANOMALY if outlier else NORMAL
        learned = fit if len(fit) == len(values) or hasattr(model, "evidence") else {}
        if learned:
            model.learn_one(learned)
        node.readings.append([float(lines[blamed]["time"]), values, learned, score])


def _moved(recent: list[float]) -> float:
    """How far the last value lies outside the others, as a share of their range."""
    *others, last = recent
    low, high = min(others, default=last), max(others, default=last)
    return abs(last - (low + high) / 2) / (high - low + 1e-12)
