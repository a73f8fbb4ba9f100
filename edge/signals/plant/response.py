"""Whether a control valve's feedback still follows its command, by the valve's own learned response.

The response is a least-squares ARX model of both signals less their running means, so it needs no unit,
sign or zero. Each reading adds its log-likelihood ratio of "frozen" against that model to a CUSUM. The
model is learned at whatever rate the valve is polled, so a score means the same at any rate. A valve
whose dead time or lag spans many readings fits no such model, and gets a second one on means of several.
"""

import math

import msgspec
import numpy as np

from edge.core.arrays import FloatArray, Floats, no_floats
from edge.signals.plant.limits import ResponseLimits

_INPUTS = 4
_FEEDBACK, _COMMAND, _FLAT, _ONE = range(_INPUTS, _INPUTS + 4)
"""A row is the feedback before, the last three commands, and these. `_FLAT` is the change
since the reading before until the row is learned, and then whether it is the third small one running."""
_NOISE_LAG, _MAX_LAG = 0.5, 0.9
"""Of the weight of the feedback before: the most that noise shows, and the most that is believed."""
_RIDGE_FACTORS, _LEAST_RIDGE = 1 + 1e-6 * np.eye(_INPUTS), 1e-100 * np.eye(_INPUTS)
_NO_PRODUCTS = np.zeros((1, 1))


class Model(msgspec.Struct, array_like=True, gc=False):
    weights: tuple[float, float, float, float]
    error: float
    """The standard deviation of a reading about its prediction."""
    explains: bool
    """Whether the command accounts for much of the feedback. At slow polls it may not."""
    command_mean: float
    command_spread: float
    min_swing: float
    """The swing of the command that this valve surely follows."""
    max_evidence: float
    """For one reading. It is small if the feedback often stands still, as a sticky valve's does."""


class Cusum(msgspec.Struct, array_like=True, gc=False):
    """The evidence for a freeze since the feedback was at `origin`."""

    score: float = 0.0
    origin: float = 0.0
    lowest_command: float = 0.0
    highest_command: float = 0.0
    command: float = 0.0
    travel: float = 0.0
    """Of the command."""
    lowest_lagged: float = 0.0
    highest_lagged: float = 0.0

    def add(
        self,
        evidence: float,
        value: float,
        command: float,
        lagged: float,
        model: Model,
        limits: ResponseLimits,
    ) -> None:
        if (score := self.score + evidence) <= 0.0:
            self.score = 0.0
            return
        if not self.score:
            self.origin, self.travel = value, 0.0
            self.command = self.lowest_command = self.highest_command = command
            self.lowest_lagged = self.highest_lagged = lagged
        if command < self.lowest_command:
            self.lowest_command = command
        elif command > self.highest_command:
            self.highest_command = command
        if lagged < self.lowest_lagged:
            self.lowest_lagged = lagged
        elif lagged > self.highest_lagged:
            self.highest_lagged = lagged
        self.travel, self.command = self.travel + abs(command - self.command), command
        if score > 0.5 * limits.threshold:
            # A dead band or stiction must not bring the score so near that one late response trips it.
            swung = (
                self.highest_command - self.lowest_command >= model.min_swing
                and self.travel >= limits.swings * model.min_swing
                and self.highest_lagged - self.lowest_lagged >= limits.lagged_share * model.min_swing
            )
            score = min(score, limits.threshold * (1.5 if swung else 0.5))
        self.score = score


