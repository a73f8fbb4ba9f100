"""Running a local program: no shell, and always a time limit."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


class Program:
    def __init__(
        self, command: Sequence[str], folder: Path, timeout_s: float, explains: bool = False
    ) -> None:
        """One that `explains` gives the cause of a failure as its output. Other output goes to the log."""
        self._command, self._folder, self._timeout_s, self._explains = command, folder, timeout_s, explains
        self._running_group: int | None = None

    @property
    def exists(self) -> bool:
        name = self._command[0]
        return shutil.which(self._folder / name if "/" in name else name) is not None

    def run(self, standard_input: bytes) -> str | None:
        """Why it failed. That never holds the arguments, which may hold a token."""
        try:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if self._explains else 2,
                stderr=subprocess.DEVNULL if self._explains else None,
                cwd=self._folder,
                start_new_session=True,
            )
        except OSError as error:
            return f"cannot be started: {error.strerror}"
        self._running_group = process.pid
        try:
            output, _ = process.communicate(standard_input, self._timeout_s)
        except subprocess.TimeoutExpired:
            self.kill()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=1)
            return f"was stopped at its time limit of {self._timeout_s:g} s"
        finally:
            self._running_group = None
        if not process.returncode:
            return None
        return (output or b"").decode(errors="replace").strip() or f"ended with status {process.returncode}"

    def kill(self) -> None:
        """End the present run, with all that it has started."""
        if group := self._running_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
