"""What the master has found out about each unit, and what that says of a fault's cause."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from firmware_bridge.modbus.framing import EXCEPTION_FLAG, Response
from firmware_bridge.modbus.plan import RegisterBlock

FIRST_BACKOFF_S = 0.5
MAX_BACKOFF_S = 16.0
LATE_MEMORY_S = 60.0
RECOVERY_PAUSE_S = 0.06
"""Some units miss a request that comes within 10 to 50 ms of other traffic."""
PAUSED_POLLS_FACTOR = 30

ILLEGAL_ADDRESS, ILLEGAL_VALUE = 2, 3
_GATEWAY_EXCEPTIONS = (0x0A, 0x0B)
_EXCEPTIONS = {
    1: "it lacks that table",
    ILLEGAL_ADDRESS: "it lacks that address",
    ILLEGAL_VALUE: "it will not give that many registers",
    4: "it has failed",
    6: "it is busy",
}


@dataclass
class Unit:
    number: int
    blocks: list[RegisterBlock]
    misses: int = 0
    """Polls in a row that failed."""
    unanswered_s: list[float] = field(default_factory=list)
    """When each request was sent whose reply may yet come."""
    retry_s: float = -math.inf
    refusal: str = ""
    is_behind_gateway: bool = False
    """A gateway has said that it cannot reach the unit, which has not answered since."""
    delay_s: float = 0.0
    late_s: float = -math.inf
    """When a late reply last came, `delay_s` after its request."""
    was_split: bool = False
    pause_trials: int = 0
    """How often in a row it has failed without a pause."""
    paused_polls: int = 0

    @property
    def has_look_alikes(self) -> bool:
        return len({(block.function, block.data_bytes) for block in self.blocks}) < len(self.blocks)

    def missed(self, monotonic_s: float, least_backoff_s: float) -> None:
        """The next polls get a pause. Each time that it proves needed again, it is kept for longer."""
        self.misses += 1
        backoff_s = min(FIRST_BACKOFF_S * 2 ** min(self.misses - 1, 10), MAX_BACKOFF_S)
        self.retry_s = monotonic_s + max(backoff_s, least_backoff_s)
        if not self.paused_polls:
            self.paused_polls = PAUSED_POLLS_FACTOR ** min(self.pause_trials, 4)
            self.pause_trials += 1

    def answered(self) -> None:
        self.misses, self.is_behind_gateway = 0, False
        if self.paused_polls:
            self.paused_polls -= 1
        else:
            self.pause_trials = 0

    def heard_stray(self, response: Response, monotonic_s: float) -> None:
        if is_from_gateway(response):
            self.is_behind_gateway = True
        elif self.unanswered_s:
            self.delay_s, self.late_s = monotonic_s - self.unanswered_s[0], monotonic_s
        del self.unanswered_s[:1]


def is_from_gateway(response: Response) -> bool:
    return bool(response.function & EXCEPTION_FLAG) and response.data[0] in _GATEWAY_EXCEPTIONS


def refusal(unit: int, block: RegisterBlock, code: int) -> str:
    reason = _EXCEPTIONS.get(code, f"exception {code}")
    return f"unit {unit} refuses {block.first.table} {block.first.address}: {reason}."


def problems(units: Sequence[Unit], wiring: str, monotonic_s: float) -> Iterator[str]:
    failing = [unit for unit in units if unit.misses > 1]
    if cut_off := [unit for unit in failing if unit.is_behind_gateway]:
        yield f"the gateway cannot reach unit {_numbers(cut_off)}. Check `units`, and the unit's power."
    late = [unit for unit in units if unit.misses and monotonic_s - unit.late_s < LATE_MEMORY_S]
    if late := [unit for unit in late if not unit.is_behind_gateway]:
        delay_s = max(unit.delay_s for unit in late)
        yield (
            f"unit {_numbers(late)} answers late, after {delay_s:.2g} s. "
            f"Set reply_timeout_s = {math.ceil(15 * delay_s) / 10:g}."
        )
    explained = {unit.number for unit in (*cut_off, *late)}
    silent = [unit for unit in failing if unit.number not in explained and not unit.refusal]
    if len(silent) == len(units):
        yield f"no unit answers. Check {wiring}."
    elif silent:
        yield f"no answer from unit {_numbers(silent)}."
    yield from [unit.refusal for unit in units if unit.refusal][:3]


def workarounds(units: Sequence[Unit]) -> Iterator[str]:
    if slow := [
        unit for unit in units if unit.pause_trials > 1 and not unit.misses and unit.late_s == -math.inf
    ]:
        yield f"unit {_numbers(slow)} answers only after a pause. Set pause_s = {RECOVERY_PAUSE_S}."
    if capped := [unit for unit in units if unit.was_split and not unit.refusal]:
        most = min(max(block.count for block in unit.blocks) for unit in capped)
        yield f"unit {_numbers(capped)} refuses long requests, so they are split. Set max_registers = {most}."


def _numbers(units: Sequence[Unit]) -> str:
    return ", ".join(str(unit.number) for unit in units)
