"""The types of fields in other people's JSON."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, GetPydanticSchema

from motewatch.errors import Refusal
from motewatch.messages import limits
from motewatch.messages.moments import Time, seconds
from motewatch.parsing import load

Id = Annotated[str, Field(min_length=1, max_length=limits.ID_CHARACTERS)]
Counter = Annotated[int, Field(ge=0, lt=2**32)]
Moment = Annotated[
    float | None, GetPydanticSchema(lambda _, schema: schema(Time)), AfterValidator(seconds)
]
"""ISO 8601, Unix seconds or milliseconds, as seconds."""


class Format(BaseModel):
    """The fields that we use of a network's message. It may have any others."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)


def is_online(payload: bytes) -> bool:
    """Reads `online` or `offline`, as a bare word or in JSON."""
    word = payload.strip()
    match word if word.startswith(b"o") else load(payload):
        case b"online" | "online" | {"state": "online"}:
            return True
        case b"offline" | "offline" | {"state": "offline"}:
            return False
    raise Refusal("availability is online or offline")
