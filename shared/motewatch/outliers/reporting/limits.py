"""The `value_limit` transitions: readings past the limits in the `[alerts]` settings."""

from typing import NamedTuple

import numpy as np

from motewatch.alerts.settings import Limit
from motewatch.messages.outputs import Transition
from motewatch.outliers.channels import Channels
from motewatch.outliers.verdicts import Line
from motewatch.stream.processor import State
from motewatch.stream.records import Records

MARGIN, CALM = 0.05, 10
"""A limit with no margin of its own is cleared by this share of it, or this many values within."""


class _Bound(NamedTuple):
    """One side of a limit."""

    name: str
    limit: Limit
    value: float
    sign: int
    """1 if higher values are past it, and -1 if lower ones are."""

    def covers(self, node: str) -> bool:
        return not self.limit.nodes or node in self.limit.nodes


class Limits:
    """Every fresh value is checked, so a short excess is seen however fast readings come."""

    def __init__(self, limits: tuple[Limit, ...], channels: Channels) -> None:
        self._channels = channels
        self._bounds = [
            _Bound(f"{limit.attribute} {word} {value:.12g}", limit, value, sign)
            for limit in limits
            for word, value, sign in (("above", limit.above, 1), ("below", limit.below, -1))
            if value is not None
        ]
        self._open: dict[tuple[str, str], int] = {}
        """By node and bound, how many values in a row have been back within it."""
        self.transitions: list[Transition] = []

    def take(self, lines: Records[Line]) -> None:
        for bound in self._bounds:
            attribute = self._channels.attributes.index.get(bound.limit.attribute, -1)
            own = lines[lines["fresh"] & (lines["attribute"] == attribute)]
            opened = (self._channels.of[node] for node, name in self._open if name == bound.name)
            past = own["channel"][bound.sign * (own["value"] - bound.value) > 0]
            watched = [*past, *(channels[bound.limit.attribute] for channels in opened)]
            own = own[np.isin(own["channel"], watched)]
            for channel, time, value in zip(*(own[n].tolist() for n in _FIELDS), strict=True):
                if bound.covers(node := self._channels.name(channel)[0]):
                    self._check(bound, node, time, value)

    def forget(self, node: str, attribute: str, time: float) -> None:
        for bound in self._bounds:
            if bound.limit.attribute == attribute and (node, bound.name) in self._open:
                self._tell(node, bound.name, time, None, active=False)

    def end_unset(self) -> None:
        """End the conditions whose limit has left the settings."""
        for node, name in list(self._open):
            if not any(bound.name == name and bound.covers(node) for bound in self._bounds):
                self._tell(node, name, self._channels.clock.time, None, active=False)

    def snapshot(self) -> State:
        return {"open": [[*key, calm] for key, calm in self._open.items()]}

    def restore(self, state: State) -> None:
        self._open = {(node, name): calm for node, name, calm in state["open"]}

    def _check(self, bound: _Bound, node: str, time: float, value: float) -> None:
        key, within = (node, bound.name), bound.sign * (bound.value - value)
        if within < 0:
            if key not in self._open:
                self._tell(node, bound.name, time, value, active=True)
            self._open[key] = 0
        elif key in self._open:
            self._open[key] += 1
            if bound.limit.margin is None:
                cleared = within >= MARGIN * abs(bound.value) > 0 or self._open[key] >= CALM
            else:
                cleared = within >= bound.limit.margin
            if cleared:
                self._tell(node, bound.name, time, value, active=False)

    def _tell(self, node: str, name: str, time: float, value: float | None, active: bool) -> None:
        if not active:
            del self._open[node, name]
        self.transitions.append(
            Transition(
                time=time,
                since=time,
                subject=node,
                condition="value_limit",
                detail=name,
                active=active,
                figures={"value": value},
            )
        )


_FIELDS = "channel", "time", "value"
