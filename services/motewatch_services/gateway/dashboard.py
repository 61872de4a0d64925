"""The dashboard's files: our own, and the plotly.js of the installed `plotly` package."""

import mimetypes
from importlib.resources import files
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from motewatch_services.settings import Settings

POLICY = (
    "default-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # plotly.js writes its own style elements
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)


def router(settings: Settings) -> APIRouter:
    # Some systems call it text/plain, which a browser refuses to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    api = APIRouter(include_in_schema=False)
    ours = StaticFiles(directory=str(files(__package__) / "static"))
    plotly = StaticFiles(directory=str(files("plotly") / "package_data"))
    policy = "; ".join((*POLICY, " ".join(("img-src 'self'", *_tile_servers(settings)))))

    async def serve(folder: StaticFiles, path: str, request: Request) -> Response:
        response = await folder.get_response(path, request.scope)
        # Checked at each use, so that an upgrade never mixes old modules with new.
        response.headers.update({"Cache-Control": "no-cache", "Content-Security-Policy": policy})
        return response

    @api.get("/")
    async def page(request: Request) -> Response:
        return await serve(ours, "index.html", request)

    @api.get("/static/plotly.min.js")
    async def charts(request: Request) -> Response:
        return await serve(plotly, "plotly.min.js", request)

    @api.get("/static/{path:path}")
    async def asset(path: str, request: Request) -> Response:
        return await serve(ours, path, request)

    return api


def _tile_servers(settings: Settings) -> list[str]:
    """The origins of the sites' street maps: the only other hosts that the page may reach."""
    sites = settings, *map(settings.site, settings.sites)
    urls = [urlsplit(own.positions.tile_url) for own in sites if own.positions.tile_url]
    return sorted({f"{url.scheme}://{url.netloc}" for url in urls})
