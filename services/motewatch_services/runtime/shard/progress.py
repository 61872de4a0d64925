"""Telling how far a worker has got in each site's input."""

import numpy as np
import polars as pl

from motewatch.messages.outputs import Progress
from motewatch.stream.processor import Outputs

KINDS = "packets", "readings"
SOONEST, EVERY = 1.0, 60.0
"""Seconds. It is told at least this often while input comes, and sooner if the input's age has
changed by as much, as it does when a backlog ends."""


class ProgressReports:
    def __init__(self, job: str) -> None:
        self._job = job
        self._told: dict[str, Progress] = {}

    def forget(self, site: str) -> None:
        self._told.pop(site, None)

    def after(self, site: str, rows: pl.DataFrame, arrival: float) -> Outputs:
        """The message that is due once these rows have been processed, if one is."""
        told = self._told.get(site)
        if told and abs(arrival - told.arrival) < SOONEST:
            return {}
        time = float(np.median(rows["time"].to_numpy()))
        if told:
            change_of_age = (arrival - time) - (told.arrival - told.time)
            if max(abs(arrival - told.arrival), abs(change_of_age)) < EVERY:
                return {}
        self._told[site] = Progress(job=self._job, time=time, arrival=arrival)
        return {Progress.topic: pl.DataFrame([self._told[site].model_dump()])}
