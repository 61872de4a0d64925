"""Reading other people's JSON: the types of its fields, and the numbers in it."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema
from pydantic_core import from_json

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.moments import Time
from motewatch.messages.rules import MILLISECONDS_FROM


def _in_seconds(time: float | None) -> float | None:
    return time / 1000 if time and time >= MILLISECONDS_FROM else time


Id = Annotated[str, Field(min_length=1, max_length=limits.ID_CHARACTERS)]
Name = Annotated[str, AfterValidator(lambda name: name[: limits.ID_CHARACTERS])]
Counter = Annotated[int, Field(ge=0, lt=2**32)]
Moment = Annotated[
    float | None, GetPydanticSchema(lambda _, schema: schema(Time)), AfterValidator(_in_seconds)
]
"""ISO 8601, Unix seconds or milliseconds, as seconds."""


class Format(BaseModel):
    """The fields that we use of a network's message. It may have any others."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


def decode(payload: bytes, limit: int = limits.PAYLOAD_BYTES, hint: str = "") -> Any:
    if len(payload) > limit:
        raise Refusal(f"a payload is at most {limit >> 20} MiB (got {len(payload):,} bytes)")
    try:
        return from_json(payload)
    except ValueError as error:
        raise Refusal(f"not JSON: {hint or error}") from None


def flatten(content: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects' fields under dotted names, as far as such a name can be an id.

    >>> flatten({"soil": {"moisture": 31}, "ok": True})
    {'soil.moisture': 31, 'ok': True}
    """
    flat = {}
    for name, value in content.items():
        if not isinstance(value, dict):
            flat[prefix + name] = value
        elif len(prefix) + len(name) < limits.ID_CHARACTERS:
            flat |= flatten(value, f"{prefix}{name}.")
    return flat


def number(value: object, *, spelled: bool = False) -> float | None:
    """A finite number, and never a boolean. With `spelled`, also one in a string."""
    if type(value) in (int, float) or (spelled and isinstance(value, str)):
        with suppress(ValueError, OverflowError):
            if math.isfinite(result := float(value)):  # type: ignore[arg-type]
                return result
    return None


def numbers(content: object, *, spelled: bool = False) -> dict[str, float]:
    """The attributes in a decoder's output."""
    flat = flatten(content) if isinstance(content, dict) else {}
    found = ((name, number(value, spelled=spelled)) for name, value in flat.items())
    return {name: value for name, value in found if value is not None}
