"""The tables of a scenario that drive the simulators."""

from typing import Annotated, Literal

from msgspec import Meta

from hil.loop import LoopFault, Process
from hil.plant import PumpFault, ValveFault
from hil.rig.tables import Duration, Moment, Percent, Table
from hil.wearer import Activity, Direction


class WearerStep(Table, frozen=True):
    do: Activity
    for_s: Duration
    direction: Direction | None = None

    def __post_init__(self) -> None:
        if self.direction and self.do not in ("fall", "collapse", "lie", "floor"):
            raise ValueError('direction applies only to "fall", "collapse", "lie" and "floor".')


class WearerTable(Table, frozen=True):
    timeline: Annotated[tuple[WearerStep, ...], Meta(min_length=1, max_length=10_000)]
    battery_percent: Percent | None = None


class ValveStep(Table, frozen=True):
    """Changes what it names. All else goes on as before."""

    for_s: Moment = 0.0
    valve: Annotated[int, Meta(ge=1, le=3)] | None = None
    command: Percent | tuple[Percent, ...] | None = None
    cycle_s: Duration | None = None
    wander: bool = False
    fault: ValveFault | None = None
    replace: bool = False

    def __post_init__(self) -> None:
        if (self.command is not None) + (self.cycle_s is not None) + self.wander > 1:
            raise ValueError("give only one of command, cycle_s and wander.")
        if self.fault and self.replace:
            raise ValueError("put fault and replace in separate steps.")


class ValvesTable(Table, frozen=True):
    timeline: Annotated[tuple[ValveStep, ...], Meta(min_length=1, max_length=10_000)]
    count: Literal[1, 3] = 1
    travel_s: Duration = 3.0

    def __post_init__(self) -> None:
        for number, step in enumerate(self.timeline, 1):
            if isinstance(step.command, tuple) and (step.valve or len(step.command) != self.count):
                raise ValueError(f"step {number}: a list of commands has {self.count} entries, and no valve.")
            if (step.valve or 1) > self.count:
                raise ValueError(f"step {number} names valve {step.valve}. Set count = 3.")
            if self.count > 1 and step.valve is None and (step.fault or step.replace):
                raise ValueError(f"step {number} must say which valve, such as valve = 2.")


class PumpStep(Table, frozen=True):
    for_s: Moment = 0.0
    mode: Annotated[int, Meta(ge=0, le=9)] | None = None
    fault: PumpFault | None = None
    repair: bool = False


class PumpTable(Table, frozen=True):
    timeline: Annotated[tuple[PumpStep, ...], Meta(min_length=1, max_length=10_000)]


class LoopStep(Table, frozen=True):
    for_s: Moment = 0.0
    fault: LoopFault | None = None
    repair: bool = False


class LoopTable(Table, frozen=True):
    timeline: Annotated[tuple[LoopStep, ...], Meta(min_length=1, max_length=10_000)]
    process: Process = "flow"
    log_s: Annotated[float, Meta(ge=1, le=60)] = 1.0
    band_percent: Annotated[float, Meta(gt=0, le=50)] | None = None
