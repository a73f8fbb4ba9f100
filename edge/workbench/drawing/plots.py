"""Curves over time, as a picture or as a Gnuplot script with its table. Names are never read as markup."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, require_extra
from edge.core.text import one_line

MAX_PANELS = 40
_PANEL_HEIGHT_INCHES = 2.2
_WIDTH_INCHES = 10
_LEGEND_ROWS = 8
_TABLE_HEADING = "# edgemon plot table"


@dataclass(frozen=True)
class Panel:
    title: str
    curves: Mapping[str, FloatArray]
    """A value for each x. NaN leaves a gap."""
    limits: tuple[float, float] | None = (0.0, 1.0)
    levels: Mapping[str, float] = field(default_factory=dict)
    """Labelled horizontal lines, such as thresholds."""
    traces: Mapping[str, tuple[FloatArray, FloatArray]] = field(default_factory=dict)
    """Curves with an x of their own."""


class Mark(NamedTuple):
    """A labelled vertical line through all panels."""

    x: float
    label: str


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".plt"):
        raise InputError(f"{path}: a plot is written as .png, .svg or .plt (Gnuplot).")
    if path.suffix.lower() != ".plt":
        require_extra("workbench", "matplotlib")
        return
    for table in filter(Path.exists, _tables(path)):
        with table.open("rb") as file:
            if file.read(len(_TABLE_HEADING)) != _TABLE_HEADING.encode():
                raise InputError(
                    f"{table}: the plot's table would replace this file. Name the plot otherwise."
                )


def _tables(path: Path) -> tuple[Path, Path]:
    """For the curves, and for the traces."""
    return path.with_suffix(".dat"), path.with_suffix(".readings.dat")


def save_plot(
    path: Path,
    x: FloatArray,
    panels: Sequence[Panel],
    x_label: str = "slice",
    title: str = "",
    marks: Sequence[Mark] = (),
    clock: bool = False,
) -> list[Path]:
    """Returns the files written. With `clock`, x is in seconds since 1970, in the time zone to be shown."""
    check_plot_path(path)
    if not 1 <= len(panels) <= MAX_PANELS:
        raise InputError(
            f"{path}: a plot holds 1 to {MAX_PANELS} panels, not {len(panels)}. Choose the nodes."
        )
    if path.suffix.lower() != ".plt":
        _save_picture(path, x, panels, x_label, title, marks, clock)
        return [path]
    table, traces_table = _tables(path)
    names = [x_label, *(f"{panel.title}={name}" for panel in panels for name in panel.curves)]
    columns = [x, *(curve for panel in panels for curve in panel.curves.values())]
    with table.open("w", encoding="utf-8") as file:
        file.write(f"{_TABLE_HEADING}\n# " + "\t".join(map(one_line, names)) + "\n")
        np.savetxt(file, np.column_stack(columns), fmt="%.15g", delimiter="\t")
    path.write_text(_gnuplot_script(path, x, panels, x_label, title, marks, clock), encoding="utf-8")
    if not (traces := [pair for panel in panels for pair in panel.traces.items()]):
        return [path, table]
    with traces_table.open("w", encoding="utf-8") as file:
        print(_TABLE_HEADING, file=file)
        for name, trace in traces:  # Two empty lines end one of Gnuplot's data sets.
            header = f"{one_line(x_label)}\t{one_line(name)}"
            np.savetxt(file, np.column_stack(trace), fmt="%.15g", delimiter="\t", header=header)
            file.write("\n\n")
    return [path, table, traces_table]


def _padded(limits: tuple[float, float]) -> tuple[float, float]:
    """A curve at a limit must not hide under the frame."""
    margin = 0.04 * (limits[1] - limits[0])
    return limits[0] - margin, limits[1] + margin


def _save_picture(
    path: Path,
    x: FloatArray,
    panels: Sequence[Panel],
    x_label: str,
    title: str,
    marks: Sequence[Mark],
    clock: bool,
) -> None:
    import matplotlib
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    unit = 86_400 if clock else 1  # matplotlib counts days.
    x, marks = x / unit, [Mark(mark.x / unit, mark.label) for mark in marks]
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}):
        size = (_WIDTH_INCHES, _PANEL_HEIGHT_INCHES * len(panels) + 0.6)
        figure = Figure(figsize=size, layout="constrained")
        for axes, panel in zip(
            figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0], panels, strict=True
        ):
            lines = [
                axes.plot(x, curve, ("-", "--", ":")[index // 10 % 3], marker="." if len(x) <= 50 else "")[0]
                for index, curve in enumerate(panel.curves.values())
            ]
            for own_x, curve in panel.traces.values():
                lines += axes.plot(own_x / unit, curve, linewidth=0.8, marker="." * (len(own_x) <= 50))
            labels = [one_line(name) for name in (*panel.curves, *panel.traces)]
            columns = max(math.ceil(len(labels) / _LEGEND_ROWS), 1)
            axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, ncols=columns)
            axes.set_title(one_line(panel.title), loc="left")
            axes.grid(alpha=0.3)
            if panel.limits:
                axes.set_ylim(_padded(panel.limits))
            for label, level in panel.levels.items():
                axes.axhline(level, color="grey", linestyle="--", linewidth=0.8)
                axes.text(0.005, level, one_line(label), transform=axes.get_yaxis_transform(), va="top")
            for mark in marks:
                axes.axvline(mark.x, color="black", linewidth=0.8)
        top, bottom = figure.axes[0], figure.axes[-1]
        for mark in marks:
            top.annotate(
                one_line(mark.label),
                (mark.x, 0.5),
                xycoords=top.get_xaxis_transform(),
                xytext=(3, 0),  # To the right, clear of the curve that led to it.
                textcoords="offset points",
                rotation=90,
                va="center",
            )
        bottom.set_xlabel(one_line(x_label))
        if clock:
            bottom.xaxis.set_major_locator(dates := AutoDateLocator())  # type: ignore[no-untyped-call]
            bottom.xaxis.set_major_formatter(ConciseDateFormatter(dates))  # type: ignore[no-untyped-call]
        else:
            bottom.xaxis.set_major_locator(MaxNLocator(integer=not (x % 1).any(), steps=[1, 2, 5, 10]))
        if title:
            figure.suptitle(one_line(title))
        figure.savefig(path, dpi=110)


def _gnuplot_script(
    path: Path,
    x: FloatArray,
    panels: Sequence[Panel],
    x_label: str,
    title: str,
    marks: Sequence[Mark],
    clock: bool,
) -> str:
    lines = [
        "# Run with: gnuplot -persist FILE.plt. The table is looked for beside this script.",
        'folder = exists("ARG0") ? ARG0 : ""',
        'while (folder ne "" && folder[strlen(folder):] ne "/") { folder = folder[:strlen(folder) - 1] }',
        # The ./ keeps a name that starts with < from being run as a command.
        *(
            f'{name} = (folder[1:1] eq "/" ? "" : "./").folder.{_gnuplot_text(table.name)}'
            for name, table in zip(("table", "readings"), _tables(path), strict=True)
        ),
        # Without a display it would draw nothing.
        f'if (GPVAL_TERM eq "unknown") {{ set terminal dumb size 120, {20 * len(panels)} }}',
        "set encoding utf8",
        "set termoption noenhanced",
        "set key outside right top",
        "set grid",
        *([r'set xtics time format "%H:%M:%S\n%Y-%m-%d" font ",8"'] if clock else []),
        "set lmargin at screen 0.08",
        "set rmargin at screen 0.78",
        f"set xlabel {_gnuplot_text(x_label)}",
        f"set xrange [{x.min():.15g}:{x.max() if x.max() > x.min() else x.min() + 1:.15g}]" if len(x) else "",
        *(f"set arrow from {mark.x:.15g}, graph 0 to {mark.x:.15g}, graph 1 nohead" for mark in marks),
        *(
            f"set label {_gnuplot_text(m.label)} at {m.x:.15g}, graph 0.5 center rotate offset 1, 0"
            for m in marks
        ),
        f"set multiplot layout {len(panels)}, 1" + (f" title {_gnuplot_text(title)}" if title else ""),
    ]
    column, data_sets = 1, itertools.count()
    for panel in panels:
        curves = [
            f"table using 1:{column + offset} with lines linewidth 2 title {_gnuplot_text(name)}"
            for offset, name in enumerate(panel.curves, start=1)
        ]
        curves += [
            f"{level:.15g} dashtype 2 title {_gnuplot_text(name)}" for name, level in panel.levels.items()
        ]
        curves += [
            f"readings index {next(data_sets)} with lines title {_gnuplot_text(name)}"
            for name in panel.traces
        ]
        column += len(panel.curves)
        limits = "{:g}:{:g}".format(*_padded(panel.limits)) if panel.limits else "*:*"
        lines += [f"set title {_gnuplot_text(panel.title)}", f"set yrange [{limits}]"]
        lines += ["plot " + ", \\\n     ".join(curves), "unset label"]
    return "\n".join([*lines, "unset multiplot", ""])


def _gnuplot_text(text: str) -> str:
    """Octal escapes leave Gnuplot no quote, backquoted command or @macro to act on.

    Each ends its string, which is then joined to the next: Gnuplot would take a digit after it for a fourth.
    """
    escaped = re.sub(r"""[\\"'`@#]""", lambda found: f'\\{ord(found[0]):03o}"."', one_line(text))
    return f'"{escaped}"'
