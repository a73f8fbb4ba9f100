"""A site's monitors as Home Assistant is to see them, and the erasing of those that have left the config."""

from collections.abc import Mapping

from edge.alarms.spec import AlarmSpec
from edge.alarms.system import SYSTEM
from edge.daemon.site import Site
from edge.mqtt.home_assistant import AlarmOutline, Discovery, MonitorOutline
from edge.storage.records import Checkpoint


def discovery_messages(discovery: Discovery, site: Site, saved: Mapping[str, Checkpoint]) -> dict[str, bytes]:
    """By topic. An empty one removes an entity."""
    messages = discovery.messages(MonitorOutline(SYSTEM, _outlines(site.system.alarms.specs), False, None))
    for name, monitor in site.monitors.items():
        profile = monitor.profile
        protects = any(
            table["kind"] == "protection" for table in profile.document.get("signals", {}).values()
        )
        messages |= discovery.messages(
            MonitorOutline(name, _outlines(profile.alarms), protects, profile.name)
        )
    erasures: dict[str, bytes] = {}
    for name, checkpoint in saved.items():
        if name not in site.members or checkpoint.alarms.keys() - site.members[name].alarms.specs.keys():
            # A checkpoint has only the alarms' names, so take every entity that the monitor can have had.
            alarms = dict.fromkeys(checkpoint.alarms, AlarmOutline(has_probability=True, life_safety=False))
            former = discovery.messages(MonitorOutline(name, alarms, True, ""))
            erasures |= {topic: b"" for topic in former if topic not in messages}
    # Erasures go first, to free the entity ids of what takes their place.
    return erasures | messages


def _outlines(specs: Mapping[str, AlarmSpec]) -> dict[str, AlarmOutline]:
    return {name: AlarmOutline(spec.node is not None, spec.life_safety) for name, spec in specs.items()}
