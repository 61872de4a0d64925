"""A table or a recording, seen alike: rows of some kinds of input, in their order."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

import polars as pl

from motewatch.errors import Refusal
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats import tables
from motewatch_services.files.reader import Reader
from motewatch_services.files.recordings.translator import Part, Translator
from motewatch_services.files.report import Report
from motewatch_services.settings import Settings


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
            raise Refusal('--source needs JSON Lines of {"topic": …, "payload": …}')
        self.reports.append(reader.report)
        return reader

    def parts(self, reader: Reader, grain: float = inf) -> Iterator[Part]:
        if isinstance(reader.content, tables.Table):
            return ((None, reader.kind, frame) for frame in reader.frames())
        if self.dialect.by:
            raise Refusal("--by is for tables; choose among a recording's sites with --site")
        from motewatch_services.sources import registry

        adapters = self.settings.adapters
        sources = (
            [registry.create(self.source, adapters)]
            if self.source
            else list(registry.every(adapters).values())
        )
        return Translator(sources, self.settings.topics, reader.report).parts(reader.content, grain)

    def of_one_site(self, reader: Reader, *kinds: str) -> Iterator[tuple[str, pl.DataFrame]]:
        """The rows of these kinds. There must be some of the first, the kind it was opened as."""
        found = False
        for site, kind, frame in self.parts(reader):
            if kind not in kinds:
                continue
            self.site = self.site or site
            if site not in (None, self.site):
                reader.report.note(f"read only the site {self.site}; choose another with --site")
                continue
            found = found or kind == kinds[0] or (kinds[0], kind) == ("ranges", "packets")
            yield kind, frame
        if not found:
            raise Refusal(f"{reader.report.name} has no {kinds[0]}")

    def gathered(self, reader: Reader, *kinds: str) -> dict[str, pl.DataFrame]:
        """All the rows of each of these kinds that there are."""
        frames: dict[str, list[pl.DataFrame]] = {}
        for kind, frame in self.of_one_site(reader, *kinds):
            frames.setdefault(kind, []).append(frame)
        return {kind: pl.concat(parts, how="diagonal") for kind, parts in frames.items()}

    def whole(self, path: Path, kind: str) -> pl.DataFrame:
        return self.gathered(self.open(path, kind), kind)[kind]