class Response(msgspec.Struct, omit_defaults=True, gc=False):
    model: Model | None = None
    products: FloatArray = msgspec.field(default_factory=lambda: _NO_PRODUCTS)
    """The sums of products of all rows learned, with old ones fading."""
    rows: Floats = msgspec.field(default_factory=no_floats, name="pending")
    """Without their `_ONE`. Not yet learned, as they may turn out to be the start of a freeze."""
    skip: int = 0
    """Readings to pass over. A model that is well founded needs only a sample of them."""
    idle: int = 0
    """Readings that called for no response, less those that did, between 0 and a batch."""
    last: float | None = None
    mean: float = 0.0
    command_mean: float = 0.0
    lagged: float = 0.0
    """The command through the valve's own lag. A sluggish valve hardly moves for a command that jitters."""
    past: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The feedback before and the two commands before, less their means."""
    flat: Cusum = msgspec.field(default_factory=Cusum)
    """For feedback that has all but stopped changing."""
    noisy: Cusum = msgspec.field(default_factory=Cusum)
    """For feedback that is only noise about a level."""
    following: float = 0.0
    """The recent evidence for the model, per reading."""
    averaged: "Averaged | None" = None
    """Only while `model` explains too little."""

    def restart(self) -> None:
        if self.averaged:
            self.averaged = Averaged(self.averaged.response)
            self.averaged.response.restart()
        self.last, self.past, self.flat, self.noisy = None, (0.0, 0.0, 0.0), Cusum(), Cusum()

    def update(
        self, command: float, value: float, step_s: float, band: float, linear: bool, limits: ResponseLimits
    ) -> bool:
        """Whether the feedback is frozen. A change within `band` may be noise.

        A position is `linear`: it must follow at every opening. A flow need only where it has been seen to.
        """
        frozen = self.judge(command, value, band, linear, limits)
        if self.skip and self.model:  # It is well founded.
            if not self.model.explains:
                if self.averaged is None and 0.0 < 2.0 * step_s < limits.average_s:
                    self.averaged = Averaged(Response())
            elif self.averaged and not self.averaged.frozen:
                self.averaged = None
        if self.averaged:
            return self.averaged.update(command, value, step_s, band, linear, limits) or frozen
        return frozen

    def judge(self, command: float, value: float, band: float, linear: bool, limits: ResponseLimits) -> bool:
        if self.last is None:
            self.last, self.mean, self.command_mean, self.lagged = value, value, command, command
        y1, u1, u2 = self.past
        y0, u0, change = value - self.mean, command - self.command_mean, value - self.last
        self.last, self.past = value, (y0, u0, u1)
        behind, self.lagged = self.lagged - command, command
        self.mean += limits.smoothing * y0
        self.command_mean += limits.smoothing * u0
        flat, noisy, model = self.flat, self.noisy, self.model
        if flat.score and abs(value - flat.origin) > band:
            flat.score = 0.0
        asked = abs(u0 if u0 * u0 > u1 * u1 else u1)
        if asked < limits.min_percent or not limits.end_percent < command < 100.0 - limits.end_percent:
            if self.idle < limits.learn_readings:
                self.idle += 1
            return False
        if self.idle:
            self.idle -= 1

        # Every valve runs this twice a slice, so it avoids calls of min and max.
        if model is not None and (linear or self._has_own_model(limits)):
            a, b0, b1, b2 = model.weights
            self.lagged = lagged = command + behind * (_MAX_LAG if a > _MAX_LAG else a if a > 0.0 else 0.0)
            if (error := limits.min_error_share * band) < model.error:
                error = model.error
            residual, flat_change = y0 - a * y1 - b0 * u0 - b1 * u1 - b2 * u2, change / limits.flat_share
            scale, misfit = 0.5 / (error * error), residual * residual
            most = model.max_evidence if asked >= limits.active_share * model.command_spread else 0.0
            evidence = scale * (misfit - flat_change * flat_change) - math.log(limits.flat_share)
            if evidence > 0.0 or flat.score:
                flat.add(most if evidence > most else evidence, value, command, lagged, model, limits)
            if model.explains:
                evidence, least = scale * (misfit - y0 * y0) - limits.drift, -model.max_evidence
                evidence = most if evidence > most else least if evidence < least else evidence
                self.following -= (evidence + self.following) / limits.following_readings
                if noisy.score and abs(self.mean - noisy.origin) > band + error:
                    noisy.score = 0.0
                elif evidence > 0.0 or noisy.score:
                    noisy.add(evidence, self.mean, command, lagged, model, limits)
        if self.skip:
            self.skip -= 1
        else:
            self.rows.fromlist([y1, u0, u1, u2, y0, command, change])
            if len(self.rows) % (limits.learn_readings * _ONE) == 0:
                self._learn(linear, limits)
        return flat.score >= limits.threshold or noisy.score >= limits.threshold

    def _learn(self, linear: bool, limits: ResponseLimits) -> None:
        rows = np.ones((len(self.rows) // _ONE, _ONE + 1))
        rows[:, :_ONE] = np.frombuffer(self.rows, np.float32).reshape(-1, _ONE)
        is_suspect = max(self.flat.score, self.noisy.score) > limits.threshold / 2
        if not (is_suspect or self._is_quiet(rows, linear, limits)):
            changes = np.abs(rows[:, _FLAT])
            usual = max(math.sqrt(changes @ changes / len(rows)) / 2, self.model.error if self.model else 0.0)
            flat = changes <= 2 * limits.flat_share * usual
            rows[:2, _FLAT], rows[2:, _FLAT] = 0.0, flat[2:] & flat[1:-1] & flat[:-2]
            kept = max(0.0, 1 - len(rows) / limits.memory_readings)
            products = kept * self.products + rows.T @ rows
            model = _fitted(products, limits)
            if self.model is None and linear and _is_unresponsive(rows, model, limits):
                if len(rows) < 2 * limits.learn_readings:
                    return
                self.flat = Cusum(limits.threshold, self.mean)  # Frozen from the start.
            else:
                self.products, self.model = products, model
                self.skip = (
                    limits.skipped_readings if products[_ONE, _ONE] >= limits.memory_readings / 2 else 0
                )
                if not model.explains:
                    self.noisy.score = self.following = 0.0
        self.rows = no_floats()

    def _is_quiet(self, rows: FloatArray, linear: bool, limits: ResponseLimits) -> bool:
        """A quiet hour within the dead band would teach that this valve often stands still."""
        if (model := self.model) is None or not (model.explains if linear else self._has_own_model(limits)):
            return False
        spread = math.sqrt(rows[:, 1] @ rows[:, 1] / len(rows))
        return spread < min(limits.active_share * model.command_spread, limits.dead_band_percent / 2)

    def _has_own_model(self, limits: ResponseLimits) -> bool:
        model = self.model
        if model is None or not model.explains:
            return False
        return abs(self.command_mean - model.command_mean) < limits.range_percent

    def could_show_freeze(self, limits: ResponseLimits) -> bool:
        """It has been seen to follow at about this opening, and the command moves often enough to test it."""
        if self.idle < limits.learn_readings and self._has_own_model(limits):
            return True
        return bool(self.averaged and self.averaged.response.could_show_freeze(limits))


class Averaged(msgspec.Struct, array_like=True, gc=False):
    """The response of the means of several readings."""

    response: Response
    frozen: bool = False
    seconds: float = 0.0
    commands: float = 0.0
    values: float = 0.0
    """Their integrals over those seconds."""

    def update(
        self, command: float, value: float, step_s: float, band: float, linear: bool, limits: ResponseLimits
    ) -> bool:
        self.seconds += step_s
        self.commands += step_s * command
        self.values += step_s * value
        if (seconds := self.seconds) >= limits.average_s:
            self.frozen = self.response.judge(
                self.commands / seconds, self.values / seconds, band, linear, limits
            )
            self.seconds = self.commands = self.values = 0.0
        return self.frozen


def _is_unresponsive(rows: FloatArray, model: Model, limits: ResponseLimits) -> bool:
    """A sluggish actuator smooths a jittery command. Unlike noise, its readings are correlated."""
    if model.explains or model.weights[0] > _NOISE_LAG:
        return False
    asked = rows[:, 1:_INPUTS].mean(axis=1).std()
    return bool(asked > limits.dead_band_percent / 2 and rows[:, _FEEDBACK].std() < limits.first_gain * asked)


def _fitted(products: FloatArray, limits: ResponseLimits) -> Model:
    inputs, cross = products[:_INPUTS, :_INPUTS], products[:_INPUTS, _FEEDBACK]
    # The ridge only keeps a ramp, whose inputs are all alike, from making the system singular.
    weights = np.linalg.solve(inputs * _RIDGE_FACTORS + _LEAST_RIDGE, cross)
    sums, total = products[_ONE].tolist(), products.item(_FEEDBACK, _FEEDBACK)
    count = sums[_ONE]
    variance = max(0.0, total - float(weights @ cross)) / (count - _INPUTS)
    without_command = (total - cross.item(0) ** 2 / (inputs.item(0, 0) or 1.0)) / (count - 1)
    chance = 2 * _INPUTS / (count - 2 * _INPUTS)  # What so few readings might explain by luck.
    explained = 1 - variance / without_command - chance if without_command > 0 else 0.0
    spread, min_swing = math.sqrt(inputs.item(1, 1) / count), 2 * limits.dead_band_percent
    flat_share = sums[_FLAT] / count
    if flat_share >= limits.sticky_share:
        min_swing *= limits.swings
    elif explained >= limits.fine_explained:
        min_swing = min(min_swing, 2 * spread)
    return Model(
        weights=tuple(weights.tolist()),
        error=math.sqrt(variance) or 1e-100,
        explains=explained >= limits.min_explained,
        command_mean=sums[_COMMAND] / count,
        command_spread=spread,
        min_swing=min_swing,
        max_evidence=min(limits.max_evidence, -math.log(flat_share or 1e-100)),
    )
