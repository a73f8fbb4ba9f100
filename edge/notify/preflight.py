"""What the notification channels lack on this computer. Nothing is sent."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from edge.core.errors import InputError
from edge.notify.apprise_process import AppriseProcess
from edge.notify.program import Program
from edge.notify.senders import UrlSender
from edge.notify.settings import HeartbeatSettings, NotifySettings


def cautions(
    tables: Mapping[str, NotifySettings], heartbeat: HeartbeatSettings | None, config: Path
) -> Iterator[str]:
    """Raises InputError for a URL that could never be sent to."""
    folder = config.absolute().parent
    commands = [table.command for table in (*tables.values(), heartbeat) if table and table.command]
    for command in commands:
        if not Program(command, folder, 0).exists:
            yield f'the command "{command[0]}" cannot be run. There is no shell: list each argument apart.'
    apprise = AppriseProcess(folder)
    try:
        for name, table in tables.items():
            if table.url_credential and "CREDENTIALS_DIRECTORY" not in os.environ:
                yield f'the credential "{table.url_credential}" can be read only under systemd.'
            elif not table.command and (problem := UrlSender(table, folder, apprise).check()):
                raise InputError(f'{config}: notify "{name}": {problem}.')
    finally:
        apprise.kill()
    holders = (folder / t.url_file if t.url_file else config for t in tables.values() if t.url or t.url_file)
    for path in dict.fromkeys(holders):
        if path.stat().st_mode & 0o004:
            yield f"every user can read the URL in {path}. Run: chmod o-rwx {path}"
    if tables and all(table.after_s for table in tables.values()):
        first_s = min(table.after_s or 0 for table in tables.values())
        yield f"no [[notify]] is told until {first_s:g} s after an alarm."
