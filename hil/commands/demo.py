"""`edgemon-hil demo`: simulators, a broker and the real daemon, with nothing to set up."""

import itertools
import subprocess
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import click
from msgspec.structs import replace

from edge.core.documents import read_toml
from edge.core.errors import require_extra
from edge.core.messages import Command
from hil.commands.demo_carers import FIRST, SECOND, Carers
from hil.commands.demo_view import DemoView
from hil.commands.options import checked_speed
from hil.rig.link import open_link
from hil.rig.local_site import EDGEMON, LocalSite
from hil.rig.plan import plan_from_document, shipped_scenarios
from hil.rig.playback import Playback
from hil.rig.seen import RigFailure
from hil.rig.verdict import judge

SCENARIOS = {"wearer": ("fall-and-get-up", "fall"), "valve": ("valve-stuck-and-replaced", "valve_failure")}
"""Each monitor's scenario and alarm. They last equally long and end as they began, so they can repeat."""


@click.command()
@click.option("--keep-running", is_flag=True, help="Repeat the scenario until Ctrl-C.")
@click.option("--speed", default=1.0, callback=checked_speed, help="Times real time.")
def demo(keep_running: bool, speed: float) -> None:
    """Watch the real daemon catch a simulated fall, call two carers in turn, and catch a stuck valve.

    It ends by itself within a minute, and exits with 1 if the alarms did not come.
    """
    require_extra("hil", "amqtt")
    require_extra("notify", "apprise")
    require_extra("web", "starlette", "uvicorn")
    folder = Path(tempfile.mkdtemp(prefix="edgemon-demo-"))
    with ExitStack() as stack:
        playbacks = _playbacks(0, folder, stack)
        carers = stack.enter_context(closing(Carers()))
        site = LocalSite(playbacks, folder, None, stack, site="demo", notify=carers.notify_tables("fall"))
        try:
            page = _serve_page(site.config, stack)
            site.wait_until_ready()
            click.echo("A simulated wearer and valve send bytes over pseudo-terminals to `edgemon run`.")
            click.echo(f"Page:   {page}")
            click.echo(f"Config: {site.config}")
            click.echo(
                f"Broker: {site.broker.address}. Beliefs and events are shown as a subscriber gets them.\n"
            )
            with DemoView(site.subscriber, carers) as view:
                if keep_running:
                    _repeat(site, view, folder, speed)
                    problems = []
                else:
                    problems = _play_once(site, view, playbacks, speed)
        except RigFailure as failure:
            problems = [str(failure)]
    click.echo(f"\nThe beliefs and events are in the SQLite database {site.paths.database}")
    if problems:
        raise click.ClickException(f"the demo did not go as it should: {'; '.join(problems)}.")


def _serve_page(config: Path, stack: ExitStack) -> str:
    """Returns its address."""
    command = [*EDGEMON, "web", str(config), "--port", "0"]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    stack.enter_context(server)
    stack.callback(server.kill)
    if not (address := server.stdout and server.stdout.readline().strip()):
        raise RigFailure("the page's server did not start")
    return str(address)


def _play_once(site: LocalSite, view: DemoView, playbacks: list[Playback], speed: float) -> list[str]:
    for now_s in site.play(playbacks, speed):
        view.show(playbacks, now_s)
        _answer(site, view, now_s)

    def is_answered() -> bool:
        _answer(site, view, now_s)
        return any("acknowledged" in title for title in view.titles[FIRST])

    site.subscriber.wait_until(is_answered, "the first carer did not hear that the fall was acknowledged")
    report = site.settle()
    view.show_events(now_s)
    return [
        failure
        for playback in playbacks
        for failure in judge(playback.plan, site.seen(playback, report)).failures
    ]


def _answer(site: LocalSite, view: DemoView, now_s: float) -> None:
    """The first carer sleeps on, and the second answers."""
    view.show_events(now_s)
    if any(carer == SECOND and title.endswith("alarm") for carer, title in view.show_messages(now_s)):
        site.subscriber.command("wearer", Command(command="acknowledge", alarm="fall", by=f"the {SECOND}"))


def _repeat(site: LocalSite, view: DemoView, folder: Path, speed: float) -> None:
    with suppress(KeyboardInterrupt):
        for repeat in itertools.count():
            with ExitStack() as stack:
                playbacks = _playbacks(repeat, folder, stack)
                for now_s in site.play(playbacks, speed):
                    view.show(playbacks, now_s)
                    _answer(site, view, now_s)
            site.subscriber.beliefs.clear()


def _playbacks(repeat: int, folder: Path, stack: ExitStack) -> list[Playback]:
    playbacks = []
    for monitor, (scenario, alarm) in SCENARIOS.items():
        path = shipped_scenarios()[scenario]
        # Repeated, the scenario would look like chatter, and its alarm would be held on.
        overrides = {"monitor": {"alarms": {alarm: {"chatter_limit": 1000}}}}
        document = read_toml(path)
        # A carer acknowledges the fall, or whoever watches the page.
        document["command"] = [c for c in document.get("command", []) if c.get("alarm") != "fall"]
        document["expect"] = [table for table in document["expect"] if table.get("event") != "acknowledged"]
        plan = plan_from_document(document | overrides, path)
        device = replace(plan.devices[0], name=monitor, clock_start_s=repeat * plan.world.duration_s)
        playbacks.append(Playback(monitor, plan, [open_link(plan, device, folder, stack)]))
    return playbacks
