"""From the deciding byte to a web service on loopback, through the real daemon and Apprise.

Run it as `python -m benchmarks.notify`. It prints Markdown, and exits with 1 if the target is missed.
"""

import compileall
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

import click
import tomli_w

from benchmarks.pipeline import row
from benchmarks.pipeline_parts import Figure, peak_mib
from hil.commands.demo_carers import Carers
from hil.pty_port import PtyPort
from tests.support.broker import wait_until
from tests.support.daemon import Daemon
from tests.support.tank import HIGH, LOW, TANK


def measure(folder: Path, alarms: int) -> list[Figure]:
    (folder / "tank.toml").write_text(TANK)
    with closing(Carers()) as carers, closing(PtyPort(folder / "gauge")) as port:
        source = {
            "name": "gauge",
            "port": "gauge",
            "format": "csv",
            "columns": ["t", "level"],
            "timeout_s": 600,
        }
        monitor = {"name": "tank", "source": "gauge", "profile": "tank.toml"}
        config = {
            "site": "bench",
            "source": [source],
            "monitor": [monitor | {"alarms": {"leak": {"chatter_limit": 1000}}}],
            "notify": [carers.notify_tables("leak")[0] | {"events": ["raised"]}],
        }
        daemon, delays_s = Daemon(folder, tomli_w.dumps(config)).start(), []
        try:
            time.sleep(3)  # The URL is checked first.
            for first in range(0, 10 * alarms, 10):
                # The third low slice raises the alarm, and the row after it closes that slice.
                levels = [HIGH] * 6 + [LOW] * 3
                port.write("".join(f"{first + t},{level}\n" for t, level in enumerate(levels)).encode())
                wait_until(lambda t=first + 8: daemon.status().t["tank"] >= t)
                if daemon.status().monitors["tank"].alarms["leak"].active:
                    raise click.ClickException("the alarm came before the deciding byte.")
                written_s = time.monotonic()
                port.write(f"{first + 9},{HIGH}\n".encode())
                wait_until(carers.news, "the message")
                delays_s.append(time.monotonic() - written_s)
                wait_until(lambda: not any(channel.waiting for channel in daemon.status().notify.values()))
            memory_mib, apprise_mib = map(peak_mib, [daemon.process.pid, *daemon.children()])
        finally:
            daemon.kill()
    name = f"deciding byte to the service, {alarms} alarms"
    return [
        Figure(f"{name}: median", statistics.median(delays_s), "s"),
        Figure(f"{name}: worst", max(delays_s), "s", at_most=2),
        Figure("the daemon's peak resident memory", memory_mib, "MiB", at_most=50),
        Figure("that of the process which keeps Apprise loaded", apprise_mib, "MiB"),
    ]


@click.command(help=__doc__)
@click.option("--alarms", type=click.IntRange(1, 1000), default=20, show_default=True)
def main(alarms: int) -> None:
    for package in ("edge", "firmware_bridge"):  # As pip does, except for an editable install.
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        figures = measure(Path(folder), alarms)
    print("| measurement | result | target |\n|---|--:|--:|", *map(row, figures), sep="\n")
    if any(figure.is_missed for figure in figures):
        raise click.ClickException("a target is missed.")


if __name__ == "__main__":
    main()
