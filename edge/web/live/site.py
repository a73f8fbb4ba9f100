"""What the page knows of the site's monitors, whether or not the daemon answers."""

from pathlib import Path

from edge.config.site import load_config
from edge.core.errors import InputError
from edge.web.live.poller import StatusPoller
from edge.workbench.history.monitors import MonitorInfo, SiteInfo, configured_site, running_site


def site_info(poller: StatusPoller, config: Path) -> SiteInfo:
    """The daemon's word comes first, because the config may have been edited since it started."""
    status = poller.last_report
    return running_site(status) if status else configured_site(load_config(config))


def monitor_info(poller: StatusPoller, config: Path, name: str) -> MonitorInfo:
    """Its beliefs can be drawn even while the config is half edited."""
    try:
        return site_info(poller, config).monitors.get(name, MonitorInfo())
    except InputError:
        return MonitorInfo()
