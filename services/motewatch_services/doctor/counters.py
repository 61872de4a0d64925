"""Which `counter` setting fits some packets."""

from typing import NamedTuple

import polars as pl

FEWEST_STEPS = 10
"""A step is the difference between two successive `seq`. With fewer, random ids could pass."""
LONGEST_STEP = 32
"""A longer step is no sign of counting: random 8-bit ids step this little one time in eight."""
SAME_FRAME_SECONDS = 1.0
"""The most by which two receivers' reports of one frame are taken to differ."""
SHARED = 0.05
"""Of the reports, the share that must repeat a frame. Separate counters coincide less often."""
MOSTLY, NEARLY_ALL = 0.5, 0.9
"""Shares of the steps that must count up: for `seq` to be a counter at all, and for it to be one
counter across all destinations. Separate counters, interleaved, reach only about half."""


class Advice(NamedTuple):
    counter: str | None
    """None if the packets do not tell."""
    why: str


def advise(packets: pl.DataFrame) -> Advice:
    counted = packets.drop_nulls("seq").sort("time", maintain_order=True)
    if counted.is_empty():
        return Advice(None, "there is no frame counter to set")
    by_link = _steps(counted, "src", "dst")
    if len(by_link) < FEWEST_STEPS:
        return Advice(None, "too few frames to tell; listen for longer with --seconds")
    if _counting(by_link) < MOSTLY:
        return Advice("none", "seq does not count up, so a gap in it is no loss")
    several = counted.filter(pl.col("dst").n_unique().over("src") > 1)
    if several.is_empty():
        return Advice("sender", "each sender has one receiver, and its counter counts up")
    # Two counters that run side by side share their numbers too, but not their moments.
    pace = several.select(pl.col("time").diff().over("src", "dst").median()).item() or 0.0
    together = pl.col("time").diff() <= min(SAME_FRAME_SECONDS, pace / 4)
    shared = several.select(together.over("src", "seq").fill_null(False).mean()).item()
    if shared > SHARED:
        return Advice("sender", "several receivers report the same frame")
    if _counting(_steps(several, "src")) > NEARLY_ALL:
        return Advice("none", "one counter runs across frames that each go to a single receiver")
    return Advice("link", "each destination has a counter of its own")


def _steps(packets: pl.DataFrame, *keys: str) -> pl.Series:
    return packets.select(pl.col("seq").diff().over(keys)).to_series().drop_nulls()


def _counting(steps: pl.Series) -> float:
    """The share of the steps that go up by a little."""
    return int(steps.is_between(1, LONGEST_STEP).sum()) / max(len(steps), 1)
