"""A `State` as bytes: one JSON part that names the arrays, then each array's raw memory."""

import json
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from motewatch.stream.processor import State

Part = NDArray[np.uint8]
_ARRAY = "\0array"  # no id holds a NUL, so no key of a state can be taken for this


def split(state: State) -> list[Part]:
    """The parts are views of the state's arrays, not copies."""
    parts: list[Part] = []

    def refer(value: object) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"a state holds arrays and JSON, not {type(value).__name__}")
        parts.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        return {_ARRAY: [len(parts), dtype_to_descr(value.dtype), value.shape]}

    head = json.dumps(state, default=refer, separators=(",", ":")).encode()
    return [np.frombuffer(head, np.uint8), *parts]


def join(parts: Sequence[bytearray]) -> State:
    def resolve(table: dict[str, Any]) -> Any:
        if _ARRAY not in table:
            return table
        part, description, shape = table[_ARRAY]
        return np.ndarray(shape, descr_to_dtype(description), parts[part])

    state: State = json.loads(parts[0], object_hook=resolve)
    return state


def encode(state: State) -> bytes:
    return b"".join(pieces(state))


def pieces(state: State) -> list[bytes | memoryview]:
    """What `encode` joins."""
    parts = split(state)
    sizes = struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts))
    return [sizes, *(part.data for part in parts)]


def decode(blob: bytes) -> State:
    (count,) = struct.unpack_from("<Q", blob)
    parts, start = [], 8 * (count + 1)
    for size in struct.unpack_from(f"<{count}Q", blob, 8):
        parts.append(bytearray(memoryview(blob)[start : start + size]))
        start += size
    return join(parts)
