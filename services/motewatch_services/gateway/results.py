"""`GET`: sites, and a list, an item and a history for each kind of message that has them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi import Query as InQuery
from fastapi.responses import FileResponse
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic_core import to_json

from motewatch.errors import Refusal
from motewatch.links.messages import Node
from motewatch.messages.moments import Time
from motewatch.messages.outputs import ARCHIVED, Message
from motewatch.messages.rollups import LinkRollup, NodeRollup, PositionRollup, ReadingRollup, Rollup
from motewatch.outliers.messages import Sensor
from motewatch_services.gateway import replies
from motewatch_services.gateway.catalog import EVERY_ROW, KINDS, Catalog
from motewatch_services.gateway.replies import AS_IT_IS, Format, Listing, Name
from motewatch_services.runtime.store.queries import Query
from motewatch_services.settings import Settings

LONGEST_PAGE = 10_000
USUAL_PAGE = 100
HISTORIES: dict[str, type[Rollup]] = {
    "links/{src}/{dst}": LinkRollup,
    "nodes/{node}": ReadingRollup,
    "nodes/{node}/delivery": NodeRollup,
    "positions/{node}": PositionRollup,
}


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


class HistoryQuery(Span):
    points: int = Field(500, ge=1, le=LONGEST_PAGE, description="The most to return.")


class ListQuery(Paged, Span):
    q: str | None = Field(
        None, max_length=200, description="Words that must all occur in its text."
    )


class NodeWithSensor(Node):
    sensor: Sensor | None


class Site(BaseModel):
    site: str
    counts: dict[str, int] = Field(description="How many there are of each retained message.")


class SiteDetail(Site):
    states: dict[str, dict[str, int]] = Field(description="Those counts, by `state`.")
    window: int = Field(description="The frames that a PRR is counted over and forecast for.")
    floor_plan_box: tuple[float, float, float, float] | None = Field(
        description="Left, bottom, right and top of `floor-plan` in metres; null without one."
    )
    since: float | None = Field(description="When its history begins, in Unix seconds.")
    tile_url: str = Field(description="Where a street map comes from; empty if there is none.")
    tile_credit: str = Field(description="What the street map's provider asks to be shown.")


def router(settings: Settings, catalog: Catalog) -> APIRouter:
    for own in map(settings.site, settings.sites):
        if own.floor_plan and not own.floor_plan.is_file():
            raise Refusal(f"floor_plan: there is no file {own.floor_plan}")
    api = APIRouter(prefix="/api/sites", tags=["results"])

    @api.get("")
    def sites() -> Listing[Site]:
        items = [Site(site=site, counts=counts) for site, counts in catalog.sites().items()]
        return Listing(items=items, total=len(items))

    @api.get("/{site}")
    def site(site: Name) -> SiteDetail:
        if (counts := catalog.sites().get(site)) is None:
            raise HTTPException(404, "no such site")
        stateful = (k for k in KINDS if k.nature == "state" and "state" in k.model_fields)
        states = {kind.topic: catalog.states(site, kind) for kind in stateful}
        own = settings.site(site)
        extents = [catalog.extent(site, kind) for kind in (NodeRollup, ReadingRollup)]
        return SiteDetail(
            site=site,
            counts=counts,
            states=states,
            since=min((extent[0] for extent in extents if extent), default=None),
            window=own.links.window,
            floor_plan_box=own.floor_plan_box,
            tile_url=own.positions.tile_url,
            tile_credit=own.positions.tile_credit,
        )

    @api.get("/{site}/floor-plan", response_class=FileResponse)
    def floor_plan(site: Name) -> FileResponse:
        if not (path := settings.site(site).floor_plan) or not path.is_file():
            raise HTTPException(404, "this site has no floor plan")
        return FileResponse(path)

    for kind in KINDS:
        _add_list(api, catalog, kind)
        if kind.nature == "state":
            _add_item(api, catalog, kind, kind.keys)
            if not kind.model_fields[kind.keys[-1]].is_required():  # a null id has no level
                _add_item(api, catalog, kind, kind.keys[:-1])
    for path, rollup in HISTORIES.items():
        _add_history(api, catalog, rollup, f"/{{site}}/{path}/history")

    @api.get("/{site}/nodes/{node}/reception/history")
    def reception_history(
        site: Name, node: Name, query: Annotated[HistoryQuery, InQuery()]
    ) -> Response:
        """The frames that a receiver heard, and how its loudest senders' signal changed."""
        from motewatch_services.gateway import reception  # loads polars

        return _history(catalog, site, LinkRollup, {"dst": node}, query, reception.points)

    @api.get("/{site}/retired/{topic}", summary="The last word on what has been forgotten")
    def retired(
        site: Name,
        topic: Literal[ARCHIVED],  # type: ignore[valid-type]
        query: Annotated[Paged, InQuery()],
    ) -> Response:
        kind = next(kind for kind in KINDS if kind.topic == topic)
        return replies.listing(
            *catalog.retired(site, kind, query.rows(), query.offset), query.format
        )

    return api


