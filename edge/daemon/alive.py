"""What the daemon knew a second ago, for the next one after a crash.

A checkpoint in the database may be 90 s old. That is too old to time an outage, or to know that someone who
now lies on the floor was upright a moment before. This file is never synced: the kernel keeps it through a
crash of the daemon, though not through a power cut.
"""

import os
import queue
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.core import state
from edge.core.errors import InputError
from edge.storage.records import Checkpoint, Stamp
from edge.storage.settings import FILE_MODE


class Alive(msgspec.Struct, frozen=True):
    stamp: Stamp
    checkpoints: list[Checkpoint] = []


def read_alive(path: Path) -> Alive | None:
    with suppress(OSError, InputError):
        return state.load(path.read_bytes(), Alive)
    return None


class AliveFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiting: queue.Queue[Alive] = queue.Queue(2)
        threading.Thread(target=self._work, name="alive", daemon=True).start()

    def write(self, alive: Alive) -> None:
        with suppress(queue.Full):
            self._waiting.put_nowait(alive)

    def _work(self) -> None:
        while alive := self._waiting.get():
            with suppress(OSError):
                # In place: truncating or renaming would make ext4 write it out. An old tail is not read.
                descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT, FILE_MODE)
                try:
                    os.write(descriptor, state.dump(alive, compress=False))  # Its states already are.
                finally:
                    os.close(descriptor)
