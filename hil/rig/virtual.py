"""The rig in virtual time: real bytes, codecs, monitors and outbox, with no port, broker or waiting."""

from contextlib import ExitStack
from pathlib import Path

from edge.config.site import config_from_document
from edge.core.errors import InputError
from edge.daemon.site import Outputs, Site
from edge.monitor.monitor import Output
from edge.storage.outbox import Outbox
from firmware_bridge.stream import Stream
from hil.rig.link import Encoding, open_link
from hil.rig.plan import MONITOR, Plan, monitor_table, source_table
from hil.rig.verdict import Capture, TimedEvent

_OUTAGE = {"broker_unreachable": ["the scenario has a broker outage"]}


class VirtualRig:
    name = "virtual"

    def skip_reason(self, plan: Plan) -> str | None:
        return None

    def run(self, plan: Plan, folder: Path) -> Capture:
        document = {
            "site": "rig",
            "source": [source_table(device, Path(device.name)) for device in plan.devices],
            "monitor": [monitor_table(plan.scenario, MONITOR, [device.name for device in plan.devices])],
        }
        config = config_from_document(document, folder / "site.toml")
        site, outbox = Site(config), Outbox()
        streams = {
            d.name: Stream(d.format, s.columns) for d, s in zip(plan.devices, config.sources, strict=True)
        }
        with ExitStack() as stack:
            seen = Capture([open_link(plan, d, Encoding(d), folder, stack) for d in plan.devices])
            for start_s, now_s in plan.steps():
                outputs: Outputs = []
                for link in seen.links:
                    source, data = link.device.name, link.advance(start_s, now_s)
                    if not link.plugged:
                        streams[source].reconnect()
                    for samples in streams[source].feed(data, now_s):
                        outputs += site.feed(source, samples, now_s)
                cut_off = any(outage.covers(now_s) for outage in plan.scenario.broker_outages)
                outputs += site.tick(now_s, _OUTAGE if cut_off else None)
                for command in plan.scenario.commands:
                    try:
                        if start_s <= command.at_s < now_s:
                            outputs.append(
                                (MONITOR, Output([], site.command(MONITOR, command.message)[MONITOR]))
                            )
                    except InputError as error:
                        seen.errors.append(f"the command at {command.at_s:g} s was refused: {error}")
                _take(outputs, outbox, now_s, seen)
                if not cut_off:
                    _deliver(outbox, now_s, seen)
        _deliver(outbox, plan.world.duration_s, seen)
        seen.rows_read = {source: stream.counters["rows"] for source, stream in streams.items()}
        seen.rows_filtered = site.monitors[MONITOR].counters["samples"]
        seen.filtered_until_s = seen.links[0].scenario_s(site.monitors[MONITOR].t)
        return seen


def _take(outputs: Outputs, outbox: Outbox, now_s: float, seen: Capture) -> None:
    for _, output in outputs:
        seen.beliefs += [(seen.links[0].scenario_s(piece.t), piece.beliefs) for piece in output.slices]
        for event in output.events:
            outbox.add(event, now_s)


def _deliver(outbox: Outbox, now_s: float, seen: Capture) -> None:
    while offers := outbox.offers():
        for event, _ in offers:
            outbox.mark_delivered(event)
            at_s = seen.links[0].scenario_s(event.t) if event.monitor == MONITOR else now_s
            seen.events.append(TimedEvent(at_s, event))
