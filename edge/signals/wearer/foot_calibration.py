"""What a foot sensor reads when empty and when loaded, learned from even strides."""

import itertools
from typing import NamedTuple

import msgspec

from edge.core.arrays import median
from edge.signals.wearer.cells import CELL_S, cell_count


class Span(NamedTuple):
    """Readings with the foot in the air, and with the wearer's weight on it."""

    empty: float
    loaded: float

    @property
    def size(self) -> float:
        return self.loaded - self.empty


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Settings. Shares are of the span."""

    every_s: float = 1.0
    trusted_every_s: float = 4.0
    strides_s: tuple[float, float] = (0.45, 3.2)
    """The shortest and the longest stride."""
    hop_s: float = 0.6
    """Quicker strides are hops or jumps, whose force says nothing of the wearer's weight."""
    flight_s: float = 0.85
    running_peak: float = 2.0
    """Strides up to `flight_s` may be running, whose `loaded` is at most this multiple of the mean load."""
    first_strides: int = 3
    later_strides: int = 2
    """How many even strides give the first span, and how many an update."""
    unevenness: float = 1.4
    """The longest of those strides against the shortest."""
    overdue: float = 1.2
    """The time since the last landing against the longest stride, beyond which stepping has ended."""
    swing_below: float = 0.3
    stance_above: float = 0.6
    shortest_phase_s: float = 0.15
    flat_swing: float = 0.1
    """How far the lowest readings of a swing may lie below `empty`."""
    roughness: float = 0.12
    """The usual change from cell to cell: under 0.08 in steps, about 0.25 in noise."""
    confirmations_together: int = 2
    confirmations_alone: int = 7
    """How often in a row stepping must be found, with and without the other foot stepping too."""
    span_ratio: float = 5.0
    """A span this many times smaller than the other foot's may be noise."""
    trusted_after: int = 15
    """Confirmations, before which an impossible load discards the span instead of being a fault."""
    least_update: float = 0.5
    shuffling_rise: float = 0.04
    shuffling_fall: float = 0.3
    """In shuffling `empty` rises, and `loaded` falls by at least this share of that rise."""
    empty_rate: float = 0.5
    loaded_rates: tuple[float, float] = (0.1, 0.3)
    """The share of the difference that one update takes on: for `loaded`, downwards and upwards."""

    def is_stride(self, seconds: float) -> bool:
        return self.strides_s[0] <= seconds <= self.strides_s[1]

    def is_step(self, stride_s: float) -> bool:
        """Whether the other foot must have landed within this stride."""
        return self.hop_s <= stride_s <= self.strides_s[1]

    @property
    def history_cells(self) -> int:
        return cell_count((self.first_strides + 1) * self.strides_s[1] + self.shortest_phase_s + CELL_S)

    def is_smooth(self, history: list[float], span: Span) -> bool:
        recent = history[-cell_count(self.strides_s[1]) :]
        usual = median(abs(b - a) for a, b in itertools.pairwise(recent))
        return usual < self.roughness * span.size

    def updated(self, span: Span, history: list[float]) -> Span | None:
        """The span moved towards that of the latest strides, if there are such."""
        newest, least = history[-cell_count(2 * self.every_s) :], self.least_update * span.size
        if max(newest) - min(newest) < least or not (seen := self.span_of(history, self.later_strides)):
            return None
        rise, fall = seen.empty - span.empty, span.loaded - seen.loaded
        # In shuffling, the weight left on the swinging foot is missing from the other.
        is_shuffling = rise > self.shuffling_rise * span.size and fall > self.shuffling_fall * rise
        if is_shuffling or seen.size <= least:
            return None
        return Span(span.empty + self.empty_rate * rise, span.loaded - self.loaded_rates[fall <= 0] * fall)

    def span_of(self, history: list[float], strides: int) -> Span | None:
        """The span of the latest strides, if the history ends in so many even and clear-cut ones."""
        recent = sorted(history[-cell_count(self.strides_s[1]) :])
        low, high = recent[len(recent) // 20], recent[-1 - len(recent) // 20]
        if high - low <= 1e-9 * abs(high):
            return None
        lifts_below, lands_above = (low + s * (high - low) for s in (self.swing_below, self.stance_above))
        changes, down = [], True
        for index, cell in enumerate(history):
            if cell < lifts_below if down else cell > lands_above:
                down = not down
                changes.append(index)
        landings = changes[1::2][-strides - 1 :]
        lengths_s = [(b - a) * CELL_S for a, b in itertools.pairwise(landings)]
        if len(lengths_s) < strides or not all(map(self.is_step, lengths_s)):
            return None
        shortest_phase = min(b - a for a, b in itertools.pairwise(changes[-2 * strides - 1 :]))
        if shortest_phase < cell_count(self.shortest_phase_s):
            return None
        longest_s, since_s = max(lengths_s), (len(history) - landings[-1]) * CELL_S
        if longest_s > self.unevenness * min(lengths_s) or since_s > self.overdue * longest_s:
            return None
        cells = sorted(history[landings[0] : landings[-1]])
        span = Span(cells[len(cells) // 7], cells[-1 - len(cells) // 10])
        if longest_s <= self.flight_s:
            weight = self.running_peak * (sum(cells) / len(cells) - span.empty)
            span = Span(span.empty, min(span.loaded, span.empty + weight))
        # A swinging foot rests at its lowest reading for a while, which noise and swaying do not.
        # For someone who walks with a frame, that is only a fifth of the stride.
        return span if span.empty - cells[len(cells) // 30] < self.flat_swing * span.size else None
