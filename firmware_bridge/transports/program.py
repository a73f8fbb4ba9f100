"""A program's standard output. It gets a terminal, since programs hold back what they write to a pipe."""

import errno
import os
import signal
import subprocess
import tty
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from firmware_bridge.transports.relay import RelayEnd, SessionError

START_UP_S = 30.0
"""A maker's tool may search for its device first."""
STOP_WAIT_S = 1.0
_DAEMONS_OWN = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "CREDENTIALS_DIRECTORY")


def program_session(command: Sequence[str], folder: Path, end: RelayEnd) -> None:
    errors = b""

    def read_errors() -> bool:
        nonlocal errors
        more = os.read(error_pipe, 65_536)
        errors = (errors + more)[-1024:]
        return bool(more)

    with ExitStack() as stack:
        ours, theirs = os.openpty()
        stack.callback(os.close, ours)
        process = stack.enter_context(_start(command, folder, theirs))
        stack.callback(_stop, process)
        assert process.stderr
        os.set_blocking(error_pipe := process.stderr.fileno(), False)
        try:
            end.pump(ours, {error_pipe: read_errors})
        except OSError as error:
            if error.errno != errno.EIO:  # That is how a terminal ends.
                raise
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_WAIT_S)
        with suppress(BlockingIOError):
            read_errors()
    status = process.returncode
    how = f"ended with status {status}" if status >= 0 else f"was ended by signal {-status}"
    last_line = errors.decode(errors="replace").strip().rpartition("\n")[2][-200:]
    raise SessionError(f"{how}: {last_line!r}" if last_line else how)


def _start(command: Sequence[str], folder: Path, terminal: int) -> subprocess.Popen[bytes]:
    environment = {name: value for name, value in os.environ.items() if name not in _DAEMONS_OWN}
    try:
        tty.setraw(terminal)
        return subprocess.Popen(
            command,
            stdin=terminal,
            stdout=terminal,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment | {"TERM": "dumb", "NO_COLOR": "1"},
            start_new_session=True,
        )
    except OSError as error:
        raise SessionError(f"cannot be run: {error.strerror}") from None
    finally:
        os.close(terminal)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With all that it has started."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_WAIT_S)
