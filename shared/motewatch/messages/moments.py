"""Times as they may be written on the wire, read as Unix seconds. UTC unless they say otherwise."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

MILLISECONDS_FROM = 1e11
"""A larger time is in milliseconds: as seconds it is the year 5138, and as milliseconds 1973."""
EARLIEST_REAL_TIME = 1.4e9
"""May 2014, before any of the networks that we read. A clock that says less was never set."""


def timestamp(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


Time = Annotated[
    float | Annotated[datetime, AfterValidator(timestamp)] | None,
    Field(union_mode="left_to_right", description="Unix seconds or ISO 8601; arrival if absent"),
]
_TIME: TypeAdapter[Any] = TypeAdapter(Time)


def seconds(written: object) -> float | None:
    """ISO 8601, Unix seconds or Unix milliseconds as Unix seconds; None for anything else."""
    try:
        time: float | None = _TIME.validate_python(written)
    except ValidationError:
        return None
    return time / 1000 if time and time >= MILLISECONDS_FROM else time
