"""Samples to evidence to beliefs to alarm events, for one profile on its sources.

A monitor touches no port, clock or thread. How samples are cut into chunks never changes its results.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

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


class Slice(NamedTuple):
    t: float
    """Its end."""
    evidence: Evidence
    beliefs: Beliefs
    probabilities: dict[str, float]
    status: dict[str, str | float]
    features: Mapping[str, FloatArray]
    """Of the whole run that it was measured in."""
    position: int
    """In that run."""
    run_samples: Samples
    rows: slice

    @property
    def samples(self) -> Samples:
        return self.run_samples[self.rows]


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
    ) -> None:
        self.name, self.profile, self.feeds = name, profile, feeds
        self.counters: Counter[str] = Counter()
        self.quiet = False
        self.latest: Slice | None = None
        self.alarms = AlarmBoard(name, profile.alarms, new_id)
        self.timeline = Timeline(profile.slice_s, list(profile.channels), feeds, self.counters)
        self._sensors = Sensors(profile, feeds, self._channels_of, self.counters)
        self._blamed = _NOT_BLAMED
        self._live: Set[str] | None = None
        self._blind = False
        self._run_slices = MAX_RUN_SLICES
        self._signals = Signals(profile)
        self._belief = Belief(profile)
        self._ticked_monotonic_s: float | None = None

    @property
    def t(self) -> float:
        return self.timeline.t

    def feed(self, samples: Samples, source: str = "", monotonic_s: float | None = None) -> Output:
        if not self.timeline.started:
            self.alarms.state.t = None  # The leap to the source's clock is not time passing.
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

    def finish(self) -> Output:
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
        for closed in closings:
            checked, done = self._sensors.check(closed), 0
            self._belief.skip(closed.skipped)
            while done < len(checked.availability):
                done += self._filter_run(closed, checked, done, output)
        return output

    def _filter_run(self, closed: ClosedSlices, checked: CheckedSlices, first: int, output: Output) -> int:
        """Returns how many slices it did. It stops if an alarm changes that signals took for unchanged."""
        signals, observer, board = self._signals, self.profile.observer, self.alarms
        count = 1 if signals.read_beliefs else min(self._run_slices, len(checked.availability) - first)
        causes, beliefs = board.causes, self._belief.beliefs

        def measure(count: int) -> Run:
            readings, stop = checked.readings, first + count
            if count < len(checked.availability):
                readings = {name: series.of_slices(first, stop) for name, series in readings.items()}
            edges_s, availability = closed.edges_s[first : stop + 1], checked.availability[first:stop]
            slice_s, features = self.profile.slice_s, self.profile.features
            return signals.measure(Run(edges_s, readings, availability, slice_s, features, causes, beliefs))

        before = signals.save() if signals.read_alarms and count > 1 else None
        run = measure(count)
        bounds = closed.bounds[first : first + count + 1].tolist()
        for index, (observed, quoted) in enumerate(
            zip(observer.observe(run), observer.quoted(run), strict=True)
        ):
            t, in_service = run.edges_s[index + 1], run.availability[index].in_service
            faults, conditions = checked.faults[first + index], run.conditions.get(index, {})
            evidence, conditions = self._believe(observed, quoted, faults, conditions, in_service)
            if not in_service:
                run.status[index]["service"] = "out_of_service"
            elif self._is_blind(run.availability[index].live):
                run.status[index]["signal"] = "none"
            if self.profile.prior.particles:
                run.status[index]["effective_sample_size"], conditions[LOST_TRACK] = self._belief.sampling()
            beliefs_now, probabilities = self._belief.beliefs, self._belief.probabilities()
            rows = slice(bounds[index], bounds[index + 1])
            self.latest = Slice(
                t,
                evidence,
                beliefs_now,
                probabilities,
                run.status[index],
                run.features,
                index,
                closed.samples,
                rows,
            )
            output.slices.append(self.latest)
            board.quiet = self.quiet or not in_service
            if buttons := checked.buttons.get(first + index):
                output.events.extend(self._obey_buttons(buttons, conditions, t))
            output.events.extend(
                board.judge(t, probabilities if evidence else None, conditions, self._belief)
            )
            if before is not None and board.causes is not causes and index + 1 < count:
                signals.restore(before)
                measure(count := index + 1)
                self._run_slices = (
                    count  # So that an alarm that changes often costs little measuring in vain.
                )
                break
        self._run_slices = min(2 * self._run_slices, MAX_RUN_SLICES)
        self._blamed = run.blamed.get(count - 1, _NOT_BLAMED)
        self.counters["slices"] += count
        return count

    def _channels_of(self, feed: Feed) -> Sequence[str]:
        return self.timeline.channels_of(feed)

    def _is_blind(self, live: Set[str]) -> bool:
        if live is not self._live:
            self._live, self._blind = live, self.profile.missing_channels(live) is not None
        return self._blind

    def _believe(
        self,
        observed: Observed,
        quoted: dict[str, float],
        faults: Sequence[str],
        conditions: dict[str, list[str]],
        in_service: bool,
    ) -> tuple[Evidence, dict[str, list[str]]]:
        """One step of the filter. Returns the evidence that it took, and all the health conditions."""
        if not in_service:
            return self._belief.step({}, quoted), {}
        if SENSOR_FAULT in conditions:
            self.counters["stuck_slices"] += 1
        if faults:
            conditions[SENSOR_FAULT] = [*faults, *conditions.get(SENSOR_FAULT, ())]
        try:
            return self._belief.step(observed, quoted), conditions
        except ImpossibleEvidence:
            self.counters["impossible_evidence"] += 1
            reason = "the model calls these readings impossible, so they are skipped"
            conditions.setdefault(SENSOR_FAULT, []).append(reason)
            return self._belief.step({}, {}), conditions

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
