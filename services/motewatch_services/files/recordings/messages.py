"""The ways in which messages get saved, all read as a topic and a payload."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw
from pydantic_core import from_json, to_json

from motewatch.messages.moments import MILLISECONDS_FROM, seconds, timestamp
from motewatch_services.files.columns.exports import USUAL_NAMES
from motewatch_services.files.columns.header import LINE, key
from motewatch_services.files.dialect import Dialect
from motewatch_services.files.formats.text import Lines
from motewatch_services.files.report import Report
from motewatch_services.files.values.numbers import Numbers
from motewatch_services.files.values.times import Times

MESSAGE_TABLE = ("topic", "payload")
"""These columns mark an MQTT logger's table."""
EVENT_TABLE = ("deveui", "fcnt", "rxinfo")
"""These mark the table `event_up`, which ChirpStack's PostgreSQL integration fills."""
_DEVICE_FIELDS = (
    *("devEui", "deviceName", "deviceProfileName", "applicationId", "applicationName", "tags"),
)
_UPLINK_FIELDS = ("devAddr", "fCnt", "object", "rxInfo", "txInfo")
_JSON_FIELDS = ("tags", "fCnt", "object", "rxInfo", "txInfo")

_STAMP = r"(?:(\d{4}-\d\d-\d\d[T ]\d\d:\S+|\d{10}\S*) )?"
LOG_LINE = re.compile(rf'(?m)^{_STAMP}[^\s,;"{{\[]+/[^\t\n,;"{{\[]* [{{\[]\s*["{{]')
"""A line of `mosquitto_sub -v` whose payload is JSON."""
# Topics may hold spaces, so the payload starts at the first bracket, or else is the last word.
_LOGGED = re.compile(rf"{_STAMP}([^{{\[]+?) ([{{\[].*|\S*)")

Row = dict[str, str]
"""A table's cells that hold anything, by `header.key`."""


class Message(msgspec.Struct, gc=False):
    line: int
    topic: str | None
    """None for a network server's event that was saved without one."""
    payload: bytes
    time: float | None = None
    """Of arrival."""
    retained: bool = False


@dataclass(frozen=True)
class Recording:
    chunks: Iterator[list[Message]]
    form: str
    """What to call it when saying how the file was read."""
    network: str | None = None
    """The source whose server's own events it holds, which may be in any order."""


class _Saved(msgspec.Struct, gc=False):
    """The fields that tell one saved form from another. `Raw` ones are skipped, not decoded."""

    # `motewatch record`, and `mosquitto_sub -F %j` or `%J`
    topic: str | None = None
    payload: Raw = Raw()
    payload_base64: bytes = b""
    time: Raw = Raw()
    tst: Raw = Raw()
    timestamp: Any = None
    """What people's own recorders tend to call the time."""
    retained: bool = False
    retain: bool | int = False
    # ChirpStack
    device_info: Raw = msgspec.field(default=Raw(), name="deviceInfo")
    # The Things Stack. Its storage API wraps an event in `result`, and its console in `data`.
    end_device_ids: Raw = Raw()
    result: Raw = Raw()
    name: Any = None
    data: Raw = Raw()
    body: Raw = Raw()
    """Where a webhook's receiver keeps the event, beside the request's headers."""


_decode = msgspec.json.Decoder(_Saved).decode


def from_json_lines(first: Lines, chunks: Iterable[Lines], report: Report) -> Recording | None:
    """The messages in `chunks`, unless the `first` few lines show none and so are a table's."""
    if not (sample := _read(first, Report(report.name))):
        return None
    messages = (_read(chunk, report) for chunk in chunks)
    if sample[0].topic is not None:
        return Recording(messages, "a recording of MQTT messages")
    if _fields(sample[0].payload).device_info:
        return Recording(messages, "saved events of ChirpStack", "chirpstack")
    return Recording(messages, "saved events of The Things Stack", "tts")


def _read(lines: Lines, report: Report) -> list[Message]:
    messages: list[Message] = []
    for line, text in lines:
        try:
            found = _unwrapped(line, text.encode())
        except (ValueError, RecursionError) as error:
            report.skip(line, str(error))
            continue
        if not found:
            report.skip(line, "neither a topic with a payload, nor a network server's event")
        messages += found
    return messages


