"""What every request passes first. Another site open in the same browser can neither read nor act."""

import hashlib
import hmac
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge.web import STATIC
from edge.web.access import Access, is_loopback

_SIGNED_IN_S = 400 * 86_400
_MAX_FORM_BYTES = 4096
_SIGN_IN_STYLE = "/static/shared/base.css"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._sign_in_page = (STATIC / "shared/sign-in.html").read_text(encoding="utf-8")
        # Browsers share cookies between a machine's ports, so each token has a cookie of its own.
        self._cookie = "edgemon-" + hashlib.sha256((access.token or "").encode()).hexdigest()[:6]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        responder: ASGIApp | None = None
        if scope["type"] == "http":
            request = Request(scope, receive)
            responder = self._refuse_stranger(request) or await self._ask_for_token(request)
        await (responder or self._app)(scope, receive, send_with_headers)

    def _refuse_stranger(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        # A foreign name that resolves to this machine would make its pages count as our own.
        if not self._goes_by(host, request.scope["server"][0]):
            return PlainTextResponse("This page does not go by that name. See --allow-host.\n", 403)
        follows_link = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        own_origins = (f"http://{host}", f"https://{host}")
        if headers.get("origin", own_origins[0]).lower() not in own_origins or (
            foreign and not (follows_link and request.scope["path"] == "/")
        ):
            return PlainTextResponse("Requests from other sites are refused.\n", 403)
        return None

    def _goes_by(self, host: str, own_address: str) -> bool:
        with suppress(ValueError):
            parts = urlsplit(f"//{host}")
            if parts.hostname and parts.netloc == host and parts.username is None:
                return is_loopback(parts.hostname) or parts.hostname in (own_address, *self._access.names)
        return False

    async def _ask_for_token(self, request: Request) -> Response | None:
        token, path = self._access.token, request.scope["path"]
        if token is None or path == _SIGN_IN_STYLE:
            return None

        def is_token(given: str) -> bool:
            return hmac.compare_digest(given.strip().encode(), token.encode())

        if path == "/" and (request.method == "POST" or "token" in request.query_params):
            given = await _typed_token(request) if request.method == "POST" else request.query_params["token"]
            # Right or wrong, it leaves the address bar. The browser keeps the part after the #.
            response = RedirectResponse("/" if is_token(given) else "/?refused", 303)
            if is_token(given):
                secure = request.url.scheme == "https"
                response.set_cookie(self._cookie, token, _SIGNED_IN_S, httponly=True, secure=secure)
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if is_token(bearer) or is_token(request.cookies.get(self._cookie, "")):
            return None
        challenge = {"WWW-Authenticate": "Bearer"}
        if path == "/":
            page = self._sign_in_page
            return HTMLResponse(
                page.replace(" hidden>", ">") if "refused" in request.query_params else page, 401, challenge
            )
        return PlainTextResponse("This page needs its token. Reload it to sign in.\n", 401, challenge)


async def _typed_token(request: Request) -> str:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_FORM_BYTES:
            return ""
    return parse_qs(body.decode("latin-1")).get("token", [""])[0]
