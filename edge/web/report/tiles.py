"""One figure, with a small chart of it by hour, day or week."""

from collections.abc import Iterator

from edge.web.report.elements import Element, element
from edge.web.report.formats import duration, moment, quantity
from edge.workbench.history.figures import Figure
from edge.workbench.history.report import SitePeriod

_STATISTICS = {"mean": "mean", "max": "highest", "last": "latest"}
_WHOLE_HOURS_FROM = 24
_MIN_SPREAD = 0.1
"""Of its level, so that noise in a steady measure does not fill the chart."""


def tile(figure: Figure, period: SitePeriod, remark: str = "") -> Element:
    remarks = [_STATISTICS.get(figure.statistic, remark)]
    if trend := figure.trend:
        first, last = (quantity(end, figure.unit) for end in trend)
        remarks.append("no clear trend" if first == last else f"trend from {first} to {last}")
    return element(
        "figure.tile-figure",
        element("figcaption", figure.title),
        element("p.number", _amount(figure, figure.value)),
        element("p.soft.small", "not measured" if figure.value is None else ", ".join(filter(None, remarks))),
        *_chart(figure, period),
    )


def _amount(figure: Figure, value: float | None) -> str:
    if figure.statistic == "hours" and value is not None:
        return duration(3600 * (value if value < _WHOLE_HOURS_FROM else round(value)))
    return quantity(value, figure.unit)


def _chart(figure: Figure, period: SitePeriod) -> Iterator[Element]:
    values, starts_s = figure.by_bin, period.bin_starts_s
    if not any(values.values()) or len(starts_s) < 2:
        return
    least, most = min(values.values()), max(values.values())
    spare = max(0.0, _MIN_SPREAD * max(abs(most), abs(least)) - (most - least)) / 2
    low, high = (0.0, most) if figure.adds_up else (least - spare, most + spare)
    form = "%-d %b %H:%M" if period.bin_name == "hour" else "%-d %b"
    marks = []
    for number, value in values.items():
        x, y = 100 * (number + 0.5) / len(starts_s), 95 - 90 * (value - low) / (high - low)
        title = element("title", f"{moment(starts_s[number], form)}: {_amount(figure, value)}")
        if figure.adds_up:
            width = 80 / len(starts_s)
            marks.append(element("rect", title, **_percent(x=x - width / 2, y=y, width=width, height=95 - y)))
        else:
            marks.append(element("circle", title, r="2.5", **_percent(cx=x, cy=y)))
    extent = " to ".join(dict.fromkeys(quantity(end, figure.unit) for end in (least, most)))
    scale = f"up to {_amount(figure, most)}" if figure.adds_up else extent
    said = f"By {period.bin_name}: {scale}"
    yield element("svg", *marks, **{"role": "img", "aria-label": f"{figure.title}. {said}"})
    yield element("p.ends.soft", *(element("span", moment(starts_s[n], form)) for n in (0, -1)))
    yield element("p.soft.small", said)


def _percent(**places: float) -> dict[str, str]:
    return {name: f"{place:.2f}%" for name, place in places.items()}
