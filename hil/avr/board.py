"""An emulated Arduino that runs the reference firmware. Its time passes only as it is given samples."""

import math
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, Self

from edge.core.errors import InputError
from firmware_bridge.samples import Samples
from hil.avr.toolchain import built_folder
from hil.avr.wiring import CIRCUITS


class Board:
    """Feet are in ADC counts, acceleration in g, valve signals in per cent and switches 0 or 1."""

    def __init__(self, program: Literal["foot", "valve"], channels: Sequence[str]) -> None:
        self._circuit = CIRCUITS[program]
        if unwired := [name for name in channels if name not in self._circuit.channels]:
            inputs = ", ".join(self._circuit.channels)
            raise InputError(f'the {program} firmware has no input for "{unwired[0]}". It reads {inputs}.')
        self._channels = frozenset(channels)
        self._time_us: int | None = None
        folder = built_folder()
        self._host = subprocess.Popen(
            [folder / "host", folder / f"{program}.elf"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, samples: Samples) -> bytes:
        """Holds each row on the pins until the next is due. Returns what the UART sent meanwhile."""
        commands = []
        for t, values in zip(samples.t.tolist(), samples.values.tolist(), strict=True):
            time_us = round(t * 1e6)
            if self._time_us is not None:
                commands.append(f"run {max(0, time_us - self._time_us)}")
            self._time_us = time_us
            pairs = zip(samples.channels, values, strict=True)
            readings = {
                name: value for name, value in pairs if name in self._channels and not math.isnan(value)
            }
            levels = self._circuit.levels(readings)
            mask = sum(1 << pin for pin in levels.grounded_pins)
            commands.append(f"wire {' '.join(f'{mv:.0f}' for mv in levels.millivolts)} {mask}")
        self._send(*commands, "take")
        assert self._host.stdout
        for line in self._host.stdout:
            if line.startswith("uart "):  # libsimavr prints notes of its own.
                return bytes.fromhex(line.removeprefix("uart "))
        raise ChildProcessError("the emulated firmware has crashed")

    def reset(self) -> None:
        self._send("reset")

    def hang(self) -> None:
        """Stops the program's main loop, which leaves the rest to its watchdog."""
        self._send("hang")

    def close(self) -> None:
        self._host.kill()
        self._host.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, *commands: str) -> None:
        with suppress(BrokenPipeError):  # The next `run` gets no answer, and says so.
            print(*commands, sep="\n", file=self._host.stdin, flush=True)
