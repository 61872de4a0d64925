"""The routes that need the broker: events, `POST` and health."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, ValidationError

from motewatch.errors import Refusal, explain
from motewatch.messages import limits
from motewatch.messages.outputs import Status
from motewatch.messages.topics import check_site
from motewatch_services.gateway.hub import LIVE_KINDS, Hub
from motewatch_services.gateway.reference import EXAMPLES
from motewatch_services.gateway.replies import Name
from motewatch_services.gateway.stream import Stream
from motewatch_services.settings import Settings
from motewatch_simulator.messages import Control

STREAMED = (*LIVE_KINDS, "scans")
"""Scans are an input, and come only when asked for: a survey point is recorded from them."""
MOST_STREAMS = 100
"""With `stream.MOST_BYTES`, it bounds the memory that slow clients can hold."""
MOST_UNCONFIRMED = 200
"""Posts that may wait for the broker: at most 200 MiB."""
MOST_REASONS = 100
CONFIRM_SECONDS = 10.0
"""Under the 15 s for which the dashboard waits for a reply."""
NOT_WORKERS = {"gateway", "simulator"}
"""Health does not depend on them: a gateway that answers is up, and a simulation may end."""


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    broker: Literal["connected", "disconnected"]
    services: dict[str, Status]
    problems: list[str]
    time: float = Field(description="The gateway's clock, in Unix seconds.")


class Receipt(BaseModel):
    accepted: int = Field(description="Rows that a worker will use, in whole or in part.")
    rejected: int = Field(description="Rows, and single values, that it will leave out.")
    reasons: list[str] = Field(description=f"For the first {MOST_REASONS} rejected rows.")


class Broker(BaseModel):
    prefix: str = Field(description="What every topic starts with.")
    embedded_port: int | None = Field(description="On loopback; null with any other broker.")
    needs_password: bool = Field(description="Whether the private broker asks for one.")
    needs_token: bool = Field(description="Whether this gateway asks for one.")


def router(settings: Settings, hub: Hub) -> APIRouter:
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

    @api.get("/api/broker")
    async def broker() -> Broker:
        """Where to publish over MQTT, and which secrets a publisher needs."""
        port = None if settings.broker else settings.broker_port
        return Broker(
            prefix=settings.prefix,
            embedded_port=port,
            needs_password=bool(port and settings.broker_password),
            needs_token=bool(settings.token),
        )

    @api.get("/api/sites/{site}/events", response_class=StreamingResponse)
    async def events(
        site: Name,
        kinds: Annotated[str | None, Query(description=f"Some of {','.join(STREAMED)}.")] = None,
    ) -> StreamingResponse:
        """Server-sent events, each named for its topic; also `gone` and `resync`."""
        wanted = frozenset(kinds.split(",") if kinds else LIVE_KINDS)
        if not wanted.issubset(STREAMED):
            raise Refusal(f"kinds are among {', '.join(STREAMED)}")
        if len(hub.streams) >= MOST_STREAMS:
            raise HTTPException(429, f"at most {MOST_STREAMS} event streams may be open")
        stream = Stream(check_site(site), wanted)

        async def chunks() -> AsyncIterator[bytes]:
            hub.watch(stream)
            try:
                async for chunk in stream.chunks():
                    yield chunk
            finally:
                hub.unwatch(stream)

        unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(chunks(), media_type="text/event-stream", headers=unbuffered)

    for kind in EXAMPLES:
        _add_input(api, settings, hub, kind)
    return api


def _add_input(api: APIRouter, settings: Settings, hub: Hub, kind: str) -> None:
    @api.post(f"/api/sites/{{site}}/{kind}", name=kind, status_code=202)
    async def publish(site: Name, request: Request) -> Receipt:
        """Publish an object or an array of them, exactly as on the input's topic."""
        topic, payload = settings.topics.of(check_site(site), kind), await _payload(request)
        accepted, reasons = await run_in_threadpool(_judge, kind, payload)
        if reasons and not accepted:
            raise Refusal(reasons[0])
        if not hub.broker.ready or hub.broker.unconfirmed > MOST_UNCONFIRMED:
            raise HTTPException(503, "the broker is unreachable or behind; nothing was sent")
        try:
            await asyncio.wait_for(asyncio.wrap_future(hub.post(topic, payload)), CONFIRM_SECONDS)
        except TimeoutError:
            raise HTTPException(504, "the broker has not confirmed it; it may yet arrive") from None
        return Receipt(accepted=accepted, rejected=len(reasons), reasons=reasons[:MOST_REASONS])


async def _payload(request: Request) -> bytes:
    payload = bytearray()
    async for piece in request.stream():
        payload += piece
        if len(payload) > limits.PAYLOAD_BYTES:
            raise HTTPException(413, "a payload is at most 1 MiB")
    return bytes(payload)


def _judge(kind: str, payload: bytes) -> tuple[int, list[str]]:
    """How many rows a worker will take, and why it will refuse the others."""
    from motewatch import parsing  # polars, which a gateway that is only read never needs

    if kind != "control":
        parsed = parsing.parse(kind, [payload], [time.time()])
        return parsed.rows["row"].n_unique(), [reason for _, reason in parsed.rejected]
    rows: list[Any] = parsing.split(payload)
    reasons = []
    for row in rows:
        try:
            Control.model_validate(row)
        except ValidationError as error:
            reasons.append(explain(error))
    return len(rows) - len(reasons), reasons
