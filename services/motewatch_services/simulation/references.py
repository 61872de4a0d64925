"""The anchors and the survey, which are repeated for a worker that starts later."""

from motewatch_simulator.frames import Frames

KINDS = "anchors", "survey"


class References:
    """Stops repeating a kind once anybody else publishes it, since that would undo their change."""

    def __init__(self) -> None:
        self._repeated = set(KINDS)
        self._ours: set[int] = set()
        """The hashes of our own payloads, which the broker also sends back to us."""

    def sent(self, kind: str, payload: bytes) -> None:
        if kind in self._repeated:
            self._ours.add(hash(payload))

    def hear(self, kind: str, payload: bytes) -> None:
        if payload and hash(payload) not in self._ours:
            self._repeated.discard(kind)

    def to_repeat(self, references: Frames) -> Frames:
        return {kind: frame for kind, frame in references.items() if kind in self._repeated}
