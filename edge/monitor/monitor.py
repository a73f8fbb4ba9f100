"""Samples to evidence to beliefs to alarm events, for one profile on its sources.

A monitor touches no port, clock or thread. How samples are cut into chunks never changes its results.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

import msgspec

from edge.alarms.board import AlarmBoard, random_id
from edge.alarms.spec import LOST_TRACK, SENSOR_FAULT
from edge.core import state as saved
from edge.core.arrays import FloatArray
from edge.core.channel_status import ChannelStatus
from edge.core.errors import InputError
from edge.core.messages import Beliefs, Command, Event
from edge.inference.filter import ImpossibleEvidence
from edge.model.network import Evidence
from edge.monitor.belief import Belief, BeliefState
from edge.monitor.buttons import ButtonEvent
from edge.monitor.saved_state import MonitorState, load_state
from edge.monitor.sensors import CheckedSlices, Sensors
from edge.monitor.signals import Signals
from edge.monitor.timeline import MAX_RUN_SLICES, ClosedSlices, Feed, Timeline
from edge.observations.observer import Observed
from edge.profiles.profile import Profile
from edge.signals.run import Run
from firmware_bridge.samples import Samples

_NOT_BLAMED: Set[str] = frozenset()


class Filtered(msgspec.Struct, frozen=True, eq=False, gc=False):
    """What was found in one slice."""

    t: float
    """Its end."""
    evidence: Evidence
    beliefs: Beliefs
    probabilities: dict[str, float]
    status: dict[str, str | float]


class Slice(Filtered, frozen=True, eq=False):
    """The same, with what it was found from."""

    features: Mapping[str, FloatArray]
    """Of the whole run that it was measured in."""
    position: int
    """In that run."""
    run_samples: Samples
    first_row: int
    end_row: int

    @property
    def samples(self) -> Samples:
        samples, first, end = self.run_samples, self.first_row, self.end_row
        return samples if end - first == len(samples.t) else samples[first:end]


class Output(NamedTuple):
    slices: list[Slice]
    events: list[Event]


class Monitor:
    def __init__(
        self,
        name: str,
        profile: Profile,
        feeds: Sequence[Feed] = (Feed(),),
        new_id: Callable[[], str] = random_id,
        wants_status: bool = True,
        wants_reasons: bool = True,
    ) -> None:
        """Without `wants_status` it is quicker, but its slices have only the beliefs that alarms are on.

        Without `wants_reasons`, alarms on a node have no `because` and no `action`.
        """
        self.name, self.profile, self.feeds, self._wants_status = name, profile, feeds, wants_status
        self.counters: Counter[str] = Counter()
        self.quiet = False
        self.latest: Filtered | None = None
        self.alarms = AlarmBoard(name, profile.alarms, new_id)
        self.timeline = Timeline(profile.slice_s, list(profile.channels), feeds, self.counters)
        self._sensors = Sensors(profile, feeds, self._channels_of, self.counters)
        self._blamed = _NOT_BLAMED
        self._live: Set[str] | None = None
        self._blind = False
        self._run_slices = MAX_RUN_SLICES
        self._signals = Signals(profile)
        published = profile.publish if wants_status or self._signals.read_beliefs else None
        self._belief = Belief(profile, published, wants_reasons)
        self._ticked_monotonic_s: float | None = None
        self._unreported: Output | None = None

    @property
    def t(self) -> float:
        return self.timeline.t

    def feed(self, samples: Samples, source: str = "", monotonic_s: float | None = None) -> Output:
        self.before_rows()
        return self.filter(self.timeline.add(samples, source, monotonic_s))

    def tick(self, monotonic_s: float) -> Output:
        """Notice silence. Call it a few times a second, after feeding what has arrived."""
        if self.timeline.started:
            return self.filter(self.timeline.tick(monotonic_s))
        # No source has spoken yet, so there are no slices; but that too must be reported.
        elapsed_s = 0.0 if self._ticked_monotonic_s is None else monotonic_s - self._ticked_monotonic_s
        self._ticked_monotonic_s = monotonic_s
        self.alarms.wait(elapsed_s)
        self.alarms.quiet = self.quiet
        faults = self._sensors.wait(elapsed_s)
        events = self.alarms.pass_time(self.t) + self.alarms.judge_condition(SENSOR_FAULT, faults, self.t)
        return Output([], events)

    def finish(self, last: Samples | None = None) -> Output:
        """Close the open slice. An unnamed source saves a run by giving its last rows here."""
        if last is not None:
            self.before_rows()
            self.timeline.take(last, "", None)
        return self.filter(self.timeline.finish())

    def join(self, timeline: Timeline) -> None:
        """Take up a shared timeline, which may be a few slices ahead after a restart."""
        self._belief.skip(round((timeline.t - self.t) / self.profile.slice_s))
        self.timeline, self.alarms.state.t = timeline, timeline.t

    def command(self, command: Command) -> list[Event]:
        if command.command in ("replaced", "relearn"):
            obeyed = self._signals.obey(command)
            if (command.command == "relearn" and self._sensors.presence.forget_silent()) or obeyed:
                return []
            if command.part is not None:
                raise InputError(f'monitor "{self.name}" has no part "{command.part}".')
        return self.alarms.command(command, self.t)

    def channels(self) -> dict[str, ChannelStatus]:
        return self._sensors.status(self._blamed)

    def forecasts(self) -> dict[str, float]:
        return self._belief.forecasts()

    def save(self, open_slice: bool = True) -> bytes:
        """Without the open slice, the state is ready for the `Slice.samples` that follow it."""
        state = MonitorState(
            self.timeline.save(open_slice),
            self._sensors.presence.state,
            self.alarms.state,
            self.profile.network_fingerprint,
            saved.pack(self._belief.save()),
            self._signals.save(),
            self._sensors.save(),
        )
        return saved.dump(state)

    def restore(self, data: bytes, downtime_s: float = 0.0) -> bool:
        """False if the network or a signal has changed. Only that starts afresh, and alarms stay active."""
        state = load_state(data, self.profile)
        downtime_s = max(downtime_s, 0.0)
        skipped = 0 if state.timeline.origin_s is None else int(downtime_s / self.profile.slice_s)
        self.timeline.restore(state.timeline, skipped)
        self._sensors.restore(state.presence, state.sensors)
        self.alarms.restore(state.alarms, downtime_s)
        self.alarms.state.t = self.t
        same_signals = self._signals.restore(state.signals)
        if state.network_fingerprint == self.profile.network_fingerprint:
            with suppress(InputError):  # A belief of release 0.1.0 may be of another network.
                self._belief.restore(saved.unpack(state.belief, BeliefState))
                self._belief.skip(skipped)
                return same_signals
        self.assume_alarms()
        return False

    def assume_alarms(self) -> None:
        """After a loss of belief. The prior alone would clear alarms whose cause is still there."""
        self._belief.assume(self.alarms.holding())

    def filter(self, closings: Sequence[ClosedSlices]) -> Output:
        output = Output([], [])
        try:
            for closed in closings:
                checked, done = self._sensors.check(closed), 0
                if closed.skipped:
                    self._belief.skip(closed.skipped)
                    self.counters["skipped_slices"] += closed.skipped
                while done < len(checked.availability):
                    done += self._filter_run(closed, checked, done, output)
        except Exception:
            self._unreported = output
            raise
        finally:
            for last in output.slices[-1:]:
                self.latest = Filtered(last.t, last.evidence, last.beliefs, last.probabilities, last.status)
        return output

    def output_before_failure(self) -> Output:
        """After an exception. Its alarms have moved on, and will not repeat those events."""
        output, self._unreported = self._unreported, None
        return output or Output([], [])

    def before_rows(self) -> None:
        if not self.timeline.started:
            self.alarms.state.t = None  # The leap to the source's clock is not time passing.

    def _filter_run(self, closed: ClosedSlices, checked: CheckedSlices, first: int, output: Output) -> int:
        """Returns how many slices it did. It stops if an alarm changes that signals took for unchanged."""
        signals, observer, board, belief = self._signals, self.profile.observer, self.alarms, self._belief
        count = 1 if signals.read_beliefs else min(self._run_slices, len(checked.availability) - first)
        causes, beliefs = board.causes, belief.beliefs
        before = signals.save() if signals.read_alarms and count > 1 else None
        run = self._measure(closed, checked, first, count, causes, beliefs)
        observed, quoted, bounds = observer.observe(run), observer.quoted(run), closed.bounds.tolist()
        particles = self.profile.prior.particles
        for index, (live, _, _, in_service) in enumerate(run.availability):
            at, t, status = first + index, run.edges_s[index + 1], run.status[index]
            conditions = run.conditions[index] if in_service and index in run.conditions else {}
            if in_service:
                evidence = self._believe(observed[index], quoted[index], checked.faults[at], conditions)
                if live is not self._live:
                    self._live, self._blind = live, self.profile.missing_channels(live) is not None
                if self._blind:
                    status["signal"] = "none"
            else:
                evidence, status["service"] = belief.step({}, quoted[index]), "out_of_service"
            if particles:
                status["effective_sample_size"], conditions[LOST_TRACK] = belief.sampling()
            chances, rows = belief.probabilities(), (closed.samples, bounds[at], bounds[at + 1])
            output.slices.append(
                Slice(t, evidence, belief.beliefs, chances, status, run.features, index, *rows)
            )
            board.quiet = self.quiet or not in_service
            if at in checked.buttons:
                output.events.extend(self._obey_buttons(checked.buttons[at], conditions, t))
            if events := board.judge(t, chances if evidence else None, conditions, belief):
                output.events.extend(events)
            if board.causes is not causes and before is not None and index + 1 < count:
                signals.restore(before)
                # Shorter runs, so that an alarm that changes often costs little measuring in vain.
                self._run_slices = count = index + 1
                self._measure(closed, checked, first, count, causes, beliefs)
                break
        self._run_slices = min(2 * self._run_slices, MAX_RUN_SLICES)
        self._blamed = run.blamed.get(count - 1, _NOT_BLAMED)
        self.counters["slices"] += count
        return count

    def _measure(
        self,
        closed: ClosedSlices,
        checked: CheckedSlices,
        first: int,
        count: int,
        causes: Mapping[str, str],
        beliefs: Beliefs,
    ) -> Run:
        readings, edges_s, availability = checked.readings, closed.edges_s, checked.availability
        if count < len(availability):
            stop = first + count
            readings = {name: series.of_slices(first, stop) for name, series in readings.items()}
            edges_s, availability = edges_s[first : stop + 1], availability[first:stop]
        slice_s, features = self.profile.slice_s, self.profile.features
        run = Run(edges_s, readings, availability, slice_s, features, causes, beliefs, self._wants_status)
        return self._signals.measure(run)

    def _channels_of(self, feed: Feed) -> Sequence[str]:
        return self.timeline.channels_of(feed)

    def _believe(
        self,
        observed: Observed,
        quoted: dict[str, float],
        faults: Sequence[str],
        conditions: dict[str, list[str]],
    ) -> Evidence:
        """One step of the filter. Returns the evidence that it took, and adds the faults to `conditions`."""
        if SENSOR_FAULT in conditions:
            self.counters["stuck_slices"] += 1
        if faults:
            conditions[SENSOR_FAULT] = [*faults, *conditions.get(SENSOR_FAULT, ())]
        try:
            return self._belief.step(observed, quoted)
        except ImpossibleEvidence:
            self.counters["impossible_evidence"] += 1
            reason = "the model calls these readings impossible, so they are skipped"
            conditions.setdefault(SENSOR_FAULT, []).append(reason)
            return self._belief.step({}, {})

    def _obey_buttons(
        self, buttons: Sequence[ButtonEvent], conditions: dict[str, list[str]], t: float
    ) -> list[Event]:
        events = []
        for channel, kind, pressed_s in buttons:
            label = self.profile.channels[channel].about or channel
            if kind == "press":
                events += self.alarms.press(channel, f"{label} was pressed", t)
            elif kind == "click":
                events += self.alarms.click(channel, pressed_s, t)
            else:
                conditions.setdefault(SENSOR_FAULT, []).append(f"{label} is stuck")
        return events
