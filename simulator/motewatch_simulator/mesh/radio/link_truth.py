"""Each link's true PRR and the cause of its losses, over fixed intervals."""

import numpy as np

from motewatch_simulator.frames import Columns, Indexed, Tables, texts
from motewatch_simulator.mesh.network import Network
from motewatch_simulator.randomness import Flags, Floats, Ints
from motewatch_simulator.scenario import Radio

GOOD_PRR = 0.9
"""A link that gets this share through is given no cause."""
LEAST_PRR = 1e-4
"""A pair whose PRR has never been above this is left out of the truth."""

_CAUSES = texts(["sender_down", "receiver_down", "weak_signal", "interference", None])


class LinkTruth:
    def __init__(self, radio: Radio, network: Network, senders: Ints, receivers: Ints) -> None:
        self._frames, self._seconds = radio.truth_frames, radio.truth_frames * radio.period
        self._network, self._senders, self._receivers = network, senders, receivers
        self._closed = 0
        self._known = np.zeros((len(senders), len(receivers)), bool)
        self._sums = np.zeros((5, 0, *self._known.shape))
        """Five sums, each by open interval, sender and receiver:

        1. the frames that were sent;
        2. those of them that were sent while the receiver was running;
        3. and 4. how many of the latter should arrive, without interference and with it;
        5. how many of all sent frames should arrive without interference.
        """

    def add(
        self,
        rounds: Ints,
        senders: Ints,
        sent: Flags,
        listening: Flags,
        clear: Floats,
        expected: Floats,
    ) -> None:
        """Take frames that were due, with their chances without and with interference."""
        intervals = np.maximum(rounds // self._frames - self._closed, 0)
        self._open(intervals[-1] + 1)
        cells = (intervals * len(self._senders) + senders) * len(self._receivers)
        cells = np.add.outer(cells, np.arange(len(self._receivers))).ravel()
        departed = np.broadcast_to(sent[:, None], clear.shape)
        offered = departed & listening
        for sums, values in zip(
            self._sums,
            (departed, offered, clear * offered, expected * offered, clear * departed),
            strict=True,
        ):
            sums += np.bincount(cells, values.ravel(), sums.size).reshape(sums.shape)

    def until(self, end: float) -> Tables:
        """The intervals that are over."""
        over = int(end / self._seconds) - self._closed
        if over <= 0:
            return {}
        self._open(over)
        sums, self._sums = self._sums[:, :over], self._sums[:, over:].copy()
        *_, chances = sums
        known = self._known | np.logical_or.accumulate(chances > LEAST_PRR * self._frames)
        interval, sender, receiver = np.nonzero(known)
        times = (self._closed + interval + 1).astype(np.float64) * self._seconds
        self._closed, self._known = self._closed + over, known[-1]

        sent, offered, clear, received, possible = sums[:, known]
        # The frames lost to each of `_CAUSES`.
        losses = np.round(
            [self._frames - sent, sent - offered, offered - clear, clear - received], 6
        )
        good = np.round(received, 6) >= GOOD_PRR * self._frames
        of_sent = np.where(sent > 0, sent, np.nan)
        links: Columns = {
            "src": self._network.named(self._senders[sender]),
            "dst": self._network.named(self._receivers[receiver]),
            "time": self._network.stamp(times),
            "frames": sent.astype(np.int64),
            "prr": np.round(received / of_sent, 4),
            "prr_clear": np.round(possible / of_sent, 4),
            "cause": Indexed(_CAUSES, np.where(good, len(losses), losses.argmax(axis=0))),
        }
        return {"truth/links": links}

    def _open(self, intervals: int) -> None:
        if (more := intervals - self._sums.shape[1]) > 0:
            self._sums = np.pad(self._sums, [(0, 0), (0, more), (0, 0), (0, 0)])
