"""Mistakes that show only when a scenario's tables are taken together."""

from collections import Counter
from collections.abc import Collection, Sequence

from edge.alarms.system import system_alarms
from edge.core.errors import InputError, suggest
from edge.profiles.profile import Profile
from hil.avr.firmware import Firmware
from hil.rig.scenario import DeviceTable, Scenario
from hil.rig.tables import MAX_DURATION_S
from hil.rig.world import MAX_ROWS, World
from hil.witmotion import AXES


def check_devices(
    scenario: Scenario,
    world: World,
    devices: Sequence[DeviceTable],
    firmware: Firmware | None,
    profile: Profile,
) -> None:
    names = [device.name for device in devices]
    sent = [channel for device in devices for channel in device.channels]
    for what, counts in (("name", Counter(names)), ("channel", Counter(sent))):
        if twins := [name for name, count in counts.items() if count > 1]:
            raise InputError(f'device: the {what} "{twins[0]}" is used twice. Give each device its own.')
    if firmware or scenario.capture:
        unusable = [
            "format",
            "clock_start_s",
            "clock_step_s",
            *(() if firmware else ("channels", "drift_ppm")),
        ]
        for key in (key for key in unusable for table in scenario.devices if getattr(table, key)):
            raise InputError(f"device: the {'firmware' if firmware else 'capture'} decides {key}. Remove it.")
    elif any(device.format == "witmotion" and device.channels != AXES for device in devices):
        raise InputError('device: the format "witmotion" needs channels = ["ax", "ay", "az"].')
    for channel in sent:
        _require(channel, world.channels, "device: channel")
    drawn = (*scenario.readings, *(press.button for press in scenario.presses))
    if firmware:
        for channel in (*sent, *drawn) if sent else world.channels:
            _require(channel, firmware.inputs, "firmware: the input")
        for name in (n for n in firmware.inputs if n not in (*world.channels, *profile.channels)):
            raise InputError(f'firmware: nothing drives "{name}". {suggest(name, world.channels)}')
    for channel in (name for name in drawn if name not in sent):
        raise InputError(f'device: none sends "{channel}". Add it to the channels of one.')
    for sensor in scenario.sensor_faults:
        _require(sensor.channel, sent, "sensor_fault: channel")
    for fault in scenario.link_faults:
        _require(fault.device, names, "link_fault: device")
    if world.has_fixed_rate and any(device.rate_hz for device in devices):
        raise InputError("device: a recording, capture or loop is sent at its own rate. Remove rate_hz.")


def check_times(scenario: Scenario, world: World, devices: Sequence[DeviceTable], profile: Profile) -> None:
    duration_s = world.duration_s
    if not 1 <= duration_s <= MAX_DURATION_S:
        raise InputError(f"lasts {duration_s:.10g} s, and must last from 1 to {MAX_DURATION_S:,} s.")
    rates_hz = [device.rate_hz or world.rate_of(device.channels) for device in devices]
    if not scenario.recording and sum(rates_hz) * duration_s > MAX_ROWS:
        raise InputError(f"would send more than {MAX_ROWS:,} rows. Shorten it, or lower its hz or rate_hz.")
    if duration_s / profile.slice_s > MAX_ROWS:
        raise InputError(f"lasts more than {MAX_ROWS:,} of the profile's slices. Shorten it.")
    for device, rate_hz in zip(devices, rates_hz, strict=True):
        for press in (p for p in scenario.presses if p.button in device.channels and p.for_s * rate_hz < 1):
            raise InputError(f"press: {press.for_s:g} s may fall between two rows. Give a longer for_s.")
    starts_s = {
        "sensor_fault": [fault.at_s for fault in scenario.sensor_faults],
        "link_fault": [fault.at_s for fault in scenario.link_faults],
        "broker_outage": [outage.at_s for outage in scenario.broker_outages],
        "crash": [crash.at_s for crash in scenario.crashes],
        "notify": [step.down.at_s for step in scenario.notify if step.down],
        "press": [press.at_s for press in scenario.presses],
        "command": [command.at_s for command in scenario.commands],
        "expect": [expectation.between_s[0] for expectation in scenario.expectations],
    }
    for table, times in starts_s.items():
        if (last_s := max(times, default=0)) >= duration_s:
            raise InputError(f"{table}: {last_s:.10g} s is not before the end, at {duration_s:.10g} s.")
    for until_s in (expected.between_s[1] for expected in scenario.expectations if expected.throughout):
        if until_s > duration_s + profile.slice_s + 1:
            raise InputError(
                f"expect: cannot hold throughout to {until_s:.10g} s: the end is at {duration_s:.10g} s."
            )
    for at_s in starts_s["command"]:
        if any(outage.covers(at_s) for outage in scenario.broker_outages):
            raise InputError(f"command: at {at_s:g} s the broker is out, so it would be lost. Send it later.")
    if any(crash.at_s + crash.for_s >= duration_s for crash in scenario.crashes):
        raise InputError("crash: the daemon would not be started again before the end. Shorten for_s.")


def check_names(scenario: Scenario, profile: Profile) -> None:
    alarms = [*profile.alarms, *system_alarms(())]
    for command in scenario.commands:
        _require(command.alarm, alarms, "command: alarm")
    for press in scenario.presses:
        _require(press.button, profile.buttons, "press: button")
    for expected in scenario.expectations:
        for alarm in expected.alarms:
            _require(alarm, alarms, "expect: alarm")
        _require(expected.notify, [step.name for step in scenario.notify], "expect: notify")
        # A signal may give words that the profile does not describe, but here a misspelt one would pass.
        for key in (key for key, value in expected.status.items() if value == "" or expected.optional):
            _require(key, profile.status, "expect: status")


def _require(name: str | None, known: Collection[str], what: str) -> None:
    if name is not None and name not in known:
        raise InputError(f'{what} "{name}" does not exist here. {suggest(name, known)}')
