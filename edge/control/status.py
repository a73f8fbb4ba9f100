"""What a running daemon says about itself: the reply of `edgemon status --json`, and the `health` topic."""

from typing import Literal

import msgspec

from edge.core.channel_status import ChannelStatus
from edge.core.messages import AlarmStatus, Beliefs
from edge.profiles.status import StatusTable


class AlarmReport(AlarmStatus, frozen=True, kw_only=True, gc=False):
    about: str
    life_safety: bool
    node: str | None
    """None for a health alarm, which has no thresholds either."""
    states: tuple[str, ...]
    button: str | None = None
    """The channel whose press raises it. Such an alarm cannot be shelved."""
    raise_above: float | None
    clear_below: float | None
    shelved_for_s: float | None
    holds: bool
    """Whether its condition holds, even if shelving or quiet hours keep it from being raised."""
    chattering: bool = False
    """Whether the chatter limit keeps it on until its condition has been absent for a while."""
    clears_in_s: float | None = None
    """While its condition is absent but a hold keeps it on."""
    suppressed: bool = False
    """Whether it began while shelved, and will be announced when that ends."""
    marked_false: bool = False
    raised_ago_s: float | None
    action: str | None


class MonitorReport(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    about: str
    alarms: dict[str, AlarmReport]
    t: float
    profile: str | None = None
    """None for `system`."""
    sources: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    quiet: bool = False
    slice_s: float | None = None
    slice_age_s: float | None = None
    """Since a slice was last filtered, with or without evidence. None before the first."""
    has_evidence: bool = False
    status: dict[str, str | float | None] = {}
    status_table: int = 0
    """Its place in `SiteStatus.status_tables`."""
    channels: dict[str, ChannelStatus] = {}
    beliefs: Beliefs = {}
    forecasts: dict[str, float] = {}
    counters: dict[str, int] = {}


class SourceReport(msgspec.Struct, frozen=True, kw_only=True):
    format: str
    location: str
    live: bool
    silent_s: float | None
    """Since its last reading. None before the first."""
    problem: str | None
    note: str | None = None
    """The latest bad input, or what the source has had to work around."""
    samples: int
    """Rows given to its monitors."""
    counters: dict[str, int]


class BrokerReport(msgspec.Struct, frozen=True, kw_only=True):
    address: str
    tls: bool
    connected: bool
    problem: str | None


class NotifyReport(msgspec.Struct, frozen=True, kw_only=True):
    kind: Literal["command", "url"]
    after_s: float
    state: Literal["untried", "working", "retrying", "failing"]
    """Since the daemon started. `failing` raises a health alarm."""
    problem: str | None
    waiting: int
    """Deliveries that have not yet succeeded."""
    delivered_ago_s: float | None


class Health(msgspec.Struct, frozen=True, kw_only=True):
    site: str
    time: str
    uptime_s: float
    healthy: bool
    """Whether every part works. An alarm about what is monitored does not change it."""
    problems: list[str]
    outbox: int
    broker: BrokerReport | None
    notify: dict[str, NotifyReport] = {}
    """By the name of the notification channel."""
    sources: dict[str, SourceReport]
    t: dict[str, float]
    """How far each monitor has filtered."""
    counters: dict[str, dict[str, int]]
    """By part: monitors (summed), storage, mqtt, commands, clock and local_commands."""


class SiteStatus(Health, frozen=True, kw_only=True):
    monitors: dict[str, MonitorReport]
    """`system` comes last."""
    status_tables: tuple[StatusTable, ...] = ({},)
    """Those of the profiles, each once, because thousands of monitors may share one."""
