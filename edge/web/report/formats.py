"""Numbers and times as the report writes them. Times are this machine's."""

from datetime import datetime


def quantity(value: float | None, unit: str = "") -> str:
    if value is None:
        return "–"
    number = f"{value:,.0f}" if abs(value) >= 99.5 else f"{value:.3g}" if abs(value) >= 1e-3 else "0"
    return f"{number}{'' if unit in ('', '%') else ' '}{unit}"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if seconds < 600:
        return "{} min {} s".format(*divmod(round(seconds), 60)).removesuffix(" 0 s")
    return (
        f"{minutes} min"
        if minutes < 60
        else "{:,} h {} min".format(*divmod(minutes, 60)).removesuffix(" 0 min")
    )


def times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def share(part: float, whole: float) -> str:
    """Rounded down, so that 100% means all of it."""
    return f"{int(100 * part / whole + 1e-6)}%"


def moment(unix_s: float, form: str = "%-d %b %Y, %H:%M") -> str:
    return datetime.fromtimestamp(unix_s).astimezone().strftime(form)
