"""A scenario's `[[expect]]` table."""

import msgspec

from edge.core.messages import EventKind
from hil.rig.tables import Moment, Table


class Expectation(Table, frozen=True):
    """An alarm's event, a message about one, or words of the monitor's status."""

    between_s: tuple[Moment, Moment]
    alarm: str | tuple[str, ...] = ()
    """Of several, any will do."""
    event: EventKind = "raised"
    because: str | tuple[str, ...] = ()
    notify: str | None = None
    status: dict[str, str | tuple[float, float]] = msgspec.field(default_factory=dict)
    """A word, or the range of a measure."""
    throughout: bool = False
    stays: bool = False
    optional: bool = False

    def __post_init__(self) -> None:
        if self.between_s[0] > self.between_s[1]:
            raise ValueError("between_s is [earliest, latest].")
        if bool(self.alarm) == bool(self.status):
            raise ValueError('give an alarm, or else a status such as status.protection = "protected".')
        if self.status and (self.because or self.notify or self.event != "raised"):
            raise ValueError("because, notify and event apply only to an alarm.")
        if self.throughout and not self.status:
            raise ValueError("throughout applies only to a status. For an alarm, use stays.")
        if self.stays and self.event != "raised":
            raise ValueError('stays applies only to the event "raised".')

    @property
    def phrases(self) -> tuple[str, ...]:
        return _listed(self.because)

    @property
    def alarms(self) -> tuple[str, ...]:
        return _listed(self.alarm)

    @property
    def what(self) -> str:
        if self.status:
            return " and ".join(
                f'{key} "{value}"' if isinstance(value, str) else f"{key} from {value[0]:g} to {value[1]:g}"
                for key, value in self.status.items()
            )
        return f"{self.notify} told of " * bool(self.notify) + f"{' or '.join(self.alarms)} {self.event}"

    def __str__(self) -> str:
        reason = " because of " + " and ".join(f'"{words}"' for words in self.phrases) if self.phrases else ""
        first_s, last_s = (f"{at_s:.10g}" for at_s in self.between_s)
        when = f"throughout {first_s} to {last_s}" if self.throughout else f"between {first_s} and {last_s}"
        return f"{self.what} {when} s{reason}"


def _listed(words: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(None, (words,) if isinstance(words, str) else words))
