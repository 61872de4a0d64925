import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from motewatch_services.cli.on_files.compare import app


@dataclass
class Outcome:
    shown: str
    remarks: str
    page: Path
    samples: pl.DataFrame

    def table(self, title):
        """The cells that the terminal shows under a title, by row and then by column."""
        block = self.shown.split(f"\n{title}")[1].split("\n\n")[0]
        header, _, *rows = (re.split(r"\s{2,}", line.strip()) for line in block.splitlines()[1:])
        return {name: dict(zip(header[1:], cells, strict=True)) for name, *cells in rows}

    def means(self, *conditions, **equal):
        samples = self.samples.filter(*conditions or [True], **equal)
        return dict(samples.group_by("method").agg(pl.mean("error")).rows())


@pytest.fixture
def examples(pytestconfig, monkeypatch):
    monkeypatch.syspath_prepend(folder := pytestconfig.rootpath / "examples")
    return folder


@pytest.fixture
def compare(tmp_path, monkeypatch, examples):
    """Frames are given by the name of their flag, or as `file`, and become CSV files."""
    monkeypatch.chdir(tmp_path)

    def compare(job, *flags, **frames):
        for name, frame in frames.items():
            frame.write_csv(f"{name}.csv")
        files = [f"--{name}={name}.csv".removeprefix("--file=") for name in frames]
        result = CliRunner().invoke(app, [job, *files, *flags], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        samples = pl.read_csv(f"compare-{job}-errors.csv", infer_schema_length=None)
        return Outcome(result.stdout, result.stderr, tmp_path / f"compare-{job}.html", samples)

    return compare
