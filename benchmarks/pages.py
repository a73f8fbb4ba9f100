"""The processor time of every request of both pages, on a usual input and on a large one.

python -m benchmarks.pages [--valves 5000]

The databases hold made-up rows, one a minute for each monitor. The daemon runs, but its source is absent.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import tomli_w

from edge.cli.tables import print_table
from tests.support.broker import wait_until
from tests.support.daemon import Daemon
from tests.support.made_up_log import WEARER, occurrence, store, valve_rows, valves_config, wearer_rows
from tests.support.pages import Served

MEASURE_S = 0.5
STATUS_CALLS = 5
HEADINGS = ["Input", "Request", "ms", "kB"]
Result = list[str | float | None]


def processor_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def timed(name: str, server: Served, requests: Mapping[str, object]) -> Iterator[Result]:
    for path, body in requests.items():
        began_s, used_s, count = time.monotonic(), processor_s(server.process.pid), 0
        while not count or time.monotonic() - began_s < MEASURE_S:
            response, count = server.request(f"/api/{path}", body), count + 1
            assert response.status == 200, response.text
        took_ms = 1000 * (processor_s(server.process.pid) - used_s) / count
        yield [name, path.partition("?")[0], f"{took_ms:,.0f}", f"{len(response.text) / 1000:,.0f}"]
    yield [name, "peak memory, MiB", f"{peak_mib(server.process.pid):.0f}", ""]


def live(name: str, folder: Path, config: str, monitor: str, days: float) -> Iterator[Result]:
    period = f"last_s={days * 86_400}"
    with Daemon(folder, config) as daemon, ExitStack() as stack:
        daemon.status()
        used_s = processor_s(daemon.process.pid)
        for _ in range(STATUS_CALLS):
            daemon.status()
        status_ms = 1000 * (processor_s(daemon.process.pid) - used_s) / STATUS_CALLS
        yield [name, "a poll, in the daemon", f"{status_ms:,.0f}", ""]
        server = stack.enter_context(Served("web", daemon.config))
        wait_until(lambda: server.request("/api/now").status == 200, "the page", 120)
        curves = f"curves?monitor={monitor}&{period}"
        paths = ["now", "last-known", "monitors", f"history?{period}", curves, f"report?{period}"]
        yield from timed(name, server, dict.fromkeys(paths))


def wearer(folder: Path, days: int) -> Iterator[Result]:
    start = datetime.now(UTC) - timedelta(days=days)
    life = [*((60 * n, "reminder", {}) for n in range(1, 30)), (1800, "cleared", {})]
    falls = [
        e
        for n in range(4 * days)
        for e in occurrence("wearer", "fall", start + timedelta(hours=6 * n), *life)
    ]
    store(folder / "monitor.db", [*wearer_rows(start, days), *falls], [])
    return live(f"a wearer, {days} days", folder, WEARER, "wearer", days)


def plant(folder: Path, valves: int) -> Iterator[Result]:
    store(folder / "monitor.db", valve_rows(datetime.now(UTC) - timedelta(hours=1), 60, valves), [])
    return live(f"{valves:,} valves, 1 hour", folder, valves_config(valves), "valve2", 1 / 24)


def explorer(folder: Path, signs: int, slices: int) -> Iterator[Result]:
    cause = {"states": ["a", "b"], "parents": ["Cause@prev"], "initial": [0.5, 0.5]}
    table = {"table": [[0.9, 0.1], [0.2, 0.8]]}
    sign = {"states": ["no", "yes"], "parents": ["Cause"]} | table
    nodes = {"Cause": cause | table} | {f"Sign{n}": sign for n in range(signs)}
    (folder / "model.toml").write_text(tomli_w.dumps({"nodes": nodes}))
    with Served("model", "explore", folder / "model.toml") as server:
        server.json("/api/state", {"action": "advance", "slices": slices, "keep_findings": False})
        wait_until(lambda: server.json("/api/state")["activity"] == "idle", "the slices", 300)
        find = {"action": "find", "node": "Sign0", "state": "yes"}
        requests = {"picture": None, "state": find, "curves": None, "plot.zip": None}
        yield from timed(f"{signs + 1:,} nodes, {slices:,} slices", server, requests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--valves", type=int, default=5000)
    valves = parser.parse_args().valves
    cases = [(wearer, 3), (wearer, 30), (plant, 40), (plant, valves)]
    for case, *size in [*cases, (explorer, 9, 100), (explorer, 999, 100), (explorer, 9, 100_000)]:
        with tempfile.TemporaryDirectory() as folder:
            print_table(HEADINGS, list(case(Path(folder), *size)))


if __name__ == "__main__":
    main()
