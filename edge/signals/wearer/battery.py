"""The charge of whatever the wearer carries."""

from collections.abc import Mapping

import msgspec

from edge.core.arrays import FloatArray, median
from edge.signals.base import Measured, SliceSignal
from edge.signals.run import Feature, Run, Window

_MOST_VOLTS = 15.0
_NOT_PER_CENT = "which needs scaling to per cent"


class BatteryState(msgspec.Struct):
    reading: float = 100.0
    highest: float = 0.0
    low: bool = False


class Battery(SliceSignal[BatteryState], frozen=True, tag="battery"):
    low_percent: float = 20.0
    recovered_percent: float = 25.0
    possible_percent: tuple[float, float] = (-10.0, 120.0)
    """Gauges overshoot a little at either end."""
    alarm: str = "low_battery"

    def channels(self) -> tuple[str, ...]:
        return ("battery",)

    def features(self) -> Mapping[str, Feature]:
        return {}

    def health_alarms(self) -> tuple[str, ...]:
        return (self.alarm,)

    def new_state(self) -> BatteryState:
        return BatteryState()

    def measure(self, state: BatteryState, run: Run) -> Mapping[str, FloatArray]:
        has_gauge = "battery" in run.availability[-1].fitted or state != BatteryState()
        return super().measure(state, run) if has_gauge else {}

    def measure_slice(self, state: BatteryState, window: Window) -> Measured:
        least, most = self.possible_percent
        if readings := window.values("battery").tolist():
            state.reading = median(readings)
            if least <= state.reading <= most:
                window.status["battery_percent"] = state.reading
                state.highest = max(state.highest, state.reading)
                state.low = state.reading < (self.recovered_percent if state.low else self.low_percent)
        if not least <= state.reading <= most:
            window.report(
                "sensor_fault", f"the battery gauge reads {state.reading:g}, {_NOT_PER_CENT}", ["battery"]
            )
        elif state.low:
            window.report(self.alarm, f"the battery is at {state.reading:.2g} %")
            if state.highest < _MOST_VOLTS:
                window.report(self.alarm, f"or its gauge gives volts or a fraction, {_NOT_PER_CENT}")
        return {}
