"""One group of redundant sensors: its values, its examples and its model of states."""

from typing import Any

from motewatch.fusion.examples import Examples
from motewatch.fusion.sensors import Quantity, Sensors
from motewatch.fusion.settings import FusionSettings
from motewatch.fusion.states import Recogniser, recipe
from motewatch.stream.processor import State

RETRAIN_SHARE = 0.2
"""While labelled samples keep coming, training waits until this share of the examples is new."""
LISTED = 1_000
"""The most nodes that a message names, so that it stays small."""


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
        """Count the values that a reading brought.

        A round is over once as many have come as the group has sensors. It is learned from, and
        becomes a sample. So a value costs the same in a group of any size.
        """
        self._awaited -= values
        if self._awaited <= 0:
            now = self.sensors.reporting()
            self._awaited = now.sensors
            self.sensors.learn(now)
            if now.values:
                self.examples.observe(now.middle, self.sensors.features(now))

    def message(self, quantity: Quantity) -> dict[str, Any]:
        """The fields of `Fused`, or `gone` if it has no sensor left."""
        if not self.sensors.attributes:
            return {"group": self.name, "gone": True}
        now = self.sensors.reporting()
        values = self.sensors.fuse(now, self.members is not None, quantity)
        members = sorted({node for value in values.values() for node in value["offsets"]})
        if len(members) > LISTED:
            values = {name: value | {"offsets": None} for name, value in values.items()}
        return {
            "group": self.name,
            "time": now.time,
            "values": values,
            "members": members if len(members) <= LISTED else None,
            "label": self.recogniser(self.sensors.features(now)) if self.recogniser else None,
        }

    @property
    def progress(self) -> dict[str, int]:
        """The state of the examples. `adopt` is given it as it was when training began."""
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
