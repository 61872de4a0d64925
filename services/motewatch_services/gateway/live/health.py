"""`/health`, which says whether the broker and the workers are up."""

import time
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from motewatch.messages.outputs import Status
from motewatch_services.gateway.live.hub import Hub

NOT_WORKERS = {"gateway", "simulator"}
"""Health does not depend on them: a gateway that answers is up, and a simulation may end."""


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    broker: Literal["connected", "disconnected"]
    services: dict[str, Status]
    problems: list[str]
    time: float = Field(description="The gateway's clock, in Unix seconds.")


def router(hub: Hub) -> APIRouter:
    api = APIRouter(tags=["live"])

    @api.get("/health", responses={503: {"model": Health}})
    async def health(
        response: Response,
        always: Annotated[Literal["200"] | None, Query(description="Never answer 503.")] = None,
    ) -> Health:
        """200 while the broker is connected and every worker that it knows of is online."""
        services = hub.statuses()
        problems = [
            f"{name} is offline"
            for name, status in services.items()
            if status.state == "offline" and name not in NOT_WORKERS
        ]
        problems += (f"{name}: {s.trouble}" for name, s in services.items() if s.trouble)
        if not hub.broker.ready:
            problems = ["the broker is unreachable"]
        elif not services.keys() - NOT_WORKERS:
            problems = ["no worker has reported"]
        response.status_code = 503 if problems and not always else 200
        return Health(
            status="degraded" if problems else "ok",
            broker="connected" if hub.broker.ready else "disconnected",
            services=services,
            problems=problems,
            time=time.time(),
        )

    return api
