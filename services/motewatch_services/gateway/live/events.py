"""A site's results as they are published, in server-sent events."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse

from motewatch.errors import Refusal
from motewatch.messages.topics import check_site
from motewatch_services.gateway.live.hub import LIVE_KINDS, Hub
from motewatch_services.gateway.live.stream import Stream
from motewatch_services.gateway.replies import Name

STREAMED = (*LIVE_KINDS, "scans")
"""Scans are an input, and come only when asked for: a survey point is recorded from them."""
MOST_STREAMS = 100
"""With `stream.MOST_BYTES`, it bounds the memory that slow clients can hold."""


def router(hub: Hub) -> APIRouter:
    api = APIRouter(tags=["live"])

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

    return api
