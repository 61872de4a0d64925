"""One group of redundant sensors: its values, its examples and its model of states."""

from typing import Any

from motewatch.fusion.examples import Examples
from motewatch.fusion.sensors import Sensors
from motewatch.fusion.settings import FusionSettings
from motewatch.fusion.states import Recogniser, recipe
from motewatch.stream.processor import State

RETRAIN_SHARE = 0.2
"""While labelled samples keep coming, training waits until this share of the examples is new."""


class Group:
    """`members` are its nodes; None is every node."""

    def __init__(self, name: str, members: frozenset[str] | None, settings: FusionSettings) -> None:
        self.name, self.members, self._settings = name, members, settings
        self.sensors = Sensors()
        self.examples = Examples(settings)
        self.recogniser: Recogniser | None = None
        self._awaited = 0
        self._trained = {"edits": 0, "states": 0}

    def count(self, values: int) -> None:
        """A reading brought this many values. Once as many have come as the group fuses, that
        round is a sample; so sampling costs the same per value in a group of any size."""
        self._awaited -= values
        if self._awaited <= 0:
            estimate = self.sensors.fuse()
            self._awaited = estimate.sensors
            if estimate.values:
                self.examples.observe(estimate.middle, estimate.features)

    def message(self) -> dict[str, Any]:
        """The fields of `Fused`, or `gone` if it has no sensor left."""
        if not self.sensors.attributes:
            return {"group": self.name, "gone": True}
        now = self.sensors.fuse()
        label = self.recogniser(now.features) if self.recogniser else None
        return {"group": self.name, "time": now.time, "values": now.values, "label": label}

    @property
    def progress(self) -> dict[str, int]:
        """How far the examples have come; `adopt` is told this as of its training's start."""
        return {"edits": self.examples.edits, "states": len(self.examples.states)}

    @property
    def training_due(self) -> bool:
        new = self.examples.edits - self._trained["edits"]
        if not new:
            return False
        states = len(self.examples.states)
        if states < 2:
            return self.recogniser is not None
        settled = not self.examples.growing or states != self._trained["states"]
        return settled or new >= RETRAIN_SHARE * len(self.examples)

    def adopt(self, model: State | None, progress: dict[str, int]) -> None:
        """Use a trained model. One that was made under other settings is trained again."""
        if model is None or model["recipe"] == recipe(self._settings):
            self.recogniser, self._trained = Recogniser(model) if model else None, progress

    def snapshot(self) -> State:
        return {
            "name": self.name,
            "sensors": self.sensors.snapshot(),
            "examples": self.examples.snapshot(),
            "awaited": self._awaited,
            "model": self.recogniser.model if self.recogniser else None,
            "progress": self._trained,
        }

    def restore(self, state: State) -> None:
        """Fill a new `Group`."""
        self.sensors.restore(state["sensors"], self.members)
        self.examples.restore(state["examples"])
        self._awaited = state["awaited"]
        self.adopt(state["model"], state["progress"])
