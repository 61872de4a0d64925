"""The fusion job: readings and labels in, each group's fused values and state out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, groupby, starmap
from operator import itemgetter

import numpy as np
import polars as pl

from motewatch.fusion import states
from motewatch.fusion.examples import Span
from motewatch.fusion.group import Group
from motewatch.fusion.messages import Fused
from motewatch.fusion.sensors import ATTRIBUTES, Sensor
from motewatch.fusion.settings import WHOLE_SITE, FusionSettings
from motewatch.outliers.channels import refused
from motewatch.outliers.detector import Detector
from motewatch.outliers.processor import rejected
from motewatch.outliers.settings import OutlierSettings
from motewatch.outliers.verdicts import EVENT
from motewatch.stream.changes import Changes
from motewatch.stream.processor import Outputs, Processor, State

_COLUMNS = (
    ("group", pl.String, None),
    ("time", pl.Float64, None),
    ("values", pl.Object, None),
    ("members", pl.List(pl.String), None),
    ("label", pl.String, None),
    ("gone", pl.Boolean, False),
)
"""Of `fused`: each one's name, its type, and its value where a message leaves it out."""

Refused = Iterator[tuple[int, str]]


class FusionProcessor(Processor):
    """Takes `readings` and `labels`. `outliers` sets the detector that keeps faulty values out."""

    def __init__(self, settings: FusionSettings, outliers: OutlierSettings | None = None) -> None:
        if settings.method != "default":
            # A misspelt method is refused now, at the cost of importing scikit-learn.
            from motewatch.fusion import classifiers

            classifiers.make(settings.method)
        self._settings = settings
        self._detector = Detector(outliers)
        self._changes = Changes()
        self._groups = self._new_groups()
        self._places = {group.name: at for at, group in enumerate(self._groups)}
        self._memberships: dict[str, list[int]] = defaultdict(list)
        for at, group in enumerate(self._groups):
            for node in group.members or ():
                self._memberships[node].append(at)
        self._dropped: list[Group] = []
        self._dormant: list[State] = []
        """Groups that were taught states and are not in the settings now. They may be again."""

    def process(self, kind: str, rows: pl.DataFrame) -> Outputs:
        return rejected(dict(self._read(rows) if kind == "readings" else self._label(rows)))

    def tick(self, idle: float) -> Outputs:
        silent = self._detector.channels.tick(idle)
        for node, name in map(self._detector.channels.name, silent):
            known = [
                at for at in self._groups_of(node) if self._groups[at].sensors.forget(node, name)
            ]
            self._changes.mark(np.array(known, np.intp))
        self._detector.forget(silent)
        return {}

    def changes(self, now: float) -> Outputs:
        due = [self._groups[at] for at in self._changes.due(now)] + self._dropped
        self._dropped = []
        if not due:
            return {}
        messages = [group.message(self._detector.quantity) for group in due]
        columns = [
            pl.Series(name, [message.get(name, blank) for message in messages], dtype)
            for name, dtype, blank in _COLUMNS
        ]
        return {Fused.topic: pl.DataFrame(columns)}

    def task(self) -> Callable[[], State] | None:
        due = [
            (group.name, group.progress, group.examples.labelled())
            for group in self._groups
            if group.training_due
        ]

        def train() -> State:
            trained = [
                {"name": name, "progress": progress, "model": states.train(kept, self._settings)}
                for name, progress, kept in due
            ]
            return {"groups": trained}

        return train if due else None

    def finish(self, result: State) -> Outputs:
        for trained in result["groups"]:
            if (at := self._places.get(trained["name"])) is not None:
                self._groups[at].adopt(trained["model"], trained["progress"])
                if self._groups[at].sensors.attributes:
                    self._changes.mark(np.array([at]))
        return {}

    def snapshot(self) -> State:
        return {
            "detector": self._detector.snapshot(),
            "groups": [group.snapshot() for group in self._groups] + self._dormant,
        }

    def restore(self, state: State) -> None:
        self._detector.restore(state["detector"])
        self._groups, self._dormant = self._new_groups(), []
        for saved in state["groups"]:
            if (at := self._places.get(saved["name"])) is None:
                self._dropped.append(Group(saved["name"], None, self._settings))
                if saved["examples"]["spans"]:
                    self._dormant.append(saved | {"sensors": {"sensors": []}})
                continue
            self._groups[at].restore(saved)
            if saved["sensors"]["sensors"]:
                self._changes.mark(np.array([at]))

    def _new_groups(self) -> list[Group]:
        named = self._settings.groups
        groups = [Group(name, frozenset(nodes), self._settings) for name, nodes in named.items()]
        return groups or [Group(WHOLE_SITE, None, self._settings)]

    def _groups_of(self, node: str) -> Sequence[int]:
        return self._memberships.get(node, ()) if self._settings.groups else (0,)

    def _read(self, readings: pl.DataFrame) -> Refused:
        # Nodes outside every group are judged too: they are the members' neighbours.
        lines = self._detector.judge(readings)
        yield from refused(lines)
        columns = *(lines[n] for n in ("time", "elapsed", "pace", "value")), lines["kind"] > EVENT
        sensors = map(Sensor, *(column.tolist() for column in columns))
        ids = (readings[name].to_list() for name in ("row", "node", "name"))
        named = zip(*ids, sensors, strict=True)
        touched = set()
        for (row, node), grouped in groupby(
            compress(named, lines["fresh"].tolist()), itemgetter(0, 1)
        ):
            reading = [line[1:] for line in grouped]
            for at in self._groups_of(node):
                taken = sum(starmap(self._groups[at].sensors.take, reading))
                if taken < len(reading):
                    yield row, f"a group fuses at most {ATTRIBUTES} attributes"
                if taken:
                    self._groups[at].count(taken)
                    touched.add(at)
        self._changes.mark(np.fromiter(touched, np.intp))

    def _label(self, labels: pl.DataFrame) -> Refused:
        # The outliers job answers for the marks on nodes.
        self._detector.marks.take(labels)
        self._detector.marks.changed.clear()
        spans = labels.drop_nulls("group")["row", "group", "undo", "label", "time", "until"]
        for row, name, undo, *span in spans.iter_rows():
            if name not in self._places:
                yield row, f"group: {name!r} is not in the settings (fusion.groups)"
                continue
            examples = self._groups[self._places[name]].examples
            if reason := (examples.undo if undo else examples.label)(Span(*span)):
                yield row, reason
