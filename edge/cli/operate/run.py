"""`edgemon run`."""

import logging
import os
import signal
from pathlib import Path

import click

from edge.daemon.inbox import Inbox
from edge.daemon.log import BackgroundHandler


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def run(config: Path) -> None:
    """Run the daemon until SIGTERM or Ctrl-C.

    It reads the sources of CONFIG, logs beliefs and raises alarms.
    """
    inbox = Inbox()
    inbox.stop_on(signal.SIGTERM, signal.SIGINT)
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[BackgroundHandler()])
    # Before numpy is imported: the filter's arrays are too small to gain from threads that spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from edge.config.site import load_config
    from edge.daemon.memory import limit_memory, settle

    limit_memory(site := load_config(config))
    from edge.daemon.loop import Daemon

    daemon = Daemon(site, inbox)
    settle()
    daemon.run()
