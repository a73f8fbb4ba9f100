"""Serving a page: its static files, its JSON routes and the guard before them."""

import signal
import socket
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Lifespan

from edge.core.documents import convert
from edge.core.errors import InputError
from edge.web import STATIC
from edge.web.access import Access
from edge.web.guard import Guard

T = TypeVar("T")

MAX_REQUEST_BYTES = 256 * 1024


def application(page: str, routes: Sequence[Route], lifespan: Lifespan[Starlette]) -> Starlette:
    """`page` is a folder of static files. An InputError is answered with its text."""
    return Starlette(
        routes=[
            Route("/", lambda _: FileResponse(STATIC / page / "index.html")),
            Mount("/static", StaticFiles(directory=STATIC)),
            *routes,
        ],
        middleware=[Middleware(GZipMiddleware, minimum_size=8192, compresslevel=1)],
        exception_handlers={InputError: lambda _, error: PlainTextResponse(str(error), 400)},
        lifespan=lifespan,
    )


def json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")


def query_of(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query_params), kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"This cannot be shown: {error}.") from None


async def body_of(request: Request, kind: type[T]) -> T:
    # No form can send this type, and a script of another site cannot without asking first.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        raise InputError("the request must be sent as application/json.")
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_REQUEST_BYTES:
            raise InputError(f"the request is larger than the limit of {MAX_REQUEST_BYTES >> 10} KiB.")
    try:
        document = msgspec.json.decode(body)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise InputError("the request is not valid JSON.") from None
    return convert(document, kind, "the request")


def serve(app: Starlette, access: Access, announce: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C. `announce` is given the page's address as soon as it can be opened."""
    host, is_ipv6 = access.host, ":" in access.host
    try:
        listener = socket.create_server(
            (host, access.port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {access.port}: {str(error.strerror).partition(' (')[0]}. "
            "Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit(0))  # uvicorn raises it again once it has shut down.
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if is_ipv6 else host
    announce(f"http://{name}:{listener.getsockname()[1]}/")
    config = uvicorn.Config(
        Guard(app, access),
        ws="none",
        log_level="error",
        access_log=False,  # It would hold the token.
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    uvicorn.Server(config).run([listener])
