"""Signing a browser in: a form that asks for the token, and a cookie that stands for it."""

import hmac
import time
from importlib.resources import files
from string import Template
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from motewatch_services import gateway

SESSION_SECONDS = 30 * 86_400
LONGEST_FORM = 8192
"""Bytes. The form is read before its sender is known, so it must be small."""
POLICY = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
WRONG_TOKEN = "That is not this gateway's token. Check it for spaces, and try again."
ENDED = "Your session has ended, or the token has changed."


class SignIn:
    """The cookie holds an expiry time signed with the token, so the gateway stores nothing."""

    def __init__(self, token: bytes, port: int) -> None:
        self._token = token
        # A browser shares a host's cookies among all of its ports.
        self._cookie = f"motewatch-{port}"
        self._page = Template((files(gateway) / "static/sign-in.html").read_text("utf-8"))

    def is_signed_in(self, request: Request) -> bool:
        given = request.cookies.get(self._cookie, "")
        expiry = given.partition(".")[0]
        genuine = hmac.compare_digest(given.encode(), self._signed(expiry).encode())
        return genuine and int(expiry) > time.time()

    def form(self, request: Request) -> Response:
        return self._form(ENDED if self._cookie in request.cookies else "")

    async def submit(self, request: Request) -> Response:
        """The form is posted to the address that was asked for, and the browser returns there."""
        body = b""
        async for piece in request.stream():
            if len(body := body + piece) > LONGEST_FORM:
                return self._form(WRONG_TOKEN)
        given = parse_qs(body.decode(errors="replace")).get("token", [""])[0]
        if not hmac.compare_digest(given.encode(), self._token):
            return self._form(WRONG_TOKEN)
        # A relative address also works below a proxy's path.
        last_level = request.scope["raw_path"].decode(errors="replace").rpartition("/")[2]
        query = request.url.query
        response = RedirectResponse(f"./{last_level}{query and '?'}{query}", 303)
        response.set_cookie(
            self._cookie,
            self._signed(str(int(time.time()) + SESSION_SECONDS)),
            max_age=SESSION_SECONDS,
            httponly=True,
            secure=request.headers.get("origin", "").startswith("https:"),
        )
        return response

    def sign_out(self) -> Response:
        response = JSONResponse({})
        response.delete_cookie(self._cookie)
        return response

    def _signed(self, expiry: str) -> str:
        return f"{expiry}.{hmac.new(self._token, expiry.encode(), 'sha256').hexdigest()}"

    def _form(self, problem: str) -> Response:
        headers = {
            "WWW-Authenticate": 'Bearer realm="motewatch"',
            "Content-Security-Policy": POLICY,
            "Cache-Control": "no-store",
        }
        return HTMLResponse(self._page.substitute(problem=problem), 401, headers)
