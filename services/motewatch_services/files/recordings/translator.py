"""Recorded MQTT traffic, native or a real network's, as checked frames."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
from pydantic import ValidationError
from pydantic_core import to_json

from motewatch import parsing
from motewatch.errors import Refusal, explain
from motewatch.messages import rules
from motewatch.messages.inputs import INPUTS
from motewatch.messages.topics import Topics
from motewatch_services.files.formats.tables import Objects, Recording
from motewatch_services.files.report import Report
from motewatch_services.sources.fields import Format, Moment, decode
from motewatch_services.sources.source import Row, Rows, Source

Part = tuple[str | None, str, pl.DataFrame]
"""Rows of one site (None if they are a real network's) and one kind."""
Run = list[tuple[int, Row]]


class _Message(Format):
    topic: str
    payload: Any
    time: Moment = None
    retained: bool = False

    @property
    def raw(self) -> bytes:
        """A string stands for its own bytes."""
        return self.payload.encode() if isinstance(self.payload, str) else to_json(self.payload)


class Translator:
    """Turns a recording into frames in its order, whose `row` counts on through the file."""

    def __init__(self, sources: Sequence[Source], topics: Topics, report: Report) -> None:
        self._sources, self._topics, self._report = sources, topics, report
        self._clock = 0.0
        self._rows = 0
        self._first_topic: str | None = None

    def parts(self, recording: Recording, grain: float) -> Iterator[Part]:
        """Kinds are gathered apart, but not over more than `grain` seconds of the recording."""
        for chunk in recording.chunks:
            runs: list[tuple[str | None, str, Run]] = []
            growing: dict[tuple[str | None, str], Run] = {}
            since = self._clock
            for site, line, kind, row in self._messages(chunk):
                if abs(self._clock - since) > grain:
                    growing, since = {}, self._clock
                # A join must stay between the two frames that it came between.
                if kind == "away" or (kind == "devices" and row.keys() - {"node", "time", "name"}):
                    growing.pop((site, "packets"), None)
                    growing.pop((site, kind), None)
                if (site, kind) not in growing:
                    runs.append((site, kind, growing.setdefault((site, kind), [])))
                growing[site, kind].append((line, row))
            for site, kind, run in runs:
                if (frame := self._checked(kind, run)).height:
                    yield site, kind, frame
        if not self._report.rows:
            cause = self._report.first_flaw() or f"its first topic is {self._first_topic!r:.100}"
            raise Refusal(f"{self._report.name} has no usable messages; {cause}")

    def _messages(self, chunk: Objects) -> Iterator[tuple[str | None, int, str, Row]]:
        for line, content in chunk:
            try:
                message = _Message.model_validate(content)
                # With no time of arrival on record, a message came a second after the one before.
                arrival = message.time or self._clock + 1
                site, found = self._translated(message, arrival)
            except ValidationError as error:
                self._report.skip(line, explain(error))
                continue
            except Refusal as refusal:
                self._report.skip(line, str(refusal))
                continue
            for kind, candidates in found.items():
                rows, reasons = parsing.validate(kind, candidates)
                for reason in reasons:
                    self._report.skip(line, reason)
                for row in rows:
                    if "time" in INPUTS[kind].columns:
                        row["time"] = arrival if row.get("time") is None else row["time"]
                        if 0 < row["time"] < rules.MILLISECONDS_FROM:
                            self._clock = row["time"]
                    yield site, line, kind, row

    def _translated(self, message: _Message, arrival: float) -> tuple[str | None, Rows]:
        self._first_topic = self._first_topic or message.topic
        if message.topic.startswith(f"{self._topics.prefix}/"):
            site, kind = self._topics.split(message.topic)
            if site == "status" or kind not in INPUTS:
                return None, {}
            content = (
                decode(message.raw, len(message.raw))
                if isinstance(message.payload, str)
                else message.payload
            )
            return site, {kind: content if isinstance(content, list) else [content]}
        for source in self._sources:
            if source.matches(message.topic):
                return None, source.translate(message.topic, message.raw, message.retained, arrival)
        return None, {}

    def _checked(self, kind: str, run: Run) -> pl.DataFrame:
        lines, rows = zip(*run, strict=True)
        frame, refused = rules.check(kind, parsing.to_columns(kind, rows))
        self._report.skip_all(refused.with_columns(row=pl.Series(lines).gather(refused["row"])))
        self._report.rows += len(rows) - refused.height
        self._rows += len(rows)
        return frame.with_columns(pl.col("row") + (self._rows - len(rows)))
