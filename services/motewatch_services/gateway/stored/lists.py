"""A list for each kind of message, and each state by its ids."""

from typing import Annotated, Any, Literal, get_args, get_origin

from fastapi import APIRouter, Request, Response
from fastapi import Query as InQuery
from pydantic import Field, create_model

from motewatch.links.messages import Node
from motewatch.messages.outputs import ARCHIVED, Message
from motewatch.outliers.messages import Sensor
from motewatch_services.gateway import replies
from motewatch_services.gateway.replies import Listing, Name
from motewatch_services.gateway.stored.catalog import KINDS, Catalog
from motewatch_services.gateway.stored.parameters import Paged, Span, describe_ids, path_ids
from motewatch_services.runtime.store.queries import Query


class ListQuery(Paged, Span):
    q: str | None = Field(
        None, max_length=200, description="Words that must all occur in its text."
    )


class NodeWithSensor(Node):
    sensor: Sensor | None


def router(catalog: Catalog) -> APIRouter:
    api = APIRouter(prefix="/api/sites", tags=["results"])
    for kind in KINDS:
        _add_list(api, catalog, kind)
        if kind.nature == "state":
            _add_item(api, catalog, kind, kind.keys)
            if not kind.model_fields[kind.keys[-1]].is_required():  # a null id has no level
                _add_item(api, catalog, kind, kind.keys[:-1])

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
        body = catalog.one(site, kind, *path_ids(request, keys).values())
        return replies.single(body, kind.__name__.lower())

    model, name = NodeWithSensor if kind is Node else kind, f"one of {kind.topic}"
    path = _path(kind.topic, keys)
    api.get(path, response_model=model, name=name, openapi_extra=describe_ids(keys))(item)


def _path(topic: str, keys: tuple[str, ...] = ()) -> str:
    return "/".join(["/{site}", topic, *(f"{{{name}}}" for name in keys)])


def _is_label(annotation: Any) -> bool:
    """Whether a field holds text, a choice or a flag, which a list can be filtered by."""
    if annotation in (str, bool) or get_origin(annotation) is Literal:
        return True
    return get_origin(annotation) not in (list, dict) and any(map(_is_label, get_args(annotation)))
