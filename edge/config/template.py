"""A first config for a profile, with the settings that people most often want next as comments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import tomli_w

from edge.core.text import one_line
from edge.mqtt.settings import MqttSettings
from edge.profiles.profile import Profile
from firmware_bridge.settings import MAX_SECONDS, SourceSettings
from firmware_bridge.sources import DEFAULT_TIMEOUT_S

_EXAMPLE_BROKER = """\
host = "127.0.0.1"           # any other host is reached by TLS, unless tls = false
# port = 1883                # 8883 with TLS
# ca_file = "ca.crt"         # for a broker with a certificate of your own
# username = "edgemon"
# password_file = "mqtt-password"
"""


@dataclass(frozen=True)
class Setup:
    """What listening to a device has shown."""

    source: SourceSettings
    broker: MqttSettings | None
    channels: Mapping[str, Mapping[str, object]]


def config_text(profile: Profile, reference: str, setup: Setup | None = None) -> str:
    """`reference` is how the config names the profile."""
    channels = [name for name in profile.channels if name != "in_service"]
    needed = _needed(profile)
    alarm, spec = next(iter(profile.alarms.items()))
    override = f"raise_above = {spec.raise_above}" if spec.node else f"raise_hold_s = {spec.raise_hold_s}"
    source = table_lines(setup.source) if setup else _example_source(profile, needed)
    if not (setup and setup.source.timeout_s) and (timeout_s := slow_timeout_s(profile)):
        source += f"{f'timeout_s = {timeout_s:g}':28} # the silence after which the source counts as dead\n"
    rules = (
        "".join(f"channels.{_key(name)} = {_inline(rule)}\n" for name, rule in setup.channels.items())
        if setup
        else ""
    )
    rules = rules or f'# channels.{_key(needed[0])} = {{ column = "adc0", scale = 1.0, offset = 0.0 }}\n'
    listing = "\n".join(
        _comment(f"  {name}: {profile.channels[name].about}".removesuffix(": ")) for name in channels
    )
    return f"""\
{_comment(profile.about or f"A monitor with the profile {profile.name}")}
# Check this file with `edgemon check FILE`, then start it with `edgemon run FILE`.

site = "my-site"             # topics are edgemon/SITE/...; give each device its own

[storage]
path = "monitor.db"          # relative to this file
# max_mb = 500
# max_days = 365

[mqtt]
{table_lines(setup.broker) if setup and setup.broker else _EXAMPLE_BROKER}\
# home_assistant = true      # announce the alarms to Home Assistant, by MQTT discovery

[[source]]
{source}
# The profile reads these channels, from columns of the same names unless they are mapped:
{listing}
{_comment("It needs " + "; or ".join(", ".join(group) for group in profile.needs) + ".")}
[[monitor]]
name = "{profile.init.monitor}"
source = "sensors"
{tomli_w.dumps({"profile": reference})}\
{rules}\
# alarms.{_key(alarm)}.{override}

# [[notify]]                 # any Apprise URL; or a command, which is given each event as JSON
# url = "ntfys://ntfy.example/my-site"
# after_s = 0                # how long an alarm may stand unacknowledged before this one is told

# [heartbeat]                # runs only while samples are being filtered
# command = ["curl", "-fsS", "https://watcher.example/ping"]
# every_s = 60

# [[quiet_hours]]            # never hold back a life-safety alarm, such as a fall
# from = "22:00"
# to = "07:00"
"""


def _needed(profile: Profile) -> Sequence[str]:
    return profile.needs[0] if profile.needs else [name for name in profile.channels if name != "in_service"]


def _example_source(profile: Profile, needed: Sequence[str]) -> str:
    wire_format = f'format = "{profile.init.format}"'
    return f"""\
name = "sensors"
port = "/dev/ttyACM0"        # `edgemon sniff` lists the ports; `edgemon init --from PORT` fills this table in
baud = 115200
{wire_format:28} # frames (edgemon's firmware), csv, jsonl, witmotion, modbus, modbus-tcp or drb
# For csv without a header line, name the columns in order. t is the device's time in seconds.
# columns = {_inline(["t", *needed])}
"""


def slow_timeout_s(profile: Profile) -> float | None:
    """For a profile whose rows may be further apart than a source allows by default."""
    if profile.slice_s < DEFAULT_TIMEOUT_S:
        return None
    stale_s = min(profile.channels[name].stale_s for name in _needed(profile))
    return min(max(3 * profile.slice_s, min(stale_s, 10 * profile.slice_s)), MAX_SECONDS)


def table_lines(table: msgspec.Struct) -> str:
    """The keys that differ from their defaults, and those that a reader looks for."""
    values = ((field, getattr(table, field.name)) for field in msgspec.structs.fields(table))
    return "".join(
        f"{field.name} = {_inline(value)}\n"
        for field, value in values
        if field.name in ("host", "format") or value not in (field.default, {})
    )


def _inline(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_inline(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")


def _comment(text: str) -> str:
    return f"# {one_line(text)}"


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
