"""Taking inputs by `POST`, and saying where to publish them over MQTT instead."""

import asyncio
import time
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, ValidationError

from motewatch.errors import Refusal, explain
from motewatch.messages import limits
from motewatch.messages.topics import check_site
from motewatch_services.gateway.live.hub import Hub
from motewatch_services.gateway.reference import EXAMPLES
from motewatch_services.gateway.replies import Name
from motewatch_services.settings import Settings
from motewatch_simulator.messages import Control

MOST_UNCONFIRMED = 200
"""Posts that may wait for the broker: at most 200 MiB."""
MOST_REASONS = 100
CONFIRM_SECONDS = 10.0
"""Under the 15 s for which the dashboard waits for a reply."""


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
