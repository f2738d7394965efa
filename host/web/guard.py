"""Keeps other web sites and strangers from driving the page."""

import secrets
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from occam.shared.link.endpoints import is_loopback

MAX_BODY_BYTES = 16 << 10
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}
_COOKIE_LIFE_S = 365 * 86_400
_WAY_IN = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="dark">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>OC-Cam</title>
<h1>This page needs its token</h1>
<p>Open the address that <code>occam host run</code> printed, or paste the token here. It is in the file
<code>web.token</code> in the host's state folder.</p>
<form><label>Token <input name="token" autocomplete="off" required></label> <button>Open</button></form></html>"""


def _refusal(status: int, reason: str) -> Response:
    return JSONResponse({"detail": reason}, status)


class AccessGuard:
    """Middleware that refuses other sites. With no `token`, it serves only requests that name this machine."""

    def __init__(self, token: str | None, port: int) -> None:
        # Browsers share a host's cookies between its ports.
        self._token, self._cookie = token, f"occam-{port}"

    def _is_token(self, given: str | None) -> bool:
        return bool(given and self._token and secrets.compare_digest(given.encode(), self._token.encode()))

    def _objection(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        name = host.partition(":")[0]
        if not (self._token or name == "localhost" or is_loopback(f"{name}:0")):
            return _refusal(403, "this page is served to its own machine only; open it as 127.0.0.1")
        opening = request.method == "GET" and request.url.path == "/"
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if not opening and (foreign or headers.get("origin") not in (None, f"http://{host}", f"https://{host}")):
            return _refusal(403, "other sites may not use this page")
        if opening and self._token and self._is_token(request.query_params.get("token")):
            # The token then leaves the address bar.
            response = RedirectResponse("/", 303)
            response.set_cookie(self._cookie, self._token, _COOKIE_LIFE_S, httponly=True, samesite="lax")
            return response
        given = request.cookies.get(self._cookie), headers.get("authorization", "").removeprefix("Bearer ")
        if self._token and not any(map(self._is_token, given)):
            if opening:
                return HTMLResponse(_WAY_IN, 401)
            return _refusal(401, "open the address that `occam host run` printed, with its token")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return _refusal(413, f"a request must state its length, of at most {MAX_BODY_BYTES} bytes")
        return None

    async def __call__(self, request: Request, serve: Callable[[Request], Awaitable[Response]]) -> Response:
        """Refuse a request or serve it, and add the security headers."""
        response = self._objection(request) or await serve(request)
        response.headers.update(_HEADERS)
        return response
