"""The routes of the explorer. There is one session, which every open browser shares."""

import tempfile
import zipfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.web.charts import Chart, Graph, curve
from edge.web.explorer.driver import Driver
from edge.web.explorer.session import Action, Session
from edge.web.server import application, body_of, json_response
from edge.workbench.drawing.plots import Panel, save_plot

_PLOT_SUFFIXES = {"png": ".png", "svg": ".svg", "zip": ".plt"}


def explorer_page(driver: Driver) -> Starlette:
    session = Session(driver)

    async def drawing(_: Request) -> Response:
        return json_response(session.picture)

    async def state(request: Request) -> Response:
        if request.method == "POST":
            session.act(await body_of(request, Action))  # type: ignore[arg-type]
        return json_response(session.state())

    async def curves(_: Request) -> Response:
        slices, trajectory = driver.stepper.trajectory(session.plotted)
        graphs = [
            Graph(node, [curve(state, slices, y) for state, y in states.items()])
            for node, states in trajectory.items()
        ]
        return json_response(Chart(float(slices[0]), max(1.0, float(slices[-1])), graphs))

    async def plot(request: Request) -> Response:
        kind = request.path_params["kind"]
        if kind not in _PLOT_SUFFIXES or not session.plotted:
            raise InputError(f"Pick a node to plot, and save it as one of {', '.join(_PLOT_SUFFIXES)}.")
        slices, trajectory = driver.stepper.trajectory(session.plotted)
        panels = [Panel(node, by_state) for node, by_state in trajectory.items()]
        content = await run_in_threadpool(_plot_file, kind, slices, panels, session.picture.name)
        disposition = {"Content-Disposition": f'attachment; filename="beliefs.{kind}"'}
        return Response(content, headers=disposition, media_type="application/octet-stream")

    @asynccontextmanager
    async def reading(_: Starlette) -> AsyncIterator[None]:
        if driver.drb:
            driver.resume(driver.period_s)
        yield
        driver.stop()

    routes = [
        Route("/api/picture", drawing),
        Route("/api/state", state, methods=["GET", "POST"]),
        Route("/api/curves", curves),
        Route("/api/plot.{kind}", plot),
    ]
    return application("explorer", routes, reading)


def _plot_file(kind: str, slices: FloatArray, panels: Sequence[Panel], title: str) -> bytes:
    """A Gnuplot script comes in an archive, with its table."""
    with tempfile.TemporaryDirectory() as folder:
        wanted = Path(folder, f"beliefs.{kind}")
        written = save_plot(wanted.with_suffix(_PLOT_SUFFIXES[kind]), slices, panels, title=title)
        if kind == "zip":
            with zipfile.ZipFile(wanted, "w", zipfile.ZIP_DEFLATED) as archive:
                for path in written:
                    archive.write(path, path.name)
        return wanted.read_bytes()
