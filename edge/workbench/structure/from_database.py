"""Cases from the daemon's database, taken at even steps of time.

The daemon logs beliefs when they change and once a minute besides, so a logged state holds until the next.
In a longer gap, nothing is known.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.storage.reader import Reader
from edge.storage.records import BELIEF_HEARTBEAT_S
from edge.workbench.structure.cases import MISSING, Cases, Variable

MAX_CASES = 1_000_000
_USUAL_CASES = 100_000
_FLAG_STATES = ("clear", "active")
_CLOCK_JITTER_S = 1.0


class _LoggedStates(NamedTuple):
    time: str
    t: float
    monitor: str
    is_belief: bool
    states: dict[str, str]


@dataclass
class _Log:
    entries: list[_LoggedStates] = field(default_factory=list)
    states: dict[tuple[str, str], dict[str, None]] = field(default_factory=lambda: defaultdict(dict))
    """By monitor and variable."""
    flags_before: dict[tuple[str, str], str] = field(default_factory=dict)


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def cases_from_database(
    path: Path,
    monitors: Sequence[str] = (),
    since: datetime | None = None,
    until: datetime | None = None,
    every_s: float | None = None,
    alarms_only: bool = False,
    chosen: Sequence[str] = (),
) -> Cases:
    """The variables are each published node's likeliest state and the health alarms, or else all alarms."""
    log = _read_log(Reader(path), monitors, since, until, alarms_only)
    entries = sorted(log.entries, key=lambda entry: entry[:2])
    logged = {
        monitor: np.flatnonzero([entry.is_belief and entry.monitor == monitor for entry in entries])
        for monitor in {entry.monitor for entry in entries if entry.is_belief}
    }
    several = len({entry.monitor for entry in entries}) > 1
    t = np.array([entry.t for entry in entries])
    spacings = np.concatenate([[], *(np.diff(t[rows]) for rows in logged.values())])
    if not len(spacings := spacings[spacings > 0]):
        raise InputError(f"{path}: holds too few beliefs of that monitor and period. Widen the period.")
    longest_s = 1.5 * max(BELIEF_HEARTBEAT_S, float(np.median(spacings)))

    # Each monitor has a clock of its own, so only wall time can line several up.
    steps = np.diff([datetime.fromisoformat(entry.time).timestamp() for entry in entries] if several else t)
    gap_s = 2 * max(longest_s, every_s or 0)
    steps = np.where(steps < -_CLOCK_JITTER_S, gap_s, steps.clip(0, gap_s))
    clock = np.append(0, np.cumsum(steps)).round(6)
    every_s = every_s or float(f"{max(spacings.min(), clock[-1] / _USUAL_CASES):.6g}")
    if clock[-1] / every_s > MAX_CASES:
        raise InputError(
            f"{path}: that makes over {MAX_CASES:,} cases. Raise --every, or shorten the period."
        )
    grid = (np.arange(clock[-1] // every_s + 2) * float(every_s)).round(6)
    covered = {monitor: _covered(clock[rows], grid, longest_s) for monitor, rows in logged.items()}
    running: NDArray[np.bool_] = np.any(list(covered.values()), axis=0)

    variables, columns = [], []
    names = {key: ".".join(key) if several else key[1] for key in log.states}
    for name in chosen:
        if name not in names.values():
            raise InputError(f'{path}: has no variable "{name}". {suggest(name, names.values())}')
    for (monitor, own_name), name in names.items():
        if name in chosen or not chosen:
            states = tuple(log.states[monitor, own_name])
            rows = [
                n for n, entry in enumerate(entries) if entry.monitor == monitor and own_name in entry.states
            ]
            before = log.flags_before.get((monitor, own_name))
            codes = [MISSING if before is None else states.index(before)]
            codes += [states.index(entries[row].states[own_name]) for row in rows]
            column = np.array(codes, dtype=np.int16)[np.searchsorted(clock[rows], grid, side="right")]
            variables.append(Variable(name, states))
            columns.append(np.where(covered.get(monitor, running), column, MISSING)[running])
    if not variables:
        raise InputError(f"{path}: no alarm was raised or cleared in that period.")
    starts = np.append(True, ~running[:-1])[running]
    note = f"Took one case every {every_s:g} s. --every changes that."
    return Cases(str(path), tuple(variables), np.column_stack(columns).astype(np.int16), starts, (note,))


def _covered(times: FloatArray, grid: FloatArray, longest_s: float) -> NDArray[np.bool_]:
    latest = (np.searchsorted(times, grid, side="right") - 1).clip(min=0)
    continues = np.append(np.diff(times) <= longest_s, False)
    return np.asarray((grid == times[latest]) | ((grid > times[latest]) & continues[latest]))


def _read_log(
    reader: Reader, monitors: Sequence[str], since: datetime | None, until: datetime | None, alarms_only: bool
) -> _Log:
    log = _Log()
    for monitor in monitors or (None,):
        count = len(log.entries)
        for row in reader.beliefs(monitor, since, until):
            likeliest = {}
            for node, belief in () if alarms_only else row.beliefs.items():
                log.states[row.monitor, node] |= dict.fromkeys(belief)
                likeliest[node] = max(belief, key=belief.__getitem__)
            log.entries.append(_LoggedStates(row.time, row.t, row.monitor, True, likeliest))
        for event in reader.events(monitor, since, until):
            is_flag = event.event in ("raised", "cleared") and (alarms_only or event.probability is None)
            if not is_flag or event.test or event.time is None or (event.monitor == "system" and not monitor):
                continue
            key, active = (event.monitor, event.alarm), event.event == "raised"
            log.states[key] = dict.fromkeys(_FLAG_STATES)
            log.flags_before.setdefault(key, _FLAG_STATES[not active])
            log.entries.append(
                _LoggedStates(event.time, event.t, key[0], False, {key[1]: _FLAG_STATES[active]})
            )
        if monitor and len(log.entries) == count and monitor not in (known := reader.monitors()):
            raise InputError(f'{reader.path}: has no monitor "{monitor}". {suggest(monitor, known)}')
    return log
