"""The list of sites, and what the dashboard needs to know about one."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from motewatch.errors import Refusal
from motewatch.messages.rollups import NodeRollup, ReadingRollup
from motewatch_services.gateway.replies import Listing, Name
from motewatch_services.gateway.stored.catalog import KINDS, Catalog
from motewatch_services.settings import Settings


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

    return api
