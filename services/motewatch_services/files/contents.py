"""A table or a recording, seen alike: rows of some kinds of input, in their order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files import chronology
from motewatch_services.files.chronology import WHEN, Batch, Part
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.reader import Reader
from motewatch_services.files.recordings.messages import Recording
from motewatch_services.files.recordings.translator import Translator
from motewatch_services.files.report import Report
from motewatch_services.settings import Settings

DAY = 86_400.0


@dataclass
class Files:
    """Opens the files of one command, and keeps their reports."""

    settings: Settings
    dialect: Dialect = field(default_factory=Dialect)
    source: str | None = None
    """The network whose messages a recording holds. If None, the topics tell."""
    site: str | None = None
    """Which of a recording's sites to analyse (if None, the first), or where to replay."""
    reports: list[Report] = field(default_factory=list)
    found: Counter[str] = field(default_factory=Counter)
    """What a job has counted in them, for its summary."""

    def open(self, path: Path, kind: str | None) -> Reader:
        """`--column` and `--by` must fit the first file opened, and apply to others if they do."""
        reader = Reader(path, kind, self.dialect, strict=not self.reports)
        if self.source and not self.reports and not reader.recorded:
            raise Refusal(
                f"--source is for saved messages or events, and {reader.report.name} is a table"
            )
        self.reports.append(reader.report)
        return reader

    def in_time_order(
        self, path: Path, kind: str | None = None, grain: float = DAY
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each kind and checked frame of one site, in the order of time, in bounded memory.

        Each kind's rows are sorted, and a frame spans at most `grain` seconds, so no kind runs
        further ahead of another. The whole file is read before the first frame comes.
        """
        reader = self.open(path, kind)
        if isinstance(reader.content, Recording):
            batches = self._translated(reader.content, reader.report)
        else:
            batches = (
                {(None, reader.kind): frame.with_columns(_when(frame))}
                for frame in reader.frames(sort=False)
            )
        parts = chronology.interleaved(chronology.by_time(batches), grain)
        return self._own_site(parts, reader.report)

    def parts(self, reader: Reader, grain: float = inf) -> Iterator[Part]:
        """The rows of all sites, in the order in which they arrived."""
        if not isinstance(reader.content, Recording):
            return ((None, reader.kind, frame) for frame in reader.frames())
        batches = self._translated(reader.content, reader.report)
        sort = bool(reader.content.network) if self.dialect.sort is None else self.dialect.sort
        if sort and not reader.live:
            batches = chronology.by_time(batches)
        return chronology.interleaved(batches, grain)

    def of_one_site(self, reader: Reader, *kinds: str) -> Iterator[tuple[str, pl.DataFrame]]:
        """The rows of these kinds. There must be some of the first, the kind it was opened as."""
        found = False
        wanted = (part for part in self.parts(reader) if part[1] in kinds)
        for kind, frame in self._own_site(wanted, reader.report):
            # The signal of packets can stand in for ranges.
            found = found or kind == kinds[0] or (kinds[0], kind) == ("ranges", "packets")
            yield kind, frame
        if not found:
            raise reader.report.refusal(f"has no {kinds[0]}")

    def gathered(self, reader: Reader, *kinds: str) -> dict[str, pl.DataFrame]:
        """All the rows of each of these kinds that there are."""
        frames: dict[str, list[pl.DataFrame]] = {}
        for kind, frame in self.of_one_site(reader, *kinds):
            frames.setdefault(kind, []).append(frame)
        return {kind: pl.concat(parts, how="diagonal") for kind, parts in frames.items()}

    def whole(self, path: Path, kind: str) -> pl.DataFrame:
        return self.gathered(self.open(path, kind), kind)[kind]

    def _translated(self, recording: Recording, report: Report) -> Iterator[Batch]:
        from motewatch_services.sources import registry

        if self.dialect.by:
            raise Refusal("--by is for tables; choose among a recording's sites with --site")
        adapters = self.settings.adapters
        if self.source and recording.network not in (None, self.source):
            raise Refusal(f"{report.name} holds {recording.form}: leave out --source {self.source}")
        server = registry.create(recording.network, adapters) if recording.network else None
        sources = (
            [registry.create(self.source, adapters)]
            if self.source
            else list(registry.every(adapters).values())
        )
        report.read_as = recording.form
        return Translator(sources, server, self.settings.topics, report).batches(recording)

    def _own_site(
        self, parts: Iterable[Part], report: Report
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        for site, kind, frame in parts:
            self.site = self.site or site
            if site in (None, self.site):
                yield kind, frame
            else:
                report.note(f"read only the site {self.site}; choose another with --site")


def _when(frame: pl.DataFrame) -> pl.Expr:
    return (pl.col("time").fill_null(0) if "time" in frame else pl.lit(0.0)).alias(WHEN)
