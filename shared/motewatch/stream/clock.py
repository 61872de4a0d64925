"""A site's clock, made from its nodes' event times and proof against a node's wrong one."""

import numpy as np
from numpy.typing import NDArray

from motewatch.stream.compiling import jit
from motewatch.stream.processor import State

PULSE = np.dtype([("time", "f8"), ("seen", "f8"), ("pace", "f8"), ("beats", "i8")])
"""A node's latest own `time`, the site's `elapsed` at that moment, its usual seconds between
messages, and how many it has sent."""

_SITE = np.dtype([("time", "f8"), ("elapsed", "f8"), ("last", "f8"), ("other", "f8"), ("by", "i8")])

LONGEST_STEP = 4.0
"""In a node's own paces. A longer step may be a wrong clock, so only this much counts."""


class Clock:
    """Two readings of one site's time.

    `time` is the date, for stamping messages. It jumps only when two nodes in a row agree.
    `elapsed` is for timeouts. It never jumps and never goes back: it follows the steps between
    each node's own messages, so no wrong date, however many share it, can time anything out.

    Nodes are rows of the caller's table; `pulses[row]` is that node's `PULSE`.
    """

    def __init__(self) -> None:
        self._site = np.array([(np.nan, 0.0, np.nan, np.nan, -1)], _SITE)
        self.pulses = np.zeros(0, PULSE)

    @property
    def time(self) -> float:
        """NaN until the first message."""
        return float(self._site["time"][0])

    @property
    def elapsed(self) -> float:
        return float(self._site["elapsed"][0])

    def observe(self, nodes: NDArray[np.int64], times: NDArray[np.float64]) -> NDArray[np.float64]:
        """Take messages in their order of arrival; return `elapsed` at each."""
        if len(nodes) and (last := int(nodes.max())) >= len(self.pulses):
            more = np.zeros(2 * last + 1 - len(self.pulses), PULSE)
            self.pulses = np.concatenate([self.pulses, more])
        # One array type, whether polars lent it or numpy made it, is one compilation.
        times = np.require(times, np.float64, ["C", "W"])
        elapsed = np.empty(len(nodes))
        _observe(self._site, self.pulses, nodes, times, elapsed)
        return elapsed

    def tick(self, idle: float) -> None:
        self._site["time"] += idle
        self._site["elapsed"] += idle

    def quiet(self, nodes: NDArray[np.integer]) -> NDArray[np.float64]:
        """Seconds since each of these nodes was last heard."""
        seen: NDArray[np.float64] = self.pulses["seen"][nodes]
        return self.elapsed - seen

    def forget(self, nodes: NDArray[np.integer]) -> None:
        self.pulses[nodes[nodes < len(self.pulses)]] = 0

    def snapshot(self) -> State:
        return {"site": self._site, "pulses": self.pulses}

    def restore(self, state: State) -> None:
        self._site, self.pulses = state["site"].astype(_SITE), state["pulses"].astype(PULSE)


@jit()
def _observe(
    sites: NDArray[np.void],
    pulses: NDArray[np.void],
    nodes: NDArray[np.int64],
    times: NDArray[np.float64],
    elapsed: NDArray[np.float64],
) -> None:
    site = sites[0]
    for at in range(len(nodes)):
        pulse, time = pulses[nodes[at]], times[at]
        step = time - pulse["time"]
        if pulse["beats"] == 0 or step > 0:
            if pulse["beats"] == 1:
                pulse["pace"] = step
            elif pulse["beats"] > 1:
                step = min(step, LONGEST_STEP * pulse["pace"])
                pulse["pace"] += (step - pulse["pace"]) / min(pulse["beats"], 16)
                gained = max(0.0, min(pulse["seen"] + step - site["elapsed"], time - site["time"]))
                site["elapsed"] += gained
                site["time"] += gained
            pulse["beats"] += 1
            if nodes[at] != site["by"]:
                site["other"], site["by"] = site["last"], nodes[at]
            site["last"] = time
            other = time if np.isnan(site["other"]) else site["other"]
            date = time if np.isnan(site["time"]) else site["time"]
            site["time"] = min(max(date, min(time, other)), max(time, other))
        # Also after a step back, so that a node whose clock was put right is followed again.
        pulse["time"], pulse["seen"] = time, site["elapsed"]
        elapsed[at] = site["elapsed"]
