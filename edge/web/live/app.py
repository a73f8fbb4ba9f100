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
from edge.web.live.black_box import black_box_view
from edge.web.live.history import PeriodQuery, belief_chart, history_page
from edge.web.live.overview import overview
from edge.web.live.poller import StatusPoller
from edge.web.server import application, body_of, json_response, query_of

_COMMANDS = ("acknowledge", "shelve", "unshelve")


class CommandRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    monitor: str
    command: Command


def live_page(paths: Paths) -> Starlette:
    poller, reader = StatusPoller(paths.socket), Reader(paths.database)
    turn = asyncio.Lock()

    def now(request: Request) -> Response:
        poll = poller.poll()
        if poll.report is None:
            return PlainTextResponse(poll.problem, 503)
        return json_response(overview(poll.report, poller, request.query_params.get("monitor")))

    async def command(request: Request) -> Response:
        asked = await body_of(request, CommandRequest)
        if asked.command.command not in _COMMANDS:
            raise InputError(f"the page gives only these commands: {', '.join(_COMMANDS)}.")
        try:
            events = await run_in_threadpool(
                send_command, paths.socket, asked.monitor, asked.command, "the web page"
            )
        except DaemonUnreachable as error:
            return PlainTextResponse(str(error), 503)
        await run_in_threadpool(poller.forget)
        return json_response(events)

    async def from_database(read: Callable[[], object]) -> Response:
        """One at a time, so that long periods never take the threads that the live view needs."""
        async with turn:
            return json_response(await run_in_threadpool(read))

    async def history(request: Request) -> Response:
        return await from_database(lambda: history_page(reader, query_of(request, PeriodQuery)))

    async def curves(request: Request) -> Response:
        period, report = query_of(request, PeriodQuery), poller.last_report
        monitor = report.monitors.get(period.monitor or "") if report else None
        return await from_database(lambda: belief_chart(reader, period, monitor))

    async def black_box(request: Request) -> Response:
        occurrence = request.query_params.get("occurrence", "")
        return await from_database(lambda: black_box_view(reader, occurrence, paths.signal_packages))

    @asynccontextmanager
    async def polling(_: Starlette) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=poller.keep_polling, args=(stop,), daemon=True).start()
        yield
        stop.set()

    routes = [
        Route("/api/now", now),
        Route("/api/command", command, methods=["POST"]),
        Route("/api/history", history),
        Route("/api/curves", curves),
        Route("/api/black-box", black_box),
    ]
    return application("live", routes, polling)
