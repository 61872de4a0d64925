"""Who may use the gateway: the token, and the checks that keep other websites out."""

import base64
import binascii
import hmac
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motewatch.errors import Refusal
from motewatch_services.settings import Settings

OPEN_PATHS = ("/health",)
"""For a container's or load balancer's probe. It tells nothing about any site."""


def check_exposure(settings: Settings) -> None:
    loopback = settings.host == "localhost" or (
        _is_address(settings.host) and ip_address(settings.host).is_loopback
    )
    if not (loopback or settings.token or settings.port_mapped):
        raise Refusal(
            f"listening on {settings.host} would open the gateway to others: set MOTEWATCH_TOKEN"
        )


class Guard:
    """A wrong `Host` is DNS rebinding, and a wrong `Origin` is another site's page."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._hosts = {
            name.lower() for name in ("localhost", settings.host, *settings.allowed_hosts)
        }
        self._token = settings.token.get_secret_value().encode() if settings.token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Frame-Options"] = "DENY"
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        app = self._objection(Headers(scope=scope), scope["path"]) or self._app
        await app(scope, receive, send_guarded)

    def _objection(self, headers: Headers, path: str) -> Response | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._knows(host):
            return _refusal(400, "unknown Host: add this name to the setting allowed_hosts")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return _refusal(403, "requests from another website's page are refused")
        if self._token and path not in OPEN_PATHS:
            given = _credential(headers.get("authorization", ""))
            if not hmac.compare_digest(given, self._token):
                refusal = _refusal(
                    401, "give the token as `Authorization: Bearer`, or as a password"
                )
                refusal.headers["WWW-Authenticate"] = 'Basic realm="motewatch", charset="UTF-8"'
                return refusal
        return None

    def _knows(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or _is_address(name)
        return False


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(name))
    return False


def _credential(authorization: str) -> bytes:
    """A bearer token, or the password that a browser asked its user for."""
    scheme, _, given = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(binascii.Error):
            return base64.b64decode(given).partition(b":")[2]
    return given if scheme.lower() == b"bearer" else b""


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
