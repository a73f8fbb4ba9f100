"""What a browser can do to the walk, and what it is told of it."""

import uuid
from typing import Annotated, Literal

import msgspec

from edge.core.errors import InputError
from edge.model.findings import node_named
from edge.model.graph import carried
from edge.web.explorer.picture import picture
from edge.web.explorer.runner import Activity, Runner
from edge.workbench.drawing.plots import MAX_PANELS

MAX_ADVANCE = 10_000_000
_PLOTTED_AT_FIRST = 3


class _Action(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="action", tag=str.lower):
    pass


class Find(_Action, frozen=True):
    node: str
    state: str | None


class Retract(_Action, frozen=True):
    pass


class Advance(_Action, frozen=True):
    slices: Annotated[int, msgspec.Meta(ge=1, le=MAX_ADVANCE)]
    keep_findings: bool


class Stop(_Action, frozen=True):
    pass


class Resume(_Action, frozen=True):
    period_s: float


class Reset(_Action, frozen=True):
    to_slice: Literal[0, 1] = 1


class SetTemporalLink(_Action, frozen=True, tag="link"):
    links: list[tuple[str, str]]


class Plot(_Action, frozen=True):
    nodes: list[str]


Action = Find | Retract | Advance | Stop | Resume | Reset | SetTemporalLink | Plot


class State(msgspec.Struct, frozen=True):
    picture_id: str
    slice: int
    beliefs: list[tuple[str, list[float]]]
    findings: list[tuple[str, str]]
    plotted: list[str]
    activity: Activity
    done: int
    wanted: int
    drb: str | None
    period_s: float
    problem: str | None


class Session:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.plotted: list[str] = []
        self._redraw()

    def act(self, action: Action) -> None:
        runner = self._runner
        match action:
            case Find(node, state):
                runner.find(node, state)
            case Retract():
                runner.revise({})
            case Advance(slices, keep_findings):
                runner.advance(slices, keep_findings)
            case Stop():
                runner.stop()
            case Resume(period_s):
                runner.resume(period_s)
            case Reset(to_slice):
                runner.reset(to_slice)
            case SetTemporalLink(links):
                if len(dict(links)) < len(links):
                    raise InputError("A node can be the past of only one other.")
                runner.link(dict(links))
                self._redraw()
            case Plot(nodes):
                if len(nodes) > MAX_PANELS:
                    raise InputError(f"A plot holds up to {MAX_PANELS} nodes.")
                known = (node_named(name, runner.walk.nodes, "the plot").name for name in nodes)
                self.plotted = list(dict.fromkeys(known))

    def state(self) -> State:
        runner, walk = self._runner, self._runner.walk
        return State(
            self._picture_id,
            walk.slice,
            [(name, walk.belief(name)) for name in walk.nodes],
            list(walk.findings.items()),
            self.plotted,
            runner.activity,
            runner.done,
            runner.wanted,
            str(runner.drb) if runner.drb else None,
            runner.period_s,
            runner.problem,
        )

    def _redraw(self) -> None:
        runner, network = self._runner, self._runner.walk.network
        self.picture, self._picture_id = picture(network, runner.drawn, runner.links), uuid.uuid4().hex
        self.plotted = (carried(network.nodes) or list(network.nodes))[:_PLOTTED_AT_FIRST]