def _add_list(api: APIRouter, catalog: Catalog, kind: type[Message]) -> None:
    fields: dict[str, Any] = {
        field.alias or name: field.annotation for name, field in kind.model_fields.items()
    }
    filters: dict[str, Any] = {
        name: (of | None, None) for name, of in fields.items() if _is_label(of)
    }
    orders: Any = Literal[tuple(way + name for name in fields for way in ("", "-"))]
    sort = orders | None, Field(None, description="A field, after `-` for descending.")
    asked = create_model(f"{kind.__name__}Query", __base__=ListQuery, sort=sort, **filters)

    def page(site: Name, query: Annotated[asked, InQuery()]) -> Response:
        given: Any = query
        equal = given.model_dump(include=set(filters), exclude_none=True)
        span = given.since, given.until
        wanted = Query(equal, given.q, *span, given.sort, given.rows(), given.offset)
        return replies.listing(*catalog.page(site, kind, wanted), given.format)

    model: Any = Listing.__class_getitem__(NodeWithSensor if kind is Node else kind)
    path = _path(kind.topic)
    api.get(path, response_model=model, name=kind.topic, description=kind.__doc__)(page)


def _add_item(api: APIRouter, catalog: Catalog, kind: type[Message], keys: tuple[str, ...]) -> None:
    def item(site: Name, request: Request) -> Response:
        body = catalog.one(site, kind, *_ids(request, keys).values())
        return replies.single(body, kind.__name__.lower())

    model, name = NodeWithSensor if kind is Node else kind, f"one of {kind.topic}"
    path = _path(kind.topic, keys)
    api.get(path, response_model=model, name=name, openapi_extra=_described(keys))(item)


def _add_history(api: APIRouter, catalog: Catalog, kind: type[Rollup], path: str) -> None:
    keys = tuple(name for name in kind.keys if f"{{{name}}}" in path)

    @api.get(path, name=f"history from {kind.topic}", openapi_extra=_described(keys))
    def history(
        site: Name, request: Request, query: Annotated[HistoryQuery, InQuery()]
    ) -> Response:
        """Oldest first, an item for each period. One that is `silent` has no figures."""
        from motewatch_services.gateway.history import points  # loads polars

        return _history(catalog, site, kind, _ids(request, keys), query, partial(points, kind))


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


def _path(topic: str, keys: tuple[str, ...] = ()) -> str:
    return "/".join(["/{site}", topic, *(f"{{{name}}}" for name in keys)])


def _ids(request: Request, keys: tuple[str, ...]) -> dict[str, str]:
    return {name: unquote(request.path_params[name]) for name in keys}


def _described(keys: tuple[str, ...]) -> dict[str, Any]:
    """For the API's reference, the parameters that `_ids` reads."""
    each = {"in": "path", "required": True, "schema": {"type": "string"}}
    return {"parameters": [{"name": n, "description": AS_IT_IS, **each} for n in keys]}


def _is_label(annotation: Any) -> bool:
    """Whether a field holds text, a choice or a flag, which a list can be filtered by."""
    if annotation in (str, bool) or get_origin(annotation) is Literal:
        return True
    return get_origin(annotation) not in (list, dict) and any(map(_is_label, get_args(annotation)))
