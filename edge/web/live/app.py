"""The routes of a daemon's page. It reads the database and acts through the control socket."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from edge.config.paths import Paths
from edge.control.client import DaemonUnreachable, send_command
from edge.core.errors import InputError
from edge.core.messages import Command
from edge.storage.reader import Reader
from edge.web.live.black_box import playback
from edge.web.live.history import Period, belief_chart, happenings
from edge.web.live.poller import StatusPoller
from edge.web.live.present import present
from edge.web.server import application, body_of, json_response, query_of

_COMMANDS = ("acknowledge", "shelve", "unshelve")


class Order(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    monitor: str
    command: Command


def live_page(paths: Paths) -> Starlette:
    watcher, reader = StatusPoller(paths.socket), Reader(paths.database)
    turn = asyncio.Lock()

    def now(request: Request) -> Response:
        look = watcher.look()
        if look.report is None:
            return PlainTextResponse(look.problem, 503)
        return json_response(present(look.report, watcher, request.query_params.get("monitor")))

    async def command(request: Request) -> Response:
        order = await body_of(request, Order)
        if order.command.command not in _COMMANDS:
            raise InputError(f"the page gives only these commands: {', '.join(_COMMANDS)}.")
        try:
            events = await run_in_threadpool(
                send_command, paths.socket, order.monitor, order.command, "the web page"
            )
        except DaemonUnreachable as error:
            return PlainTextResponse(str(error), 503)
        await run_in_threadpool(watcher.forget)
        return json_response(events)

    async def from_database(read: Callable[[], object]) -> Response:
        """One at a time, so that long periods never take the threads that the live view needs."""
        async with turn:
            return json_response(await run_in_threadpool(read))

    async def history(request: Request) -> Response:
        return await from_database(lambda: happenings(reader, query_of(request, Period)))

    async def curves(request: Request) -> Response:
        period, report = query_of(request, Period), watcher.last_report
        monitor = report.monitors.get(period.monitor or "") if report else None
        return await from_database(lambda: belief_chart(reader, period, monitor))

    async def black_box(request: Request) -> Response:
        return await from_database(lambda: playback(reader, request.query_params.get("occurrence", "")))

    @asynccontextmanager
    async def watching(_: Starlette) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=watcher.keep_looking, args=(stop,), daemon=True).start()
        yield
        stop.set()

    routes = [
        Route("/api/now", now),
        Route("/api/command", command, methods=["POST"]),
        Route("/api/history", history),
        Route("/api/curves", curves),
        Route("/api/black-box", black_box),
    ]
    return application("live", routes, watching)
