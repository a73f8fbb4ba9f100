"""The alarms of the `system` monitor, which are about the daemon itself."""

from collections.abc import Iterable

from edge.alarms.spec import AlarmSpec

SYSTEM = "system"
TEST_ALARM = "test"
CHANNEL_ALARMS = COMMAND_FAILURE, NOTIFY_FAILURE = ("command_failure", "notify_failure")

_ALARMS = {
    "storage_failure": AlarmSpec(about="The database cannot be written, or is damaged", clear_hold_s=2),
    "broker_refusal": AlarmSpec(
        about="The broker refuses the connection or a topic", raise_hold_s=1, clear_hold_s=5
    ),
    "broker_unreachable": AlarmSpec(about="The broker cannot be reached", raise_hold_s=60),
    COMMAND_FAILURE: AlarmSpec(about="A notify or heartbeat command has failed"),
    NOTIFY_FAILURE: AlarmSpec(about="Messages cannot be sent to someone who should get them"),
    "monitor_failure": AlarmSpec(about="A monitor has met a fault in edgemon itself", priority="urgent"),
}


def source_alarm(source: str) -> str:
    return f"source_lost_{source}"


def system_alarms(shared_sources: Iterable[str]) -> dict[str, AlarmSpec]:
    return _ALARMS | {
        source_alarm(source): AlarmSpec(about=f'Source "{source}" gives no readings', clear_hold_s=2)
        for source in shared_sources
    }
