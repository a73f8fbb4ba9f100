"""Samples to evidence to beliefs to alarm events, for one profile on its sources.

A monitor touches no port, clock or thread. How samples are cut into chunks never changes its results.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from edge.alarms.board import AlarmBoard, random_id
from edge.core import state as saved
from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.core.messages import Beliefs, Command, Event
from edge.inference.filter import ImpossibleEvidence
from edge.model.network import Evidence
from edge.monitor.belief import Belief, BeliefState
from edge.monitor.presence import Presence
from edge.monitor.saved_state import MonitorState, load_state
from edge.monitor.signals import Signals
from edge.monitor.timeline import Cut, Feed, Timeline
from edge.observations.observer import Observed
from edge.profiles.profile import Profile
from edge.signals.run import Run, SliceReadings
from firmware_bridge.samples import Samples

MAX_RUN_SLICES = 512


class Slice(NamedTuple):
    t: float
    """Its end."""
    samples: Samples
    evidence: Evidence
    beliefs: Beliefs
    probabilities: dict[str, float]
    status: dict[str, str | float]
    features: Mapping[str, FloatArray]
    """Of the whole run that it was measured in."""
    position: int
    """In that run."""


class Output(NamedTuple):
    slices: list[Slice]
    events: list[Event]


class _Checked(NamedTuple):
    """A slice whose readings have been checked."""

    cut: Cut
    readings: SliceReadings
    faults: list[str]
    in_service: bool


class Monitor:
    def __init__(
        self,
        name: str,
        profile: Profile,
        feeds: Sequence[Feed] = (Feed(),),
        new_id: Callable[[], str] = random_id,
    ) -> None:
        self.name, self.profile, self.feeds = name, profile, feeds
        self.counters: Counter[str] = Counter()
        self.quiet = False
        self.latest: Slice | None = None
        self.alarms = AlarmBoard(name, profile.alarms, new_id)
        self._timeline = Timeline(profile.slice_s, list(profile.channels), feeds, self.counters)
        self._presence = Presence(
            profile.channels, profile.missing_channels, feeds, self._timeline.channels_of, self.counters
        )
        self._signals = Signals(profile)
        self._belief = Belief(profile)
        self._ticked_monotonic_s: float | None = None

    @property
    def t(self) -> float:
        return self._timeline.t

    def feed(self, samples: Samples, source: str = "", monotonic_s: float | None = None) -> Output:
        if not self._timeline.started:
            self.alarms.state.t = None  # The leap to the source's clock is not time passing.
        return self._run(self._timeline.add(samples, source, monotonic_s))

    def tick(self, monotonic_s: float) -> Output:
        """Notice silence. Call it a few times a second, after feeding what has arrived."""
        if self._timeline.started:
            return self._run(self._timeline.tick(monotonic_s))
        # No source has spoken yet, so there are no slices; but that too must be reported.
        elapsed_s = 0.0 if self._ticked_monotonic_s is None else monotonic_s - self._ticked_monotonic_s
        self._ticked_monotonic_s = monotonic_s
        self.alarms.wait(elapsed_s)
        self.alarms.quiet = self.quiet
        faults = self._presence.faults({}, [False] * len(self.feeds), elapsed_s)
        events = self.alarms.pass_time(self.t) + self.alarms.judge_condition("sensor_fault", faults, self.t)
        return Output([], events)

    def finish(self) -> Output:
        return self._run(self._timeline.finish())

    def command(self, command: Command) -> list[Event]:
        if command.command in ("replaced", "relearn"):
            obeyed = self._signals.obey(command)
            if (command.command == "relearn" and self._presence.forget_silent()) or obeyed:
                return []
            if command.part is not None:
                raise InputError(f'monitor "{self.name}" has no part "{command.part}".')
        return self.alarms.command(command, self.t)

    def forecasts(self) -> dict[str, float]:
        return self._belief.forecasts()

    def save(self, open_slice: bool = True) -> bytes:
        """Without the open slice, the state is ready for the `Slice.samples` that follow it."""
        state = MonitorState(
            self._timeline.save(open_slice),
            self._presence.state,
            self.alarms.state,
            self.profile.network_fingerprint,
            saved.pack(self._belief.save()),
            self._signals.save(),
        )
        return saved.dump(state)

    def restore(self, data: bytes, downtime_s: float = 0.0) -> bool:
        """False if the network or a signal has changed. Only that starts afresh, and alarms stay active."""
        state = load_state(data, self.profile)
        downtime_s = max(downtime_s, 0.0)
        skipped = 0 if state.timeline.origin_s is None else int(downtime_s / self.profile.slice_s)
        self._timeline.restore(state.timeline, skipped)
        self._presence.restore(state.presence)
        self.alarms.restore(state.alarms, downtime_s)
        self.alarms.state.t = self.t
        same_signals = self._signals.restore(state.signals)
        if state.network_fingerprint == self.profile.network_fingerprint:
            with suppress(InputError):  # A belief of release 0.1.0 may be of another network.
                self._belief.restore(saved.unpack(state.belief, BeliefState))
                self._belief.skip(skipped)
                return same_signals
        # Otherwise the prior alone would clear alarms whose cause is still there.
        self._belief.assume(self.alarms.holding())
        return False

    def _run(self, cuts: Sequence[Cut]) -> Output:
        output = Output([], [])
        checked = [self._check(cut) for cut in cuts]
        longest = 1 if self._signals.read_beliefs else MAX_RUN_SLICES
        while (done := len(output.slices)) < len(checked):
            self._filter_run(checked[done : done + longest], output)
        return output

    def _check(self, cut: Cut) -> _Checked:
        presence = self._presence
        readings = presence.readings(cut)
        faults = presence.faults(readings, cut.heard, (cut.skipped + 1) * self.profile.slice_s)
        in_service = presence.state.in_service
        readings, live = (readings, presence.live()) if in_service else ({}, set())
        fitted = set(presence.state.silent_s)
        return _Checked(
            cut, SliceReadings(cut.start_s, cut.end_s, readings, live, fitted), faults, in_service
        )

    def _filter_run(self, checked: Sequence[_Checked], output: Output) -> None:
        """Stops early if an alarm changes that the signals took for unchanged."""
        signals, observer = self._signals, self.profile.observer
        slices, active, beliefs = [one.readings for one in checked], self._active(), self._belief.beliefs
        before = signals.save() if signals.read_alarms and len(slices) > 1 else None
        run = signals.measure(slices, active, beliefs)
        for index, found in enumerate(zip(checked, observer.observe(run), observer.quoted(run), strict=True)):
            self._filter_slice(run, index, *found, output)
            if before is not None and index + 1 < len(slices) and self._active() != active:
                signals.restore(before)
                signals.measure(slices[: index + 1], active, beliefs)
                return

    def _active(self) -> set[str]:
        return {name for name in self.alarms.holding() if self.profile.alarms[name].node}

    def _filter_slice(
        self,
        run: Run,
        index: int,
        checked: _Checked,
        observed: Observed,
        quoted: dict[str, float],
        output: Output,
    ) -> None:
        cut, conditions, status = checked.cut, run.conditions[index], run.status[index]
        self.counters["slices"] += 1
        if "sensor_fault" in conditions:
            self.counters["stuck_slices"] += 1
        faults = checked.faults + conditions.get("sensor_fault", [])
        self._belief.skip(cut.skipped)
        try:
            evidence = self._belief.step(observed if checked.in_service else {}, quoted)
        except ImpossibleEvidence:
            self.counters["impossible_evidence"] += 1
            faults.append("the model calls these readings impossible, so they are skipped")
            evidence = self._belief.step({}, {})
        if checked.in_service:
            conditions = conditions | {"sensor_fault": faults}
        else:
            conditions, status["service"] = {}, "out_of_service"
        beliefs, probabilities = self._belief.beliefs, self._belief.probabilities()
        self.latest = Slice(
            cut.end_s, cut.samples, evidence, beliefs, probabilities, status, run.features, index
        )
        output.slices.append(self.latest)
        self.alarms.quiet = self.quiet or not checked.in_service
        output.events.extend(self._judge(self.latest, conditions))

    def _judge(self, latest: Slice, conditions: Mapping[str, Sequence[str]]) -> list[Event]:
        board, t = self.alarms, latest.t
        events = board.pass_time(t)
        for name in self.profile.alarms:
            if name in latest.probabilities:
                probability = latest.probabilities[name] if latest.evidence else None
                events += board.judge_probability(name, probability, t, self._belief.grounds)
            else:
                events += board.judge_condition(name, conditions.get(name, ()), t)
        return events
