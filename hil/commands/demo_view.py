"""The demo's screen: a running log, and on a terminal also live belief bars beneath it."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Self

from rich.bar import Bar
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from edge.core.messages import Event
from edge.core.text import one_line
from hil.commands.demo_carers import Carers
from hil.rig.playback import Playback
from hil.rig.subscriber import Subscriber

LOGGED_BELIEFS_S = 2
STATES_SHOWN = 3
STYLES = {"raised": "bold red", "cleared": "green"}


class DemoView:
    def __init__(self, subscriber: Subscriber, carers: Carers) -> None:
        self.titles: defaultdict[str, list[str]] = defaultdict(list)
        """Of the messages that each carer has had."""
        self._subscriber, self._carers = subscriber, carers
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._events_shown = 0
        self._truth: dict[str, str] = {}
        self._likeliest: dict[str, list[tuple[str, float]]] = {}

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def show(self, playbacks: Sequence[Playback], now_s: float) -> None:
        for playback in playbacks:
            truth = next(span.state for span in reversed(playback.plan.world.truth) if span.start_s < now_s)
            if self._truth.get(playback.monitor) != truth:
                self._truth[playback.monitor] = truth
                self._log(now_s, "simulator", f"{playback.monitor}: {truth}", "cyan")
            if newest := next(
                (b for b in reversed(self._subscriber.beliefs) if b.monitor == playback.monitor), None
            ):
                belief = newest.message.beliefs[playback.plan.profile.publish[0]]
                self._likeliest[playback.monitor] = sorted(belief.items(), key=lambda pair: -pair[1])
        self.show_events(now_s)
        if self._live.is_started:
            self._live.update(self._bars(), refresh=True)
        elif now_s % LOGGED_BELIEFS_S == 0:
            beliefs = (
                f"{name}: {ranked[0][0]} {ranked[0][1]:.2f}" for name, ranked in self._likeliest.items()
            )
            self._log(now_s, "belief", "".join(f"{belief:28}" for belief in beliefs).rstrip())

    def show_events(self, now_s: float) -> None:
        for _, event in itertools.islice(self._subscriber.events.values(), self._events_shown, None):
            self._log_event(now_s, event)
            self._events_shown += 1

    def show_messages(self, now_s: float) -> list[tuple[str, str]]:
        for carer, title in (news := self._carers.news()):
            self.titles[carer].append(title)
            self._log(now_s, "phone", f"{carer}: {one_line(title)}", "magenta")
        return news

    def _log_event(self, now_s: float, event: Event) -> None:
        chance = "" if event.probability is None else f" (p = {event.probability:.3f})"
        text = f"{self._subscriber.topics.event(event.monitor)}: {event.alarm} {event.event}{chance}"
        raised = event.event == "raised"
        self._log(now_s, "ALARM" if raised else "event", text, STYLES.get(event.event, ""))
        for reason in event.because if raised else ():
            self._console.print(Text(f"{'':20}- {one_line(reason)}"), soft_wrap=True)

    def _log(self, now_s: float, kind: str, text: str, style: str = "") -> None:
        self._console.print(Text(f"{now_s:5.1f} s  {kind:10} {text}", style), soft_wrap=True)

    def _bars(self) -> Table:
        table = Table.grid(padding=(0, 2))
        for monitor, ranked in self._likeliest.items():
            table.add_row("")
            for place, (state, chance) in enumerate(ranked[:STATES_SHOWN]):
                name = Text("" if place else monitor, "bold")
                table.add_row(name, f"{state:16}", Bar(1, 0, chance, width=30, color="blue"), f"{chance:.3f}")
        return table
