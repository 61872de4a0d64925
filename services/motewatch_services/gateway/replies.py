"""Stored messages as HTTP replies. They are JSON already, so they are never parsed for JSON."""

import json
from typing import Annotated, Generic, Literal, TypeVar
from urllib.parse import unquote

from fastapi import HTTPException, Response
from pydantic import AfterValidator, BaseModel, Field

Format = Literal["json", "csv"]
AS_IT_IS = "Type it as it is: this page encodes it for the URL."
Name = Annotated[str, AfterValidator(unquote), Field(description=AS_IT_IS)]
"""An id in a path. Routes match the raw path, so that an id may hold a slash."""
Item = TypeVar("Item")


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    total: int


def listing(bodies: list[str], total: int, form: Format = "json") -> Response:
    if form == "csv":
        return Response(_csv(bodies), media_type="text/csv")
    content = f'{{"items":[{",".join(bodies)}],"total":{total}}}'
    return Response(content, media_type="application/json")


def single(body: str | None, what: str) -> Response:
    if body is None:
        raise HTTPException(404, f"no such {what}")
    return Response(body, media_type="application/json")


def _csv(bodies: list[str]) -> str:
    import polars as pl  # a gateway needs it only for this and for POST

    from motewatch_services.files.writing import as_text

    if not bodies:
        return ""
    rows = [json.loads(body) for body in bodies]
    return as_text(pl.json_normalize(rows, infer_schema_length=None, strict=False)).write_csv()
