"""What a valid config may still lack on this computer. Nothing is opened or connected to."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from edge.config.site import Config
from edge.config.sources import check_source
from edge.core.errors import InputError
from edge.mqtt.settings import load_password, load_tls
from edge.notify.preflight import cautions as notify_cautions
from edge.storage.reader import Reader
from firmware_bridge.settings import SourceSettings

SERVICE_FOLDER = Path("/etc/edgemon")


def cautions(config: Config) -> Iterator[str]:
    """Raises InputError for what `edgemon run` would refuse."""
    if mqtt := config.mqtt:
        load_tls(mqtt, config.folder)
        if mqtt.password_credential and "CREDENTIALS_DIRECTORY" not in os.environ:
            yield f'the credential "{mqtt.password_credential}" can be read only under systemd.'
        else:
            load_password(mqtt, config.folder)
        if mqtt.password_file and (config.folder / mqtt.password_file).stat().st_mode & 0o007:
            yield f"every user can read {mqtt.password_file}. Run: chmod o-rwx {mqtt.password_file}"
        if mqtt.protocol == "3.1.1":
            yield "under MQTT 3.1.1 a broker cannot say that its ACL has refused an event."
    elif not config.notify:
        yield "there is no [mqtt] and no [[notify]], so nobody will be told of an alarm."
    for source in config.sources:
        check_source(source, config.mqtt)
        yield from _source_cautions(source, config.folder)
    yield from notify_cautions(config.notify, config.heartbeat, config.path)
    database = config.paths.database
    if not os.access(next(folder for folder in database.parents if folder.exists()), os.W_OK):
        yield f"this user cannot write to {database.parent}. The daemon's user must be able to."
    if database.exists():
        try:
            Reader(database).monitors()
        except InputError as error:
            yield str(error)


def _source_cautions(source: SourceSettings, folder: Path) -> Iterator[str]:
    if source.link in ("device", "path") and not (folder / source.location).exists():
        yield f"{source.location} is not there now. The daemon will wait for it."
    if source.topic and source.format == "frames":
        yield f'source "{source.name}" expects binary frames. For JSON, set format = "jsonl".'
    if source.command:
        program = source.command[0]
        if not shutil.which(folder / program if "/" in program else program):
            yield f"{source.location} cannot be run. There is no shell: list each argument by itself."
        elif folder == SERVICE_FOLDER and any(
            word.startswith(("/home/", "/root/")) for word in source.command
        ):
            yield f"the service cannot see /home or /root. Move what {source.location} needs to /usr/local."
