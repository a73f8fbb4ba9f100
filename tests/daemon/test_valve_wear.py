"""A valve's wear and its command across a restart of the real daemon."""

from contextlib import closing

from hil.pty_port import PtyPort
from tests.support.broker import wait_until
from tests.support.daemon import Daemon


def test_wear_outlasts_a_restart_until_replaced_and_a_missed_command_is_no_stuck_valve(tmp_path, broker):
    config = f"""
        site = "works"
        mqtt = {{port = {broker.port}, belief_interval_s = 0}}
        source = [{{name = "plc", port = "plc", format = "csv", columns = ["t", "command", "position"]}}]
        monitor = [{{name = "inlet", source = "plc", profile = "valve"}}]
    """
    heard, rows = broker.subscribe(), []

    def wear_after(*steps):
        """Each step is a command, sent once, and 20 s of a position."""
        first, seen_s = len(rows), daemon.status().t["inlet"] or 0
        for command, position in steps:
            rows.extend([f"{len(rows) + n},{'' if n else command},{position}\n" for n in range(20)])
        port.write("".join(rows[first:]).encode())
        due_s = seen_s + len(rows) - first - 3
        beliefs = wait_until(lambda: [b for b in heard.values("inlet/belief") if b["t"] >= due_s])
        return [beliefs[-1]["status"][name] for name in ("travel_percent", "cycles", "ne107")]

    with closing(PtyPort(tmp_path / "plc")) as port, Daemon(tmp_path, config) as daemon:
        wait_until(lambda: daemon.status().broker.connected)
        assert wear_after((0, 0), (100, 100), (0, 0)) == [200, 1, "good"]
        daemon.stop()
        daemon.start()
        wait_until(lambda: daemon.status().broker.connected)
        assert wear_after(("", 100))[2] == "unknown"
        assert wear_after((0, 0), (100, 100), (0, 0)) == [600, 3, "good"]
        assert daemon.command("replaced", "inlet").returncode == 0
        assert wear_after(("", 0), (100, 100)) == [100, 0, "good"]
    assert [event["alarm"] for event in heard.values("inlet/event", event="raised")] == ["sensor_fault"]
