"""A site's monitors as Home Assistant is to see them, and the erasing of those that have left the config."""

from collections.abc import Mapping

from edge.alarms.spec import AlarmSpec
from edge.alarms.system import SYSTEM
from edge.core.documents import convert, read_toml
from edge.daemon.site import Site
from edge.mqtt.home_assistant import AlarmOutline, Discovery, MonitorOutline
from edge.profiles.loading import SHIPPED, profile_path
from edge.profiles.status import StatusTable
from edge.storage.records import Checkpoint


def discovery_messages(discovery: Discovery, site: Site, saved: Mapping[str, Checkpoint]) -> dict[str, bytes]:
    """By topic. An empty one removes an entity."""
    messages = discovery.messages(MonitorOutline(SYSTEM, _outlines(site.system.alarms.specs), {}, None))
    for name, monitor in site.monitors.items():
        profile = monitor.profile
        messages |= discovery.messages(
            MonitorOutline(name, _outlines(profile.alarms), profile.status, profile.name)
        )
    changed = {
        name: checkpoint.alarms
        for name, checkpoint in saved.items()
        if name not in site.members or checkpoint.alarms.keys() - site.members[name].alarms.specs.keys()
    }
    status = _known_status(site) if changed else {}
    erasures: dict[str, bytes] = {}
    for name, alarm_names in changed.items():
        # A checkpoint has only the alarms' names, so take every entity that the monitor can have had.
        alarms = dict.fromkeys(alarm_names, AlarmOutline(has_probability=True, life_safety=False))
        former = discovery.messages(MonitorOutline(name, alarms, status, ""))
        erasures |= {topic: b"" for topic in former if topic not in messages}
    # Erasures go first, to free the entity ids of what takes their place.
    return erasures | messages


def _known_status(site: Site) -> StatusTable:
    shipped = (read_toml(profile_path(name)).get("status", {}) for name in SHIPPED)
    tables = [convert(table, StatusTable, "a shipped profile") for table in shipped]
    tables += [monitor.profile.status for monitor in site.monitors.values()]
    return {key: spec for table in tables for key, spec in table.items() if spec.icon}


def _outlines(specs: Mapping[str, AlarmSpec]) -> dict[str, AlarmOutline]:
    return {name: AlarmOutline(spec.node is not None, spec.life_safety) for name, spec in specs.items()}
