"""Running a local program: no shell, and always a time limit."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def overran(timeout_s: float) -> str:
    return f"was stopped at its time limit of {timeout_s:g} s"


class Program:
    """Its output goes to the log."""

    def __init__(self, command: Sequence[str], folder: Path, timeout_s: float) -> None:
        self._command, self._folder, self._timeout_s = command, folder, timeout_s
        self._running_group: int | None = None

    @property
    def exists(self) -> bool:
        name = self._command[0]
        return shutil.which(self._folder / name if "/" in name else name) is not None

    def run(self, standard_input: bytes) -> str | None:
        """Why it failed. That never holds the arguments, which may hold a token."""
        try:
            process = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=2, cwd=self._folder, start_new_session=True
            )
        except OSError as error:
            return f"cannot be started: {error.strerror}"
        self._running_group = process.pid
        try:
            process.communicate(standard_input, self._timeout_s)
        except subprocess.TimeoutExpired:
            self.kill()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=1)
            return overran(self._timeout_s)
        finally:
            self._running_group = None
        return f"ended with status {process.returncode}" if process.returncode else None

    def kill(self) -> None:
        """End the present run, with all that it has started."""
        if group := self._running_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
