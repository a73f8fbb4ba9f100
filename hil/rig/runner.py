"""Running a scenario on a rig, and keeping what is needed to understand the result."""

import itertools
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec
import tomli_w

from hil.rig.plan import Plan
from hil.rig.seen import RigFailure, Seen, Status, TimedEvent, TimedMessage, TimedStatus
from hil.rig.verdict import judge

EVIDENCE = "evidence"


class Rig(Protocol):
    @property
    def name(self) -> str: ...

    def skip_reason(self, plan: Plan) -> str | None:
        """Why the scenario cannot run on this rig, if it cannot."""

    def run(self, plan: Plan, folder: Path) -> Seen: ...


class Outcome(NamedTuple):
    """What reports need of a result, which a worker process can hand back."""

    name: str
    seed: int
    summary: str
    failures: Sequence[str]
    lines: Sequence[str]
    delays_s: Sequence[float | None]
    folder: Path
    wall_s: float


@dataclass(frozen=True)
class Result:
    plan: Plan
    rig: str
    folder: Path
    seen: Seen
    failures: Sequence[str]
    delays_s: Sequence[float | None]
    """For each expectation, how long after the start of its window it was met."""
    wall_s: float

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def seed(self) -> int:
        return self.plan.scenario.seed

    @property
    def events(self) -> Sequence[TimedEvent]:
        return self.seen.events

    @property
    def messages(self) -> Sequence[TimedMessage]:
        return self.seen.messages

    @property
    def statuses(self) -> Sequence[TimedStatus]:
        return self.seen.statuses

    def status_at(self, at_s: float) -> Status:
        return next((timed.status for timed in reversed(self.statuses) if timed.at_s <= at_s), {})

    @property
    def summary(self) -> str:
        rows, seconds = sum(self.seen.rows_read.values()), round(self.plan.world.duration_s, 2)
        return f"{self.rig}, seed {self.seed}, {seconds:,.10g} s, {rows:,} rows read"

    def lines(self) -> list[str]:
        happened: list[TimedEvent | TimedMessage] = [*self.events, *self.messages]
        return [*map(str, sorted(happened, key=lambda timed: timed.at_s)), *self.failures]

    def outcome(self) -> Outcome:
        name, lines = self.plan.name, self.lines()
        return Outcome(
            name, self.seed, self.summary, self.failures, lines, self.delays_s, self.folder, self.wall_s
        )


def run_plan(plan: Plan, rig: Rig, results: Path, keep: bool = False, name: str = "") -> Result:
    """Works in a new folder under `results`. Its evidence stays if the scenario fails, or with `keep`."""
    folder = new_folder(results, name or plan.name)
    evidence = folder / EVIDENCE
    evidence.mkdir()
    document = msgspec.to_builtins(plan.scenario) | {"seed": plan.scenario.seed}
    (evidence / "scenario.toml").write_text(tomli_w.dumps(document), encoding="utf-8")
    started_s = time.monotonic()
    try:
        seen = rig.run(plan, evidence)
    except (RigFailure, ChildProcessError) as failure:
        seen = Seen(plan)
        seen.errors.append(str(failure))
    result = Result(plan, rig.name, folder, seen, *judge(plan, seen), time.monotonic() - started_s)
    (folder / "result.txt").write_text("\n".join([result.summary, *result.lines(), ""]), encoding="utf-8")
    if result.passed and not keep:
        shutil.rmtree(evidence)
    else:
        (evidence / "events.jsonl").write_bytes(
            msgspec.json.Encoder().encode_lines(h.event for h in seen.events)
        )
    return result


def new_folder(results: Path, name: str) -> Path:
    results.mkdir(parents=True, exist_ok=True)
    for folder in (results / (name if number == 1 else f"{name}-{number}") for number in itertools.count(1)):
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder
