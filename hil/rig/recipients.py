"""A scenario's `[[notify]]` steps on a real daemon: programs that add each message to a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from edge.core.messages import Event
from hil.rig.scenario import NotifyStep
from hil.rig.seen import TimedMessage

_SCRIPT = 'test ! -e "$0.down" && cat >> "$0"'


class Recipients:
    def __init__(self, steps: Sequence[NotifyStep], folder: Path) -> None:
        self.messages: list[TimedMessage] = []
        self._files = {step: folder / f"notify-{number}.jsonl" for number, step in enumerate(steps, 1)}
        self._lines_read = dict.fromkeys(steps, 0)

    def tables(self) -> Iterator[dict[str, Any]]:
        return (step.table(["sh", "-c", _SCRIPT, path.name]) for step, path in self._files.items())

    def switch(self, now_s: float) -> None:
        for step, path in self._files.items():
            if step.down and step.down.covers(now_s):
                Path(f"{path}.down").touch()
            elif step.down:
                Path(f"{path}.down").unlink(missing_ok=True)

    def collect(self, now_s: float) -> None:
        for step, path in self._files.items():
            lines = path.read_bytes().split(b"\n")[self._lines_read[step] : -1] if path.exists() else []
            self._lines_read[step] += len(lines)
            self.messages += (
                TimedMessage(now_s, msgspec.json.decode(n, type=Event), step.name) for n in lines
            )
