"""Samples to evidence to beliefs to alarm events, for one wearer or one valve group.

A monitor touches no port, clock or thread. How samples are cut into chunks never changes its results.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from edge.alarms.board import AlarmBoard, BoardState, random_id
from edge.core import state as saved
from edge.core.errors import InputError
from edge.core.messages import Beliefs, Command, Event
from edge.inference.filter import ImpossibleEvidence
from edge.model.network import Evidence
from edge.monitor.belief import Belief, BeliefState
from edge.monitor.presence import Presence, PresenceState
from edge.monitor.timeline import Cut, Feed, Timeline, TimelineState
from edge.profiles.profile import Profile
from edge.signals.base import Findings, Window
from firmware_bridge.samples import Samples


class Slice(NamedTuple):
    t: float
    """Its end."""
    samples: Samples
    evidence: Evidence
    beliefs: Beliefs
    probabilities: dict[str, float]
    status: dict[str, str | float]


class Output(NamedTuple):
    slices: list[Slice]
    events: list[Event]


class _Learned(msgspec.Struct):
    tracker: BeliefState
    signals: dict[str, msgspec.Raw]


class _MonitorState(msgspec.Struct):
    timeline: TimelineState
    presence: PresenceState
    alarms: BoardState
    fingerprint: str
    learned: msgspec.Raw
    """Has a meaning only under the same fingerprint."""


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
        self._signals = {key: signal.new_state() for key, signal in profile.signals.items()}
        self._tracker = Belief(profile)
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
            signals = self.profile.signals.items()
            obeyed = [signal.obey(self._signals[key], command) for key, signal in signals]
            if (command.command == "relearn" and self._presence.forget_silent()) or any(obeyed):
                return []
            if command.valve is not None:
                raise InputError(f'monitor "{self.name}" has no valve "{command.valve}".')
        return self.alarms.command(command, self.t)

    def forecasts(self) -> dict[str, float]:
        return self._tracker.forecasts()

    def save(self, open_slice: bool = True) -> bytes:
        """Without the open slice, the state is ready for the `Slice.samples` that follow it."""
        signals = {key: saved.pack(state) for key, state in self._signals.items()}
        learned = saved.pack(_Learned(self._tracker.save(), signals))
        timeline = self._timeline.save(open_slice)
        return saved.dump(
            _MonitorState(
                timeline, self._presence.state, self.alarms.state, self.profile.fingerprint, learned
            )
        )

    def restore(self, data: bytes, downtime_s: float = 0.0) -> bool:
        """False if the model has changed: then beliefs and calibration start afresh, but alarms stand."""
        state = saved.load(data, _MonitorState)
        downtime_s = max(downtime_s, 0.0)
        skipped = 0 if state.timeline.origin_s is None else int(downtime_s / self.profile.slice_s)
        self._timeline.restore(state.timeline, skipped)
        self._presence.restore(state.presence)
        self.alarms.restore(state.alarms, downtime_s)
        self.alarms.state.t = self.t
        if state.fingerprint == self.profile.fingerprint and self._restore_learned(state.learned):
            self._tracker.skip(skipped)
            return True
        # Otherwise the prior alone would clear them, with the wearer still on the floor.
        self._tracker.assume(self.alarms.holding())
        return False

    def _restore_learned(self, data: msgspec.Raw) -> bool:
        try:
            learned = saved.unpack(data, _Learned)
            signals = {key: saved.unpack(learned.signals[key], type(s)) for key, s in self._signals.items()}
        except InputError:
            return False  # A release with other discretizers is a changed model too.
        self._tracker.restore(learned.tracker)
        self._signals = signals
        return True

    def _run(self, cuts: Sequence[Cut]) -> Output:
        output = Output([], [])
        for cut in cuts:
            findings = self._discretize(cut)
            self._believe(cut, findings)
            beliefs, probabilities = self._tracker.beliefs, self._tracker.probabilities()
            self.latest = Slice(
                cut.end_s, cut.samples, findings.evidence, beliefs, probabilities, findings.status
            )
            output.slices.append(self.latest)
            output.events.extend(self._judge(cut.end_s, probabilities, findings))
        return output

    def _discretize(self, cut: Cut) -> Findings:
        presence = self._presence
        readings = presence.readings(cut)
        faults = presence.faults(readings, cut.heard, (cut.skipped + 1) * self.profile.slice_s)
        in_service = presence.state.in_service
        window = Window(
            cut.start_s,
            cut.end_s,
            readings if in_service else {},
            presence.live() if in_service else set(),
            presence.state.silent_s.keys(),
            self._tracker.beliefs,
            self.alarms.holding(),
        )
        findings = Findings(conditions={"sensor_fault": list(faults)} if faults else {})
        for key, signal in self.profile.signals.items():
            signal.read(self._signals[key], window, findings)
        if len(findings.conditions.get("sensor_fault", ())) > len(faults):
            self.counters["stuck_slices"] += 1
        return findings if in_service else Findings(status=findings.status | {"service": "out_of_service"})

    def _believe(self, cut: Cut, findings: Findings) -> None:
        self.counters["slices"] += 1
        self._tracker.skip(cut.skipped)
        try:
            self._tracker.step(findings.evidence)
        except ImpossibleEvidence:
            self.counters["impossible_evidence"] += 1
            findings.report("sensor_fault", "the model calls these readings impossible, so they are skipped")
            findings.evidence = {}
            self._tracker.step({})

    def _judge(self, t: float, probabilities: dict[str, float], findings: Findings) -> list[Event]:
        board = self.alarms
        board.quiet = self.quiet or not self._presence.state.in_service
        events = board.pass_time(t)
        for name in self.profile.alarms:
            if name in probabilities:
                probability = probabilities[name] if findings.evidence else None
                events += board.judge_probability(name, probability, t, self._tracker.grounds)
            else:
                events += board.judge_condition(name, findings.conditions.get(name, ()), t)
        return events
