"""What is said of input that could not be used: always counted, and told only so often."""

from xxhash import xxh3_64_hexdigest

from motewatch.messages.outputs import Rejected

A_SECOND, AT_ONCE = 10, 100
"""So many are told, on average and in a burst. A broken sender must not flood the broker."""
SHOWN_BYTES, SHOWN_CHARACTERS = 200, 1000
"""Of the payload; of the topic and of the reason."""


class Rejections:
    """It goes by the messages' own times of arrival, so a replay tells the same again.

    >>> rejections = Rejections()
    >>> told = [rejections.add(5.0, "a/b", "not JSON", b"?") for _ in range(300)]
    >>> rejections.count, len(told) - told.count(None)
    (300, 100)
    """

    def __init__(self) -> None:
        self.count = 0
        self._time, self._allowance = 0.0, float(AT_ONCE)

    def add(self, time: float, topic: str, reason: str, payload: bytes) -> Rejected | None:
        """The message to publish, unless there have been too many of late."""
        self.count += 1
        self._allowance = min(self._allowance + abs(time - self._time) * A_SECOND, AT_ONCE)
        self._time = time
        if self._allowance < 1:
            return None
        self._allowance -= 1
        topic, reason = topic[:SHOWN_CHARACTERS], reason[:SHOWN_CHARACTERS]
        start = payload[:SHOWN_BYTES].decode(errors="replace").replace("\0", "\ufffd")
        name = xxh3_64_hexdigest(repr((time, topic, reason, start)).encode())
        return Rejected(id=name, time=time, topic=topic, reason=reason, payload=start)
