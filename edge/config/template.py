"""A first config for a profile, with the settings that people most often want next as comments."""

import json

import tomli_w

from edge.core.text import one_line
from edge.profiles.profile import Profile


def config_text(profile: Profile, reference: str) -> str:
    """`reference` is how the config names the profile."""
    channels = [name for name in profile.channels if name != "in_service"]
    needed = profile.needs[0] if profile.needs else channels
    alarm, spec = next(iter(profile.alarms.items()))
    override = f"raise_above = {spec.raise_above}" if spec.node else f"raise_hold_s = {spec.raise_hold_s}"
    wire_format = f'format = "{profile.init.format}"'
    columns = json.dumps(["t", *needed], ensure_ascii=False)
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
host = "127.0.0.1"           # any other host is reached by TLS, unless tls = false
# port = 1883                # 8883 with TLS
# ca_file = "ca.crt"         # for a broker with a certificate of your own
# username = "edgemon"
# password_file = "mqtt-password"
# home_assistant = true      # announce the alarms to Home Assistant, by MQTT discovery

[[source]]
name = "sensors"
port = "/dev/ttyACM0"        # `edgemon sniff` lists the ports by names that do not change
baud = 115200
{wire_format:28} # frames (edgemon's firmware), csv, jsonl, modbus or drb
# For csv without a header line, name the columns in order. t is the device's time in seconds.
# columns = {columns}

# The profile reads these channels, from columns of the same names:
{listing}
{_comment("It needs " + "; or ".join(", ".join(group) for group in profile.needs) + ".")}
[[monitor]]
name = "{profile.init.monitor}"
source = "sensors"
{tomli_w.dumps({"profile": reference})}\
# channels.{_key(needed[0])} = {{ column = "adc0", scale = 1.0, offset = 0.0 }}
# alarms.{_key(alarm)}.{override}

# [[notify]]                 # is given each event as JSON on standard input
# command = ["logger", "-t", "edgemon"]

# [heartbeat]                # runs only while samples are being filtered
# command = ["curl", "-fsS", "https://watcher.example/ping"]
# every_s = 60

# [[quiet_hours]]            # never hold back a life-safety alarm, such as a fall
# from = "22:00"
# to = "07:00"
"""


def _comment(text: str) -> str:
    return f"# {one_line(text)}"


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
