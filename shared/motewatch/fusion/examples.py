"""Pairing a group's fused values with the labels of its states, whichever comes first."""

from collections import deque
from struct import pack
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from motewatch.fusion.settings import FusionSettings
from motewatch.stream.processor import State

SPANS = 1_000
"""The most labels that a group remembers; the examples that older ones gave stay."""
STATES = 32
"""The most states of a group."""


class Sample(NamedTuple):
    """The fused values after one round of readings, which began after the time `after`."""

    after: float
    time: float
    values: dict[str, float]


class Span(NamedTuple):
    label: str
    time: float
    until: float | None

    def holds(self, after: float, time: float) -> bool:
        """A label with no end is of one moment: it holds for the round that the moment is in."""
        return after < self.time <= time if self.until is None else self.time <= time < self.until


class Examples:
    """A group's labelled samples, and the recent ones, whose labels may yet come."""

    def __init__(self, settings: FusionSettings) -> None:
        self._most = settings.examples
        self._recent: deque[Sample] = deque(maxlen=settings.recent)
        self._spans: dict[Span, None] = {}
        self._states: dict[str, dict[int, Sample]] = {}
        """Each state's samples, by a hash of their time."""
        self._horizon = float("-inf")
        """No label reaches past this time."""
        self.edits = 0
        """How often the examples have changed."""
        self.growing = False
        """Whether the latest sample had a label, so that more are likely to follow."""

    def __len__(self) -> int:
        return sum(map(len, self._states.values()))

    @property
    def states(self) -> list[str]:
        return sorted(self._states)

    def labelled(self) -> list[tuple[str, Sample]]:
        """The examples in order of time."""
        pairs = [(label, one) for label, kept in self._states.items() for one in kept.values()]
        return sorted(pairs, key=lambda pair: (pair[1].time, pair[0]))

    def observe(self, time: float, values: dict[str, float]) -> None:
        after = self._recent[-1].time if self._recent else time - 1
        if time == after:
            # The rest of the nodes have reported the same moment.
            return
        sample = Sample(after, time, values)
        self._recent.append(sample)
        label = self._label_of(sample) if min(after, time) <= self._horizon else None
        self.growing = label is not None
        if label is not None:
            self._keep(label, sample)

    def label(self, span: Span) -> str | None:
        """Take a label, which overrides earlier ones. The reason, if it is refused."""
        if span.until is not None and span.until <= span.time:
            return "until: must be later than time"
        if len({span.label, *self._states, *(known.label for known in self._spans)}) > STATES:
            return f"a group has at most {STATES} states"
        self._remember(span)
        held = [sample for sample in self._recent if span.holds(*sample[:2])]
        for label, kept in list(self._states.items()):
            held += [kept.pop(key) for key in list(kept) if span.holds(*kept[key][:2])]
            if not kept:
                del self._states[label]
        for sample in {sample.time: sample for sample in held}.values():
            self._keep(span.label, sample)
        return None

    def undo(self, span: Span) -> str | None:
        """Take a label back. Its samples return to any earlier label that holds them."""
        if span not in self._spans:
            return "the group has no such label to undo"
        del self._spans[span]
        kept = self._states.pop(span.label, {})
        freed = [kept.pop(key) for key in list(kept) if span.holds(*kept[key][:2])]
        self._states |= {span.label: kept} if kept else {}
        self.edits += len(freed)
        for sample in freed:
            if (label := self._label_of(sample)) is not None:
                self._keep(label, sample)
        return None

    def snapshot(self) -> State:
        return {
            "recent": [list(sample) for sample in self._recent],
            "spans": [list(span) for span in self._spans],
            "examples": [[label, *sample] for label, sample in self.labelled()],
            "edits": self.edits,
            "growing": self.growing,
        }

    def restore(self, state: State) -> None:
        """Fill a new `Examples`. A lower limit in the settings deletes none that were taught."""
        self._most = max(self._most, len(state["examples"]))
        self._recent.extend(Sample(*sample) for sample in state["recent"])
        for span in state["spans"]:
            self._remember(Span(*span))
        for label, *sample in state["examples"]:
            self._keep(label, Sample(*sample))
        self.edits, self.growing = state["edits"], state["growing"]

    def _label_of(self, sample: Sample) -> str | None:
        holding = (span for span in reversed(self._spans) if span.holds(sample.after, sample.time))
        return next((span.label for span in holding), None)

    def _remember(self, span: Span) -> None:
        self._spans.pop(span, None)
        self._spans[span] = None
        self._horizon = max(self._horizon, span.until or span.time)
        if len(self._spans) > SPANS:
            del self._spans[next(iter(self._spans))]

    def _keep(self, label: str, sample: Sample) -> None:
        # Dropping the lowest hash thins a state evenly, whatever the order of arrival.
        key = xxh3_64_intdigest(pack("d", sample.time))
        self._states.setdefault(label, {})[key] = sample
        if len(self) > self._most:
            commonest = self._states[max(self.states, key=lambda state: len(self._states[state]))]
            del commonest[min(commonest)]
        self.edits += key in self._states[label]
