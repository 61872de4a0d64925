"""Judges each value of a site's readings, by the method that the settings name."""

from typing import Any

import numpy as np
import polars as pl

from motewatch.methods import choose
from motewatch.outliers import upgrade
from motewatch.outliers.channels import Channels
from motewatch.outliers.default.method import DefaultMethod
from motewatch.outliers.default.quantities import QUANTITIES
from motewatch.outliers.marks import Marks
from motewatch.outliers.per_node import PerNodeMethod
from motewatch.outliers.reporting.batteries import is_battery
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import Line
from motewatch.stream.processor import State
from motewatch.stream.records import Records


def _fusion_bayes() -> Any:
    # river takes seconds to import, and the default method does without it.
    from motewatch.outliers.estimators import FusionBayes

    return FusionBayes()


class Detector:
    """One site's detector. Its results do not depend on how readings are cut into batches.

    Unless it is `bounded`, it has no limit on channels or on a node's attributes. `batteries` are
    the names of attributes that show a battery, beside the usual ones.
    """

    def __init__(
        self,
        settings: OutlierSettings | None = None,
        *,
        bounded: bool = True,
        batteries: tuple[str, ...] = (),
    ) -> None:
        self.settings = settings = settings or OutlierSettings()
        self.channels, self._batteries = Channels(bounded), batteries
        factory = choose(settings.method, {"default": DefaultMethod, "fusion-bayes": _fusion_bayes})
        self._method = (
            DefaultMethod(settings)
            if factory is DefaultMethod
            else PerNodeMethod(factory, settings.method, self.channels)
        )
        self.marks = Marks(self.channels, self._method)
        self._other_models: State = {}
        """What methods that take marks had learned before the settings named another."""

    def judge(self, readings: pl.DataFrame) -> Records[Line]:
        """Judge each line of a checked long frame, then learn from it."""
        lines = self.channels.take(readings)
        if created := self.channels.created():
            channels, firsts = np.unique(lines["channel"], return_index=True)
            self._introduce(
                created, lines["value"][firsts[channels.searchsorted(created)]].tolist()
            )
        chosen, settings = lines["fresh"], self.settings
        if settings.attributes or settings.ignore:
            judged = readings["name"].is_in(settings.attributes) | (not settings.attributes)
            judged &= ~readings["name"].is_in(settings.ignore)
            chosen = chosen & judged.fill_null(False).to_numpy()
        if chosen.all():
            self._method.judge(lines)
        else:
            self._method.judge(part := lines[chosen])
            lines[chosen] = part
        self.marks.note_spikes(lines)
        return lines

    def quantity(self, node: str, attribute: str) -> str | None:
        """The kind of quantity that a channel has shown itself to be, if the method can tell."""
        channel = self.channels.of[node][attribute]
        if isinstance(self._method, DefaultMethod):
            return QUANTITIES[int(self._method.sensors["quantity"][channel])]
        value = float(self.channels.table.rows["value"][channel])
        return "cumulative" if is_battery(attribute, value, self._batteries) else None

    def forget(self, channels: list[int]) -> None:
        """Drop the channels that `Channels.tick` found silent."""
        if not channels:
            return
        self._method.forget(channels, self.channels.table.rows["attribute"][channels].tolist())
        self.marks.forget_spikes(channels)
        for channel in channels:
            self.channels.forget(channel)

    def snapshot(self) -> State:
        models = self._other_models | {self.settings.method: self._method.snapshot()}
        return {
            "channels": self.channels.snapshot(),
            "marks": self.marks.snapshot(),
            "models": models,
        }

    def restore(self, state: State) -> None:
        """Carry on from a snapshot, which may have been taken under another method."""
        state = upgrade.detector(state)
        self.channels.restore(state["channels"])
        self.marks.restore(state["marks"])
        models = dict(state["models"])
        if self.settings.method in models:
            self._method.restore(models.pop(self.settings.method))
        else:
            channels = list(self.channels.table.index.values())
            self._introduce(channels, self.channels.table.rows["value"][channels].tolist())
        # The default method's rows would go stale. It learns again, and its marks are kept apart.
        self._other_models = {name: model for name, model in models.items() if name != "default"}

    def _introduce(self, channels: list[int], values: list[float]) -> None:
        """Tell the default method which new channels are batteries, and of any marks on them."""
        if isinstance(self._method, DefaultMethod):
            self._method.reserve(len(self.channels.table.ids), len(self.channels.attributes.ids))
            for channel, value in zip(channels, values, strict=True):
                name = self.channels.name(channel)[1]
                self._method.sensors["battery"][channel] = is_battery(name, value, self._batteries)
                self.marks.retune(channel)
