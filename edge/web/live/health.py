"""Whether each channel, source and way of telling people works."""

from collections import Counter

import msgspec

from edge.control.status import BrokerReport, MonitorReport, NotifyReport, SiteStatus, SourceReport
from edge.core.channel_status import ChannelStatus
from edge.core.text import plain, sentence

MAX_LISTED = 30
"""Monitors or sources. Those with a problem come first."""


class ChannelRow(msgspec.Struct, frozen=True):
    name: str
    title: str
    is_broken: bool
    status: ChannelStatus


class HealthView(msgspec.Struct, frozen=True):
    problems: list[str]
    uptime_s: float
    outbox: int
    broker: BrokerReport | None
    notify: list[tuple[str, NotifyReport]]
    channel_counts: dict[str, int]
    """How many are working or broken, and how many monitors have heard none."""
    channels: list[tuple[str, list[ChannelRow]]]
    more_monitors: int
    sources: list[tuple[str, SourceReport]]
    more_sources: int


def is_broken(channel: ChannelStatus) -> bool:
    return channel.state != "working" and (channel.expected or channel.state != "never_heard")


def channel_title(name: str, channel: ChannelStatus) -> str:
    return sentence(channel.about or plain(name))


def _judged(monitor: MonitorReport, site: SiteStatus) -> dict[str, ChannelStatus]:
    """Empty while readings arrive but the first slice, which may last minutes, has not ended."""
    is_waiting = monitor.slice_age_s is None and any(site.sources[name].live for name in monitor.sources)
    return {} if is_waiting else monitor.channels


def channel_rows(monitor: MonitorReport, site: SiteStatus) -> list[ChannelRow]:
    channels = _judged(monitor, site).items()
    rows = [ChannelRow(name, channel_title(name, one), is_broken(one), one) for name, one in channels]
    return sorted(rows, key=lambda row: (not row.is_broken, row.status.state != "working"))


def health_view(site: SiteStatus) -> HealthView:
    counts, broken = Counter({"working": 0, "broken": 0, "unheard": 0}), set()
    for name, monitor in site.monitors.items():
        channels = _judged(monitor, site).values()
        for channel in channels:
            if channel.state == "working":
                counts["working"] += 1
            elif is_broken(channel):
                counts["broken"] += 1
                broken.add(name)
        if channels and all(one.state == "never_heard" for one in channels):
            counts["unheard"] += 1
            broken.add(name)
    names = sorted(
        (name for name, one in site.monitors.items() if one.channels), key=lambda n: n not in broken
    )
    sources = sorted(site.sources.items(), key=lambda entry: entry[1].live and not entry[1].problem)
    return HealthView(
        site.problems,
        site.uptime_s,
        site.outbox,
        site.broker,
        list(site.notify.items()),
        counts,
        [(name, channel_rows(site.monitors[name], site)) for name in names[:MAX_LISTED]],
        len(names[MAX_LISTED:]),
        sources[:MAX_LISTED],
        len(sources[MAX_LISTED:]),
    )
