"""`GET /api/sites/{site}/report`, which gives what `motewatch report` does."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from motewatch.messages.moments import Time, seconds
from motewatch.reports.model import DEFAULT_TARGET, Report
from motewatch_services.gateway.replies import Name
from motewatch_services.runtime.store.readers import Reading

MEDIA_TYPES = {"json": "application/json", "html": "text/html", "csv": "text/csv"}


class ReportQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: Time = Field(None, description="Unix seconds or ISO 8601. Default: the first data.")
    until: Time = Field(None, description="Unix seconds or ISO 8601. Default: the latest data.")
    target: float = Field(DEFAULT_TARGET, description="The share that a device should deliver.")
    group: list[str] = Field([], description="Only the devices of these groups.")
    format: Literal["json", "html", "csv"] = "json"


def router(reading: Reading) -> APIRouter:
    api = APIRouter(prefix="/api/sites", tags=["results"])

    @api.get("/{site}/report", response_model=Report)
    def report(site: Name, asked: Annotated[ReportQuery, Query()]) -> Response:
        """Delivery, receivers, incidents and batteries for a span."""
        # These load polars, which a gateway that nobody asks for history does without.
        from motewatch.reports.builder import build
        from motewatch_services.reporting.forms import render
        from motewatch_services.reporting.stored import StoredHistory

        history, groups = StoredHistory(reading, site), [name for name in asked.group if name]
        since, until = seconds(asked.since), seconds(asked.until)
        result = build(history, site, since, until, asked.target, groups)
        return Response(render(result, asked.format), media_type=MEDIA_TYPES[asked.format])

    return api
