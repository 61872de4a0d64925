"""Putting the gateway together, and serving it."""

import threading
from functools import cache, partial
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Receive, Scope, Send

from motewatch.errors import Refusal
from motewatch_services.gateway import dashboard, metrics, reference
from motewatch_services.gateway.access.guard import Guard, check_exposure
from motewatch_services.gateway.live import events, health, inputs
from motewatch_services.gateway.live.hub import Hub
from motewatch_services.gateway.stored import histories, lists, report, sites
from motewatch_services.gateway.stored.catalog import Catalog
from motewatch_services.runtime.ports import listen
from motewatch_services.runtime.service import stop_signal
from motewatch_services.runtime.store.base import StoreFailure
from motewatch_services.settings import Settings


def create(settings: Settings, hub: Hub) -> ASGIApp:
    app: FastAPI = FastAPIOffline(
        title="motewatch",
        version=version("motewatch"),
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    catalog = Catalog(settings)
    for router in (
        health.router(hub),
        events.router(hub),
        inputs.router(settings, hub),
        sites.router(settings, catalog),
        lists.router(catalog),
        histories.router(catalog),
        report.router(catalog.reading),
        metrics.router(metrics.Figures(catalog, hub, settings.metrics_limit)),
        dashboard.router(settings),
    ):
        app.include_router(router)
    describe = partial(reference.describe, app, needs_token=bool(settings.token))
    app.openapi = cache(describe)  # type: ignore[method-assign]

    @app.exception_handler(Refusal)
    def refuse(_: Request, refusal: Refusal) -> JSONResponse:
        return JSONResponse(
            {"detail": str(refusal)}, 503 if isinstance(refusal, StoreFailure) else 422
        )

    async def on_raw_path(scope: Scope, receive: Receive, send: Send) -> None:
        # Decoded first, the id `a/b` would be two levels.
        await app({**scope, "path": scope["raw_path"].decode(errors="replace")}, receive, send)

    return Guard(on_raw_path, settings)


def serve(settings: Settings) -> None:
    """Until SIGINT or SIGTERM."""
    check_exposure(settings)
    hub = Hub(settings)
    stop = stop_signal(hub.broker.wake)
    config = uvicorn.Config(
        create(settings, hub),
        log_level="warning",
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    with listen(settings.host, settings.port, "--port") as listener, hub.broker:
        # Off the main thread, uvicorn leaves the signals to us.
        serving = threading.Thread(target=server.run, args=([listener],), daemon=True)
        serving.start()
        hub.run(stop)
        for stream in hub.streams:
            stream.close()
        server.should_exit = True
        serving.join(5)
