"""The routes of a daemon's page. It reads the database and acts through the control socket."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from edge.config.paths import locate
from edge.control.client import DaemonUnreachable, send_command
from edge.core.documents import read_toml
from edge.core.errors import InputError
from edge.core.messages import Command
from edge.storage.alarm_reader import AlarmReader
from edge.web.live.black_box import black_box_view
from edge.web.live.history import PeriodQuery, belief_chart, history_page
from edge.web.live.overview import OverviewQuery, SiteDigest
from edge.web.live.poller import StatusPoller
from edge.web.live.site import monitor_info, site_info
from edge.web.live.summary import last_known
from edge.web.report.document import document, title
from edge.web.report.elements import as_html
from edge.web.server import application, body_of, json_response, query_of
from edge.workbench.history.occurrences import fold
from edge.workbench.history.report import SitePeriod, site_period

_COMMANDS = ("acknowledge", "mark", "shelve", "unshelve")


class CommandRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    monitor: str
    command: Command


def live_page(config: Path) -> Starlette:
    paths, configured_name = locate(config), read_toml(config).get("site")
    poller, reader = StatusPoller(paths.socket), AlarmReader(paths.database)
    # Long periods take turns, so that they never take all the threads. A report holds up no other view.
    history_turn, report_turn = asyncio.Lock(), asyncio.Lock()

    digest: SiteDigest | None = None

    def now(request: Request) -> Response:
        nonlocal digest
        query, poll = query_of(request, OverviewQuery), poller.poll()
        if poll.report is None:
            return PlainTextResponse(poll.problem, 503)
        if digest is None or digest.report is not poll.report:
            digest = SiteDigest(poll.report)
        return json_response(digest.overview(poller, query))

    def while_down(_: Request) -> Response:
        alarms = []
        with suppress(InputError):  # There may be no database yet.
            alarms = last_known(reader.open_alarms())
        return json_response({"site": configured_name, "alarms": alarms})

    def occurrences(request: Request) -> Response:
        return json_response(fold(reader.occurrence_events(request.query_params.get("ids", "").split())))

    async def command(request: Request) -> Response:
        asked = await body_of(request, CommandRequest)
        if asked.command.command not in _COMMANDS:
            raise InputError(f"the page gives only these commands: {', '.join(_COMMANDS)}.")
        signed = msgspec.structs.replace(asked.command, by=asked.command.by or "someone on the page")
        try:
            events = await run_in_threadpool(
                send_command, paths.socket, asked.monitor, signed, "the web page"
            )
        except DaemonUnreachable as error:
            return PlainTextResponse(str(error), 503)
        await run_in_threadpool(poller.forget)
        return json_response(events)

    async def in_turn(turn: asyncio.Lock, read: Callable[[], object]) -> Response:
        async with turn:
            found = await run_in_threadpool(read)
        return found if isinstance(found, Response) else json_response(found)

    async def history(request: Request) -> Response:
        return await in_turn(history_turn, lambda: history_page(reader, query_of(request, PeriodQuery)))

    async def curves(request: Request) -> Response:
        period = query_of(request, PeriodQuery)
        return await in_turn(
            history_turn,
            lambda: belief_chart(reader, period, monitor_info(poller, config, period.monitor or "")),
        )

    async def black_box(request: Request) -> Response:
        occurrence = request.query_params.get("occurrence", "")
        return await in_turn(history_turn, lambda: black_box_view(reader, occurrence, paths.signal_packages))

    def reported(request: Request) -> SitePeriod:
        query = query_of(request, PeriodQuery)
        return site_period(reader, site_info(poller, config), query.since, query.until, query.monitor)

    async def report(request: Request) -> Response:
        return await in_turn(report_turn, lambda: document(reported(request)))

    async def report_file(request: Request) -> Response:
        def page() -> Response:
            period, headers = reported(request), {"Content-Disposition": 'attachment; filename="report.html"'}
            return HTMLResponse(as_html(title(period), document(period)), headers=headers)

        return await in_turn(report_turn, page)

    @asynccontextmanager
    async def polling(_: Starlette) -> AsyncIterator[None]:
        stop = threading.Event()
        threading.Thread(target=poller.keep_polling, args=(stop,), daemon=True).start()
        yield
        stop.set()

    routes = [
        Route("/api/now", now),
        Route("/api/last-known", while_down),
        Route("/api/occurrences", occurrences),
        Route("/api/command", command, methods=["POST"]),
        Route("/api/monitors", lambda _: json_response(reader.monitors())),
        Route("/api/history", history),
        Route("/api/curves", curves),
        Route("/api/black-box", black_box),
        Route("/api/report", report),
        Route("/api/report.html", report_file),
    ]
    return application("live", routes, polling)
