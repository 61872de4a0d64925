"""A scenario as the CSV files that `motewatch analyze` and `motewatch replay` read."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch_services.files.writing import as_text
from motewatch_simulator.climate import ATTRIBUTES
from motewatch_simulator.simulator import Simulator


def write(
    simulator: Simulator, seconds: float, folder: Path, progress: Callable[[float], None]
) -> dict[Path, int]:
    """Write a file per kind, a stride at a time; return the number of rows in each."""
    rows: dict[Path, int] = {}
    streams: dict[Path, IO[bytes]] = {}
    try:
        with ExitStack() as opened:
            while (left := seconds - simulator.elapsed) > 0:
                for kind, frame in simulator.advance(min(left, simulator.stride)).items():
                    path = folder / f"{kind}.csv"
                    if first := path not in streams:
                        path.parent.mkdir(parents=True, exist_ok=True)
                        streams[path] = opened.enter_context(path.open("wb"))
                    table = _table(kind, frame, simulator.scenario.scans.names)
                    as_text(table).write_csv(streams[path], include_header=first)
                    rows[path] = rows.get(path, 0) + table.height
                progress(simulator.elapsed)
    except OSError as error:
        raise Refusal(f"cannot write to {folder}: {error.strerror or error}") from error
    return rows


def _table(kind: str, frame: pl.DataFrame, access_points: list[str]) -> pl.DataFrame:
    """One line per message, in columns that are the same for every piece of a run."""
    if kind not in INPUTS:
        return frame
    frame = frame.drop(column.name for column in frame if column.null_count() == frame.height)
    if INPUTS[kind].long:
        names = ATTRIBUTES if kind == "readings" else access_points
        frame = frame.pivot("name", on_columns=names, values="value", maintain_order=True)
    return frame.drop("row")
