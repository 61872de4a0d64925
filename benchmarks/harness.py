"""Timing, and the form of a result. A benchmark is a module whose `measure()` yields `Figure`s."""

import resource
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Figure:
    """A ratio to a peer measured in the same run, or a quantity with a goal of its own."""

    name: str
    value: float
    unit: str = "x"
    at_least: float = -inf
    at_most: float = inf
    detail: str = ""

    def __str__(self) -> str:
        goal = ""
        if (self.at_least, self.at_most) != (-inf, inf):
            bound = f"≥ {self.at_least:g}" if self.at_most == inf else f"≤ {self.at_most:g}"
            goal = f"{bound}, {'met' if self.at_least <= self.value <= self.at_most else 'MISSED'}"
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.name} | {value} {self.unit} | {goal} | {self.detail} |"


def child_seconds(*command: object) -> float:
    """The CPU time of a command, which must succeed."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*map(str, command)], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time that `work` took in this process, on all of its threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)
