"""A moment as it may be written on the wire, read as Unix seconds. UTC unless it says otherwise."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


Time = Annotated[
    float | Annotated[datetime, AfterValidator(_seconds)] | None,
    Field(union_mode="left_to_right", description="Unix seconds or ISO 8601; arrival if absent"),
]
