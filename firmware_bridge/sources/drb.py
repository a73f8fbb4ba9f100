"""Findings that another program keeps rewriting into a `.drb` file. Each read is one slice."""

import math
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from firmware_bridge.codecs.drb import parse_drb
from firmware_bridge.samples import Samples
from firmware_bridge.settings import FindingsSettings

MAX_FILE_BYTES = 256 * 1024
REREAD_S = 0.05


class DrbSource:
    """A channel per node, holding the index of its state.

    A file cut at a line's end still parses, so it is read twice, to see whether it is growing.
    """

    def __init__(self, settings: FindingsSettings, path: Path, timeout_s: float) -> None:
        self.name = settings.name
        self.timeout_s = timeout_s
        self.counters = Counter(reads=0, missing_files=0, bad_files=0)
        self.problem: str | None = None
        self.note, self.is_open = None, True
        self._path = path
        self._states = settings.states
        self._channels = tuple(settings.states)
        self._slice_s = settings.slice_s
        self._interval_s = settings.interval_s
        self._next_read_s = 0.0
        self._due_s = 0.0
        self._first_read: bytes | None = None

    def fileno(self) -> None:
        return None

    def due_s(self) -> float:
        return self._due_s

    def poll(self, monotonic_s: float) -> list[Samples]:
        if monotonic_s < self._due_s:
            return []
        findings = {}
        try:
            if self._first_read is None:
                self._next_read_s += self._interval_s
                if self._next_read_s <= monotonic_s:
                    self._next_read_s = monotonic_s + self._interval_s
                self._first_read = self._read()
                self._due_s = monotonic_s + min(REREAD_S, self._interval_s / 2)
                return []
            findings = self._findings(self._first_read)
            self.problem = None
        except OSError as error:
            self.counters["missing_files"] += 1
            self.problem = f"{self._path} cannot be read: {error.strerror}."
        except ValueError as error:
            self.counters["bad_files"] += 1
            self.problem = f"{self._path}: {error}"
        self._first_read, self._due_s = None, self._next_read_s
        return [self._next_slice(findings)]

    def close(self) -> None:
        """The file is open only during a read."""

    def _read(self) -> bytes:
        # Without O_NONBLOCK, a FIFO at this path would stop the daemon.
        with open(self._path, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as file:
            return file.read(MAX_FILE_BYTES + 1) or b""

    def _findings(self, content: bytes) -> dict[str, str]:
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"is larger than the limit of {MAX_FILE_BYTES >> 10} KiB.")
        again = self._read()
        if not content or (again != content and again.startswith(content)):
            raise ValueError("is empty or half-written. Write it under another name, then rename it.")
        try:
            return parse_drb(content.decode(), self._states)
        except UnicodeDecodeError:
            raise ValueError("is not UTF-8 text. Save it as UTF-8.") from None

    def _next_slice(self, findings: Mapping[str, str]) -> Samples:
        values = np.full((2, len(self._channels)), math.nan)
        for node, state in findings.items():
            values[0, self._channels.index(node)] = self._states[node].index(state)
        # The second row is empty. It lies at the slice's end, and so closes the slice at once.
        t = (self.counters["reads"] + np.arange(2.0)) * self._slice_s
        self.counters["reads"] += 1
        return Samples(t, self._channels, values)
