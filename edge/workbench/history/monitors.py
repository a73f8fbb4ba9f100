"""What it takes to read a monitor's logged rows, and the database does not hold."""

from collections.abc import Mapping
from typing import NamedTuple

from edge.alarms.spec import AlarmSpec
from edge.config.site import Config
from edge.control.status import AlarmReport, SiteStatus
from edge.profiles.status import IMPLIED_STATUS, StatusTable


class MonitorInfo(NamedTuple):
    about: str = ""
    slice_s: float = 0.0
    status: StatusTable = IMPLIED_STATUS
    alarms: Mapping[str, AlarmReport | AlarmSpec] = {}


class SiteInfo(NamedTuple):
    name: str
    monitors: Mapping[str, MonitorInfo]
    """Without `system`."""


def configured_site(config: Config) -> SiteInfo:
    profiles = {plan.name: plan.profile for plan in config.monitors}
    return SiteInfo(
        config.site,
        {name: MonitorInfo(p.about, p.slice_s, p.status, p.alarms) for name, p in profiles.items()},
    )


def running_site(status: SiteStatus) -> SiteInfo:
    monitors = {
        name: MonitorInfo(one.about, one.slice_s, status.status_tables[one.status_table], one.alarms)
        for name, one in status.monitors.items()
        if one.slice_s
    }
    return SiteInfo(status.site, monitors)
