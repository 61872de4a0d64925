"""The history of a link, a node, a receiver or a position."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi import Query as InQuery
from pydantic import Field
from pydantic_core import to_json

from motewatch.messages.rollups import LinkRollup, NodeRollup, PositionRollup, ReadingRollup, Rollup
from motewatch_services.gateway import replies
from motewatch_services.gateway.replies import Name
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.gateway.stored.parameters import (
    LONGEST_PAGE,
    Span,
    describe_ids,
    path_ids,
)

HISTORIES: dict[str, type[Rollup]] = {
    "links/{src}/{dst}": LinkRollup,
    "nodes/{node}": ReadingRollup,
    "nodes/{node}/delivery": NodeRollup,
    "positions/{node}": PositionRollup,
}


class HistoryQuery(Span):
    points: int = Field(500, ge=1, le=LONGEST_PAGE, description="The most to return.")


def router(catalog: Catalog) -> APIRouter:
    api = APIRouter(prefix="/api/sites", tags=["results"])
    for path, rollup in HISTORIES.items():
        _add_history(api, catalog, rollup, f"/{{site}}/{path}/history")

    @api.get("/{site}/nodes/{node}/reception/history")
    def reception_history(
        site: Name, node: Name, query: Annotated[HistoryQuery, InQuery()]
    ) -> Response:
        """The frames that a receiver heard, and how its loudest senders' signal changed."""
        from motewatch_services.gateway.charts import reception  # loads polars

        return _history(catalog, site, LinkRollup, {"dst": node}, query, reception.points)

    return api


def _add_history(api: APIRouter, catalog: Catalog, kind: type[Rollup], path: str) -> None:
    keys = tuple(name for name in kind.keys if f"{{{name}}}" in path)

    @api.get(path, name=f"history from {kind.topic}", openapi_extra=describe_ids(keys))
    def history(
        site: Name, request: Request, query: Annotated[HistoryQuery, InQuery()]
    ) -> Response:
        """Oldest first, an item for each period. One that is `silent` has no figures."""
        from motewatch_services.gateway.charts.points import points  # loads polars

        return _history(catalog, site, kind, path_ids(request, keys), query, partial(points, kind))


def _history(
    catalog: Catalog,
    site: str,
    kind: type[Rollup],
    ids: dict[str, str],
    query: HistoryQuery,
    points: Callable[[Any, float, int], list[dict[str, Any]]],
) -> Response:
    """`points` takes the stored rows, the time up to which silence is certain, and a limit."""
    since: Any = -math.inf if query.since is None else query.since
    until: Any = math.inf if query.until is None else query.until
    _, latest = catalog.extent(site, kind) or (-math.inf, -math.inf)
    found = points(catalog.periods(site, kind, since, until, ids), min(until, latest), query.points)
    bodies = [to_json(point, inf_nan_mode="null").decode() for point in found]
    return replies.listing(bodies, len(bodies), query.format)
