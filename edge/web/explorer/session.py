"""The actions that a browser can send, and the state that it gets back."""

import uuid
from typing import Annotated, Literal

import msgspec

from edge.core.errors import InputError
from edge.model.findings import node_named
from edge.model.graph import carried
from edge.web.explorer.driver import Activity, Driver
from edge.web.explorer.picture import picture
from edge.workbench.drawing.plots import MAX_PANELS

MAX_ADVANCE = 10_000_000
_PLOTTED_AT_FIRST = 3


class _Action(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="action", tag=str.lower):
    pass


class SetFinding(_Action, frozen=True, tag="find"):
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


Action = SetFinding | Retract | Advance | Stop | Resume | Reset | SetTemporalLink | Plot


class SessionState(msgspec.Struct, frozen=True):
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
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.plotted: list[str] = []
        self._redraw()

    def act(self, action: Action) -> None:
        driver = self._driver
        match action:
            case SetFinding(node, state):
                driver.find(node, state)
            case Retract():
                driver.revise({})
            case Advance(slices, keep_findings):
                driver.advance(slices, keep_findings)
            case Stop():
                driver.stop()
            case Resume(period_s):
                driver.resume(period_s)
            case Reset(to_slice):
                driver.reset(to_slice)
            case SetTemporalLink(links):
                if len(dict(links)) < len(links):
                    raise InputError("A node can be the past of only one other.")
                driver.link(dict(links))
                self._redraw()
            case Plot(nodes):
                if len(nodes) > MAX_PANELS:
                    raise InputError(f"A plot holds up to {MAX_PANELS} nodes.")
                known = (node_named(name, driver.stepper.nodes, "the plot").name for name in nodes)
                self.plotted = list(dict.fromkeys(known))

    def state(self) -> SessionState:
        driver, stepper = self._driver, self._driver.stepper
        return SessionState(
            self._picture_id,
            stepper.slice,
            [(name, stepper.belief(name)) for name in stepper.nodes],
            list(stepper.findings.items()),
            self.plotted,
            driver.activity,
            driver.done,
            driver.wanted,
            str(driver.drb) if driver.drb else None,
            driver.period_s,
            driver.problem,
        )

    def _redraw(self) -> None:
        driver, network = self._driver, self._driver.stepper.network
        self.picture, self._picture_id = picture(network, driver.drawn, driver.links), uuid.uuid4().hex
        # Those with few states are the easiest to read, and are usually the conclusions.
        lasting = sorted(carried(network.nodes), key=lambda name: len(network.nodes[name].states))
        self.plotted = (lasting or list(network.nodes))[:_PLOTTED_AT_FIRST]