def _unwrapped(line: int, text: bytes) -> list[Message]:
    saved = _fields(text)
    if saved.topic is not None and (saved.payload or saved.payload_base64):
        payload = bytes(saved.payload)
        if payload.startswith((b'"', b"null")):  # A string stands for its own bytes.
            payload = (from_json(payload) or "").encode()
        payload = saved.payload_base64 or payload
        time = _seconds(from_json(bytes(saved.time or saved.tst or b"null")))
        time = seconds(saved.timestamp) if time is None else time
        return [Message(line, saved.topic, payload, time, bool(saved.retained or saved.retain))]
    if saved.device_info or saved.end_device_ids:
        return [Message(line, None, text)]
    inner = bytes(
        saved.data if str(saved.name).startswith("as.up.") else saved.result or saved.body
    )
    if not inner.startswith((b"{", b"[")):
        return []
    events = msgspec.json.decode(inner, type=list[Raw]) if inner.startswith(b"[") else [inner]
    return [message for event in events for message in _unwrapped(line, bytes(event))]


def _fields(text: bytes) -> _Saved:
    try:
        return _decode(text)
    except msgspec.ValidationError as error:
        raise ValueError(f"not a message (got {error})") from None
    except msgspec.DecodeError:
        pass
    try:  # Python writes NaN, which is not JSON.
        return _decode(to_json(from_json(text), inf_nan_mode="null"))
    except (ValueError, msgspec.DecodeError) as error:
        raise ValueError(f"not JSON (got {str(error).partition(' at line')[0]})") from None


def _seconds(time: object) -> float | None:
    """Unix seconds, Unix milliseconds or ISO 8601."""
    try:
        if isinstance(time, str) and "-" in time:
            # Before the offset, Mosquitto 2.0 writes a Z, and other recorders a space.
            return timestamp(datetime.fromisoformat(re.sub(r"[Z ](?=[-+]\d)", "", time)))
        if time is None:
            return None
        count = time if isinstance(time, float) else float(str(time))
    except ValueError:
        raise ValueError(f"time: not a time (got {time!r:.40})") from None
    return count / 1000 if count >= MILLISECONDS_FROM else count


def from_log(chunks: Iterable[Lines], report: Report) -> Recording:
    """Lines of `topic payload`, perhaps after a time, as `mosquitto_sub` prints them."""

    def read(lines: Lines) -> Iterator[Message]:
        for line, text in lines:
            try:
                if not (found := _LOGGED.fullmatch(text.strip())):
                    raise ValueError("not a topic and a payload")
                time, topic, payload = found.groups()
                empty = payload == "(null)"
                yield Message(line, topic, b"" if empty else payload.encode(), _seconds(time))
            except ValueError as error:
                report.skip(line, str(error))

    return Recording((list(read(lines)) for lines in chunks), "a log of mosquitto_sub")


def from_message_table(
    chunks: Iterable[pl.DataFrame], dialect: Dialect, report: Report
) -> Recording:
    """A table with a `topic`, a `payload` and perhaps a time, as MQTT loggers keep."""

    def message(line: int, time: float | None, row: Row) -> Message:
        return Message(line, row.get("topic", ""), row.get("payload", "").encode(), time)

    return Recording(_from_rows(chunks, message, dialect, report), "a table of MQTT messages")


def from_event_table(chunks: Iterable[pl.DataFrame], dialect: Dialect, report: Report) -> Recording:
    """Each row of ChirpStack's `event_up` as the event from which it was made."""

    def fields(names: Iterable[str], row: Row) -> dict[str, Any]:
        given = ((name, row[name.lower()]) for name in names if name.lower() in row)
        return {name: from_json(cell) if name in _JSON_FIELDS else cell for name, cell in given}

    def message(line: int, time: float | None, row: Row) -> Message:
        event = {"deviceInfo": fields(_DEVICE_FIELDS, row), **fields(_UPLINK_FIELDS, row)}
        return Message(line, None, to_json({**event, "time": time}))

    messages = _from_rows(chunks, message, dialect, report)
    return Recording(messages, "ChirpStack's table event_up", "chirpstack")


def _from_rows(
    chunks: Iterable[pl.DataFrame],
    message: Callable[[int, float | None, Row], Message],
    dialect: Dialect,
    report: Report,
) -> Iterator[list[Message]]:
    times = Times(Numbers(report.name, dialect.decimal), report, dialect.dates)
    for cells in chunks:
        keys = [key(name) for name in cells.drop(LINE).columns]
        clock = next((k for k in map(key, ("time", *USUAL_NAMES["time"])) if k in keys), None)
        stamps = cells.to_series(keys.index(clock)) if clock else pl.Series([None] * len(cells))
        messages = []
        for (*texts, line), stamp, time in zip(
            cells.rows(), stamps, times.read(stamps), strict=True
        ):
            row = {k: text for k, text in zip(keys, texts, strict=True) if text and text != "NULL"}
            try:
                if stamp and time is None:
                    report.skip(line, f"time: not a time (got {stamp:.40})")
                elif row:
                    messages.append(message(line, time, row))
            except ValueError as error:
                report.skip(line, f"a cell is not JSON (got {error})")
        yield messages
