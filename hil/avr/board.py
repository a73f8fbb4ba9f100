"""An emulated AVR board. Its time passes only as it is given samples."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from edge.core.errors import InputError
from firmware_bridge.samples import Samples
from hil.avr.firmware import Firmware, load_firmware
from hil.avr.toolchain import built_host


class Board:
    """`program` is "foot", "valve", the path of a firmware's description, or that description."""

    def __init__(self, program: str | Firmware, channels: Sequence[str]) -> None:
        firmware = self._firmware = load_firmware(program, Path())
        if unwired := [name for name in channels if name not in firmware.inputs]:
            inputs = ", ".join(firmware.inputs)
            raise InputError(f'the firmware has no input for "{unwired[0]}". It reads {inputs}.')
        self._channels = frozenset(channels)
        self._time_us: int | None = None
        numbers = (
            firmware.clock_hz,
            firmware.supply_mv,
            firmware.aref_mv or firmware.supply_mv,
            firmware.uart,
        )
        wires = (f"{-1 if w.adc is None else w.adc}:{(w.pin or 'P-0')[1:]}" for w in firmware.wires)
        self._host = subprocess.Popen(
            [built_host(), firmware.file, firmware.part, *(f"{n:.0f}" for n in numbers), *wires],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            errors="replace",
        )
        if (answer := self._answer("ready", "refused ")) != "ready":
            self.close()
            reason = answer.removeprefix("refused ") or f"simavr cannot load {firmware.file}"
            raise InputError(f"firmware: {reason}.")

    def run(self, samples: Samples, until_s: float | None = None) -> bytes:
        """Holds each row on the pins until the next is due. Returns what the UART sent meanwhile."""
        columns = zip(samples.channels, samples.values.T, strict=True)
        readings = {name: column for name, column in columns if name in self._channels}
        levels = self._firmware.levels(readings, len(samples)).round().astype(int)
        commands = []
        for t, row in zip(samples.t.tolist(), levels.tolist(), strict=True):
            commands += [self._pass_time(t), f"wire {' '.join(map(str, row))}"]
        self._send(*commands, "" if until_s is None else self._pass_time(until_s), "take")
        if not (answer := self._answer("uart")):
            raise ChildProcessError("the emulated firmware has crashed")
        return bytes.fromhex(answer.removeprefix("uart"))

    def reset(self) -> None:
        self._send("reset")

    def hang(self) -> None:
        """Stops the reference firmware's main loop, which leaves the rest to its watchdog."""
        self._send("hang")

    def close(self) -> None:
        self._host.kill()
        self._host.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _pass_time(self, until_s: float) -> str:
        before_us, self._time_us = self._time_us, round(until_s * 1e6)
        return "" if before_us is None else f"run {max(0, self._time_us - before_us)}"

    def _send(self, *commands: str) -> None:
        with suppress(BrokenPipeError):  # The next `run` gets no answer, and says so.
            print(*commands, sep="\n", file=self._host.stdin, flush=True)

    def _answer(self, *starts: str) -> str:
        """libsimavr prints notes of its own between the answers."""
        assert self._host.stdout
        return next((line.strip() for line in self._host.stdout if line.startswith(starts)), "")
