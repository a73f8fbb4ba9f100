"""A config file, checked as a whole."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from edge.alarms.system import SYSTEM, system_alarms
from edge.config.findings import with_model
from edge.config.monitors import LoadedProfiles, MonitorPlan, MonitorTable, plan_monitors
from edge.config.paths import ControlSettings, Paths, paths_in
from edge.config.quiet_hours import QuietHours
from edge.core.documents import convert, read_toml
from edge.core.errors import InputError, suggest
from edge.mqtt.settings import MqttSettings
from edge.mqtt.topics import check_name
from edge.notify.settings import HeartbeatSettings, NotifySettings, by_name
from edge.profiles.profile import Profile
from edge.storage.settings import StorageSettings
from firmware_bridge.settings import SourceSettings

EVERY_MONITOR = "all"


class _ConfigFile(msgspec.Struct, forbid_unknown_fields=True):
    site: str
    signal_packages: tuple[str, ...] = ()
    storage: StorageSettings = StorageSettings()
    control: ControlSettings = ControlSettings()
    mqtt: MqttSettings | None = None
    source: tuple[SourceSettings, ...] = ()
    monitor: tuple[MonitorTable, ...] = ()
    quiet_hours: tuple[QuietHours, ...] = ()
    notify: tuple[NotifySettings, ...] = ()
    heartbeat: HeartbeatSettings | None = None
    page_url: str | None = None

    def __post_init__(self) -> None:
        if self.page_url is not None and not re.fullmatch(r"https?://[^\s?@]+", self.page_url):
            raise ValueError(
                'page_url is the page\'s address, such as "http://flat-12.local:8321/". '
                "It goes into every message, so leave out any token or password."
            )


@dataclass(frozen=True)
class Config:
    path: Path
    site: str
    paths: Paths
    storage: StorageSettings
    mqtt: MqttSettings | None
    sources: tuple[SourceSettings, ...]
    monitors: tuple[MonitorPlan, ...]
    groups: Mapping[str, tuple[str, ...]]
    """Their members, `all` included."""
    quiet_hours: tuple[QuietHours, ...]
    notify: Mapping[str, NotifySettings]
    """By the channel's name."""
    page_url: str | None
    heartbeat: HeartbeatSettings | None

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    @property
    def shared_sources(self) -> list[str]:
        """Those whose death the `system` monitor reports."""
        return list(dict.fromkeys(f.source for plan in self.monitors for f in plan.feeds if f.shared))

    def members(self, names: Iterable[str]) -> set[str]:
        """The monitors that these names of monitors and groups stand for."""
        return {member for name in names for member in self.groups.get(name, (name,))}

    def profiles_on(self, source: str) -> list[Profile]:
        return _profiles_on(source, self.monitors)


def load_config(path: Path) -> Config:
    return config_from_document(read_toml(path), path)


def config_from_document(
    document: dict[str, Any], path: Path, loaded: LoadedProfiles | None = None
) -> Config:
    """Configs of one folder may share `loaded`, and so load each profile once."""
    if "slice_s" in document:
        raise InputError(
            f"{path}: is a profile, not a config. Write a config for it with: edgemon init {path}"
        )
    for table in ("source", "monitor", "quiet_hours", "notify"):
        if isinstance(document.get(table), dict):
            raise InputError(f"{path}: write [[{table}]] with double brackets: there may be several.")
    file = convert(document, _ConfigFile, str(path))
    check_name(file.site, f"{path}: site")
    if not file.monitor:
        raise InputError(f"{path}: has no [[monitor]]. `edgemon init PROFILE` writes a config to start from.")
    for source in file.source:
        check_name(source.name, f"{path}: source")
    _refuse_duplicates((source.name for source in file.source), f"{path}: two sources have the name")
    _refuse_duplicates(
        (source.port for source in file.source if source.port), f"{path}: two sources have the port"
    )
    _refuse_duplicates((n.name for n in file.notify if n.name), f"{path}: two [[notify]] have the name")
    monitors = plan_monitors(
        file.monitor,
        {source.name: source for source in file.source},
        path,
        file.signal_packages,
        {} if loaded is None else loaded,
    )
    _refuse_duplicates((plan.name for plan in monitors), f"{path}: two monitors have the name")
    config = Config(
        path,
        file.site,
        paths_in(document, path),
        file.storage,
        file.mqtt,
        tuple(_for_monitors(source, monitors, path) for source in file.source),
        monitors,
        _groups(monitors, path),
        file.quiet_hours,
        by_name(file.notify),
        file.page_url,
        file.heartbeat,
    )
    _check_references(config)
    return config


def _refuse_duplicates(names: Iterable[str], complaint: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f'{complaint} "{name}". Give each its own.')


def _for_monitors(source: SourceSettings, monitors: Sequence[MonitorPlan], path: Path) -> SourceSettings:
    profiles = _profiles_on(source.name, monitors)
    if not profiles:
        raise InputError(f'{path}: no monitor uses source "{source.name}". Add one, or remove it.')
    feeds = (feed for plan in monitors for feed in plan.feeds if feed.source == source.name)
    if not source.is_modbus and any(feed.on_change for feed in feeds):  # A polled unit must answer.
        return msgspec.structs.replace(source, on_change=True)
    return with_model(source, profiles, str(path)) if source.gives_slices else source


def _profiles_on(source: str, monitors: Iterable[MonitorPlan]) -> list[Profile]:
    return [plan.profile for plan in monitors if any(feed.source == source for feed in plan.feeds)]


def _groups(monitors: tuple[MonitorPlan, ...], path: Path) -> dict[str, tuple[str, ...]]:
    groups: dict[str, list[str]] = {}
    for plan in monitors:
        for group in dict.fromkeys((EVERY_MONITOR, *plan.groups)):
            groups.setdefault(group, []).append(plan.name)
    for group in groups:
        check_name(group, f"{path}: group")
    for name in (SYSTEM, *groups):
        if name in groups[EVERY_MONITOR] or (name == SYSTEM and name in groups):
            taken_by = "the daemon's own alarms" if name == SYSTEM else "a group"
            raise InputError(f'{path}: the name "{name}" is taken by {taken_by}. Choose another.')
    return {group: tuple(members) for group, members in groups.items()}


def _check_references(config: Config) -> None:
    targets = [*config.groups, *config.groups[EVERY_MONITOR]]
    alarms = {*system_alarms(config.shared_sources), *(a for p in config.monitors for a in p.profile.alarms)}
    for table, names, known in (
        *(("quiet_hours: monitors", period.monitors, targets) for period in config.quiet_hours),
        *(("notify: monitors", notify.monitors, [SYSTEM, *targets]) for notify in config.notify.values()),
        *(("notify: alarms", notify.alarms, sorted(alarms)) for notify in config.notify.values()),
    ):
        for name in names:
            if name not in known:
                raise InputError(f'{config.path}: {table}: "{name}" is not defined. {suggest(name, known)}')
    if config.paths.database.is_dir() or config.paths.database == config.path.resolve():
        raise InputError(f'{config.path}: storage: path must name a file of its own, such as "monitor.db".')
