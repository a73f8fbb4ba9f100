"""Stepping in the background: by a number of slices, or on each reading of a `.drb` file.

It all runs on the server's one loop, in short turns, so nothing needs a lock.
"""

import asyncio
import math
import time
from collections.abc import Coroutine, Mapping
from pathlib import Path
from typing import Literal, TypeAlias

from edge.core.errors import InputError
from edge.inference.filter import ImpossibleEvidence
from edge.model.graph import carried
from edge.model.linking import linked
from edge.model.network import Network
from edge.web.explorer.stepper import Stepper
from firmware_bridge.samples import Samples
from firmware_bridge.settings import FindingsSettings
from firmware_bridge.sources import open_source

Activity: TypeAlias = Literal["idle", "advancing", "reading"]

PERIOD_LIMITS_S = (0.01, 86_400.0)
_TURN_S = 0.04
_BETWEEN_TURNS_S = 0.004


class Driver:
    def __init__(self, drawn: Network, links: Mapping[str, str], drb: Path | None, period_s: float) -> None:
        self.drawn, self.drb, self.period_s = drawn, drb, _checked_period(period_s)
        self.activity: Activity = "idle"
        self.done = self.wanted = 0
        self.problem: str | None = None
        self._task: asyncio.Task[None] | None = None
        self.link(links)

    def link(self, links: Mapping[str, str]) -> None:
        network = linked(self.drawn, links) if links else self.drawn
        if links and not carried(network.nodes):
            raise InputError(
                f"No node depends on {', '.join(links)}, so nothing would last from one slice to the next. "
                "The copy in the slice before is the one that the arc leaves."
            )
        self.stepper, self.problem = Stepper(network), None
        self.links = dict(links)
        self.stop()

    def reset(self, to_slice: Literal[0, 1]) -> None:
        self.stop()
        self.stepper.reset(to_slice)
        self.problem = None

    def find(self, node: str, state: str | None) -> None:
        """None retracts the node's finding."""
        others = {name: found for name, found in self.stepper.findings.items() if name != node}
        refusal = (
            f"The finding of {node} was not retracted." if state is None else f"{node} = {state} was not set."
        )
        try:
            self.revise(others if state is None else others | {node: state})
        except ImpossibleEvidence:
            raise InputError(
                f"{refusal} The model calls it impossible, given what is known so far."
            ) from None
        except InputError as error:
            raise InputError(f"{refusal} {error}") from None

    def revise(self, findings: Mapping[str, str]) -> None:
        if self.activity == "reading":
            raise InputError("The findings come from the file. Pause it to set them by hand.")
        self.stepper.revise(findings)
        self.problem = None

    def advance(self, slices: int, keep_findings: bool) -> None:
        self._begin("advancing", self._advance(slices, keep_findings))
        self.done, self.wanted = 0, slices

    def resume(self, period_s: float) -> None:
        if self.drb is None:
            raise InputError("There is no file of findings. Start the explorer with --drb FILE.")
        self.period_s = _checked_period(period_s)
        self._begin("reading", self._read(self.drb))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self.activity = "idle"

    def _begin(self, activity: Activity, work: Coroutine[None, None, None]) -> None:
        self.stop()
        self.activity, self.problem, self._task = activity, None, asyncio.create_task(work)

    async def _advance(self, slices: int, keep_findings: bool) -> None:
        try:
            while self.done < slices:
                turn_ends_s = time.monotonic() + _TURN_S
                while self.done < slices and time.monotonic() < turn_ends_s:
                    # A finding in slice 0 says only how things began.
                    keeps = keep_findings and self.stepper.slice > 0
                    self.stepper.advance(self.stepper.findings if keeps else {})
                    self.done += 1
                if self.done < slices:
                    await asyncio.sleep(_BETWEEN_TURNS_S)
        except ImpossibleEvidence as error:
            self.problem = f"Stopped at slice {self.stepper.slice}. {error}"
        self.activity = "idle"

    async def _read(self, path: Path) -> None:
        states = {name: node.states for name, node in self.stepper.nodes.items()}
        source = open_source(
            FindingsSettings(
                "findings", format="drb", path=str(path), interval_s=self.period_s, states=states
            )
        )
        # The first read fills the first slice, unless that has been used by hand.
        is_unused = self.stepper.slice == 1 and not self.stepper.findings
        enter = self.stepper.revise if is_unused else self.stepper.advance
        while True:
            for samples in source.poll(time.monotonic()):
                self.problem = source.problem and f"{source.problem} This slice has no findings."
                try:
                    enter(self._findings(samples))
                except ImpossibleEvidence as error:
                    self.problem = f"{error} This slice has no findings."
                    enter({})
                enter = self.stepper.advance
            await asyncio.sleep(max((source.due_s() or 0.0) - time.monotonic(), _BETWEEN_TURNS_S))

    def _findings(self, samples: Samples) -> dict[str, str]:
        indexes = zip(samples.channels, samples.values[0].tolist(), strict=True)
        return {node: self.stepper.nodes[node].states[int(i)] for node, i in indexes if not math.isnan(i)}


def _checked_period(period_s: float) -> float:
    if not PERIOD_LIMITS_S[0] <= period_s <= PERIOD_LIMITS_S[1]:
        raise InputError("The period is from {:g} to {:g} seconds.".format(*PERIOD_LIMITS_S))
    return period_s
