"""What the lists and the histories both read from a request."""

from typing import Any
from urllib.parse import unquote

from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field

from motewatch.messages.moments import Time
from motewatch_services.gateway.replies import AS_IT_IS, Format
from motewatch_services.gateway.stored.catalog import EVERY_ROW

LONGEST_PAGE = 10_000
USUAL_PAGE = 100


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Format = "json"


class Paged(Asked):
    limit: int | None = Field(
        None, ge=0, le=LONGEST_PAGE, description=f"By default {USUAL_PAGE}, or for CSV every row."
    )
    offset: int = Field(0, ge=0, le=EVERY_ROW)

    def rows(self) -> int:
        """CSV has no `total` to show that it is incomplete, so it is whole unless limited."""
        if self.limit is not None:
            return self.limit
        return EVERY_ROW if self.format == "csv" else USUAL_PAGE


class Span(Asked):
    since: Time = Field(None, description="Unix seconds or ISO 8601.")
    until: Time = Field(None, description="Unix seconds or ISO 8601.")


def path_ids(request: Request, keys: tuple[str, ...]) -> dict[str, str]:
    return {name: unquote(request.path_params[name]) for name in keys}


def describe_ids(keys: tuple[str, ...]) -> dict[str, Any]:
    """For the API's reference, the parameters that `path_ids` reads."""
    each = {"in": "path", "required": True, "schema": {"type": "string"}}
    return {"parameters": [{"name": n, "description": AS_IT_IS, **each} for n in keys]}
