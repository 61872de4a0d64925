"""Writes traffic as the JSON Lines that `replay` and `analyze` read."""

import os
import sys
from base64 import b64encode
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from functools import partial
from pathlib import Path

from pydantic_core import from_json, to_json

from motewatch.errors import Refusal
from motewatch_services.bridge.journal import Arrival
from motewatch_services.doctor.listening import Say, known_filters, listen
from motewatch_services.runtime.mqtt import is_topic_filter
from motewatch_services.settings import Settings


def save(
    settings: Settings,
    file: Path,
    topics: Sequence[str],
    seconds: float,
    count: int | None,
    say: Say,
) -> int:
    """Add messages to `file` as they come; return how many."""
    for name in topics:
        if not is_topic_filter(name):
            raise Refusal(f"{name!r} is no topic filter: + is a whole level, and # the last")
    wishes = {address: [topics or known] for address, known in known_filters(settings).items()}
    saved = 0
    # Traffic can hold what only the broker's users may see.
    private = partial(os.open, mode=0o600)
    try:
        with (
            nullcontext(sys.stdout.buffer)
            if file == Path("-")
            else open(file, "ab", opener=private) as out,
            closing(listen(wishes, seconds, say)) as batches,
        ):
            for _, arrivals in batches:
                wanted = arrivals[: count and count - saved]
                out.write(b"".join(map(line, wanted)))
                out.flush()
                if (saved := saved + len(wanted)) == count:
                    break
    except OSError as error:
        raise Refusal(f"cannot write {file}: {error.strerror}") from error
    return saved


def line(arrival: Arrival) -> bytes:
    """A JSON object or array stays readable. Other text becomes a string, and the rest Base64.

    >>> line(Arrival("a/b", b'{"t": 1}', False, 5.0))
    b'{"topic":"a/b","time":5.0,"payload":{"t":1}}\\n'
    >>> line(Arrival("a/b", bytes([10, 255]), False, 5.0))
    b'{"topic":"a/b","time":5.0,"payload_base64":"Cv8="}\\n'
    """
    retained = {"retained": True} if arrival.retained else {}
    fields = {"topic": arrival.topic, "time": arrival.time, **retained}
    return to_json(fields | _payload_field(arrival.payload)) + b"\n"


def _payload_field(payload: bytes) -> dict[str, object]:
    with suppress(ValueError):
        if isinstance(content := from_json(payload, allow_inf_nan=False), dict | list):
            return {"payload": content}
    try:
        return {"payload": payload.decode()}
    except UnicodeDecodeError:
        return {"payload_base64": b64encode(payload).decode()}
