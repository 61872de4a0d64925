"""Who may use the gateway: the token, and the checks that keep other websites out."""

import base64
import binascii
import hmac
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motewatch.errors import Refusal
from motewatch_services.gateway.access.sign_in import SignIn
from motewatch_services.settings import Settings

OPEN_PATHS = ("/health",)
"""For a container's or load balancer's probe. It tells nothing about any site."""
BASIC_CHALLENGE = 'Basic realm="motewatch", charset="UTF-8"'


def check_exposure(settings: Settings) -> None:
    loopback = settings.host == "localhost" or (
        _is_address(settings.host) and ip_address(settings.host).is_loopback
    )
    if not (loopback or settings.token or settings.port_mapped):
        raise Refusal(
            f"listening on {settings.host} would open the gateway to others: set MOTEWATCH_TOKEN"
        )


class Guard:
    """Refuses a foreign `Host` (DNS rebinding), a foreign `Origin`, and a wrong token."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._hosts = {
            name.lower() for name in ("localhost", settings.host, *settings.allowed_hosts)
        }
        self._token = settings.token.get_secret_value().encode() if settings.token else b""
        self._sign_in = SignIn(self._token, settings.port)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Frame-Options"] = "DENY"
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        app = await self._objection(Request(scope, receive)) or self._app
        await app(scope, receive, send_guarded)

    async def _objection(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._knows(host):
            return _refusal(400, "unknown Host: add this name to the setting allowed_hosts")
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            return _refusal(403, "requests from another website's page are refused")
        if not self._token or request.scope["path"] in OPEN_PATHS:
            return None
        if (request.method, request.scope["path"]) == ("POST", "/sign-out"):
            return self._sign_in.sign_out()
        given = _credential(request.headers.get("authorization", ""))
        return None if hmac.compare_digest(given, self._token) else await self._ask(request)

    async def _ask(self, request: Request) -> Response | None:
        """For a request without the token: None if its browser is signed in."""
        wants_page = "text/html" in request.headers.get("accept", "")
        referrer = request.headers.get("referer")
        if wants_page and request.method == "POST":
            return await self._sign_in.submit(request)
        if not wants_page and _is_trial(request):
            return _refusal(401, "press Authorize, at the top of this page, and give the token")
        if self._sign_in.is_signed_in(request):
            return None
        if wants_page:
            return self._sign_in.form(request)
        refusal = _refusal(401, "give the token as `Authorization: Bearer`, or as a password")
        # A Basic challenge to a page's own request would open the browser's password box.
        challenge = 'Bearer realm="motewatch"' if referrer else BASIC_CHALLENGE
        refusal.headers["WWW-Authenticate"] = challenge
        return refusal

    def _knows(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or _is_address(name)
        return False


def _is_trial(request: Request) -> bool:
    """Whether `/docs` is trying a route. Its `curl` command shows no cookie, so none may count."""
    from_docs = request.headers.get("referer", "").partition("?")[0].endswith("/docs")
    return from_docs and request.scope["path"].startswith(("/api/", "/metrics"))


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(name))
    return False


def _credential(authorization: str) -> bytes:
    """A bearer token, or the password of Basic authentication."""
    scheme, _, given = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(binascii.Error):
            return base64.b64decode(given).partition(b":")[2]
    return given if scheme.lower() == b"bearer" else b""


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
