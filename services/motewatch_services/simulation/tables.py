"""A scenario as the files that `motewatch analyze`, `replay` and `report` read."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import polars as pl

from motewatch.errors import Refusal
from motewatch.messages.inputs import INPUTS
from motewatch_services.files.writing import as_text
from motewatch_simulator.simulator import Simulator


def write(
    simulator: Simulator, seconds: float, output: Path, progress: Callable[[float], None]
) -> dict[Path, int]:
    """Write a recording if `output` ends in `.jsonl`, and otherwise a folder of CSV files.

    Returns the number of rows in each file.
    """
    rows: dict[Path, int] = {}
    streams: dict[Path, IO[bytes]] = {}
    try:
        with ExitStack() as opened:
            while (left := seconds - simulator.elapsed) > 0:
                for path, table in _tables(simulator, min(left, simulator.stride), output):
                    if first := path not in streams:
                        path.parent.mkdir(parents=True, exist_ok=True)
                        streams[path] = opened.enter_context(path.open("wb"))
                    if path == output:
                        table.write_csv(streams[path], include_header=False, quote_style="never")
                    else:
                        as_text(table).write_csv(streams[path], include_header=first)
                    rows[path] = rows.get(path, 0) + table.height
                progress(simulator.elapsed)
    except OSError as error:
        raise Refusal(f"cannot write to {output}: {error.strerror or error}") from error
    return rows


def _tables(
    simulator: Simulator, seconds: float, output: Path
) -> Iterator[tuple[Path, pl.DataFrame]]:
    """The next `seconds`, as what to add to each file."""
    frames = simulator.advance(seconds)
    if output.suffix.lower() == ".jsonl":
        # A payload is a JSON object or a bare word, which a line of JSON must quote.
        text = pl.col("payload")
        payload = pl.when(text.str.starts_with("{")).then(text).otherwise('"' + text + '"')
        line = pl.format('{{"topic":"{}","time":{},"payload":{}}}', "topic", "time", payload)
        yield output, simulator.messages(frames).select(line)
        return
    for kind, frame in frames.items():
        yield output / f"{kind}.csv", _wide(simulator, kind, frame) if kind in INPUTS else frame


def _wide(simulator: Simulator, kind: str, frame: pl.DataFrame) -> pl.DataFrame:
    """One line per message, in columns that are the same for every piece of a run."""
    # A mesh fills a column always or never, so an empty one can go. The town and the home fill
    # some only now and then.
    if not simulator.scenario.deployment:
        frame = frame.drop(column.name for column in frame if column.null_count() == frame.height)
    if INPUTS[kind].long:
        names = simulator.attributes if kind == "readings" else simulator.scenario.scans.names
        frame = frame.pivot("name", on_columns=names, values="value", maintain_order=True)
    return frame.drop("row")
