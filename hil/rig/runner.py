"""Running a scenario on a rig, and keeping what is needed to understand the result."""

import itertools
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import msgspec
import tomli_w

from hil.rig.plan import Plan
from hil.rig.verdict import Capture, RigFailure, TimedEvent, failures

EVIDENCE = "evidence"


class Rig(Protocol):
    @property
    def name(self) -> str: ...

    def skip_reason(self, plan: Plan) -> str | None:
        """Why the scenario cannot run on this rig, if it cannot."""

    def run(self, plan: Plan, folder: Path) -> Capture: ...


@dataclass(frozen=True)
class Result:
    plan: Plan
    rig: str
    folder: Path
    seen: Capture
    failures: Sequence[str]
    wall_s: float

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def events(self) -> Sequence[TimedEvent]:
        return self.seen.events

    @property
    def summary(self) -> str:
        rows, seconds = sum(self.seen.rows_read.values()), self.plan.world.duration_s
        return f"{self.rig}, seed {self.plan.scenario.seed}, {seconds:g} s, {rows:,} rows read"

    def lines(self) -> list[str]:
        return [*map(str, self.events), *self.failures]


def run_plan(plan: Plan, rig: Rig, results: Path, keep: bool = False) -> Result:
    """Works in a new folder under `results`. Its evidence stays if the scenario fails, or with `keep`."""
    folder = _new_folder(results, plan.name)
    evidence = folder / EVIDENCE
    evidence.mkdir()
    document = msgspec.to_builtins(plan.scenario) | {"seed": plan.scenario.seed}
    (evidence / "scenario.toml").write_text(tomli_w.dumps(document), encoding="utf-8")
    started_s = time.monotonic()
    try:
        seen = rig.run(plan, evidence)
    except RigFailure as failure:
        seen = Capture(errors=[str(failure)])
    result = Result(plan, rig.name, folder, seen, failures(plan, seen), time.monotonic() - started_s)
    (folder / "result.txt").write_text("\n".join([result.summary, *result.lines(), ""]), encoding="utf-8")
    if result.passed and not keep:
        shutil.rmtree(evidence)
    else:
        (evidence / "events.jsonl").write_bytes(
            msgspec.json.Encoder().encode_lines(h.event for h in seen.events)
        )
    return result


def _new_folder(results: Path, name: str) -> Path:
    results.mkdir(parents=True, exist_ok=True)
    for folder in (results / (name if number == 1 else f"{name}-{number}") for number in itertools.count(1)):
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder
