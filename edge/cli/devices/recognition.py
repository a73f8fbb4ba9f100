"""The settings that read a new device, told from its first bytes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec.structs import replace

from edge.cli.devices.accelerometer import find_accelerometer
from edge.cli.devices.addresses import FORMATS
from edge.core.arrays import FloatArray
from edge.recordings.axes import Naming
from edge.recordings.columns import split_unit, unit_factor
from firmware_bridge.codecs.csv_lines import CsvDecoder, cells_of, is_row, split_tag
from firmware_bridge.codecs.json_lines import flattened, parse_message, row_lists
from firmware_bridge.codecs.rows import Row
from firmware_bridge.samples import Samples
from firmware_bridge.settings import MAX_CHANNELS, TAG, TIME_COLUMN, SourceSettings
from firmware_bridge.stream import Stream
from firmware_bridge.timing.time_of_day import CLOCK
from firmware_bridge.timing.units import TICKS_PER_S, TimeUnit, unix_time_unit

Reads: TypeAlias = Sequence[tuple[bytes, float]]
"""Each with the monotonic time of its arrival."""

MAX_KINDS = 16
MIN_PACE_S = 0.8
_KIND_KEYS = ("name", "sensor", "type")
_TIME_NAME = re.compile(r"(^|[._ ])(t|ts|ms|us|millis|micros|epoch|uptime|elapsed)$|time(stamp)?$", re.I)


class _Trial(NamedTuple):
    settings: SourceSettings
    samples: Samples
    """Timed by arrival, with the device's time as a channel."""
    header: tuple[str, ...]
    """Of a table."""


def recognise(
    reads: Reads,
    settings: SourceSettings,
    given: Collection[str],
    least_rows: int,
    longest_step_s: float = 0.0,
) -> SourceSettings | None:
    """Rows are known to be at most `longest_step_s` apart, if that is given."""
    formats = (
        [settings.format]
        if "format" in given
        else FORMATS[2:]
        if {"columns", "t_unit"} & {*given}
        else FORMATS
    )
    lines = b"".join(data for data, _ in reads).splitlines()
    for wire_format in formats:
        trials = (
            _trial(reads, candidate)
            for candidate in _candidates(replace(settings, format=wire_format), lines)
        )
        if found := [trial for trial in trials if len(trial.samples) >= least_rows]:
            best = min(found, key=_rank)
            if wire_format not in ("csv", "jsonl"):
                return best.settings
            return _with_time(best, lines, reads, "t_unit" in given, longest_step_s)
    return None


def sensor_name(settings: SourceSettings) -> str:
    """What the settings say of the sensor, beside the names of its channels."""
    return " ".join([*map(str, settings.where.values()), settings.rows.rpartition(".")[2]])


def _candidates(settings: SourceSettings, lines: list[bytes]) -> Iterator[SourceSettings]:
    if settings.format == "jsonl" and not settings.columns:
        yield from _json_candidates(settings, lines)
        return
    yield settings
    if settings.format == "csv":
        yield from _csv_candidates(settings, lines)


def _csv_candidates(settings: SourceSettings, lines: list[bytes]) -> Iterator[SourceSettings]:
    """For each tag, as many columns as most of its lines have. They are numbered if nothing names them."""
    widths: defaultdict[bytes, Counter[int]] = defaultdict(Counter)
    for tag, rest in map(split_tag, lines):
        if is_row(line := cells_of(rest.rstrip(b", "))):
            widths[tag][len(line.cells)] += 1
    for tag in sorted(widths, key=lambda tag: -widths[tag].total())[:MAX_KINDS]:
        ((width, count),) = widths[tag].most_common(1)
        if width <= MAX_CHANNELS and 4 * len(widths) * count >= sum(map(bool, lines)):
            columns = settings.columns or tuple(f"column{number}" for number in range(1, width + 1))
            yield replace(settings, columns=columns, where={TAG: tag.decode()} if tag else {})


def _json_candidates(settings: SourceSettings, lines: list[bytes]) -> Iterator[SourceSettings]:
    """For each list of rows, and each sensor whose rows are mixed in it."""
    items: defaultdict[str, list[dict[str, object]]] = defaultdict(list)
    for message in _messages(lines):
        paths = row_lists(message)
        for path in paths:
            with suppress(ValueError):
                items[path] += map(flattened, message[path])  # type: ignore[call-overload]
        if not paths:
            items[""].append(message)
    for path, rows in sorted(items.items(), key=lambda entry: -len(entry[1]))[:MAX_KINDS]:
        key = next(
            (key for key in _KIND_KEYS if rows and all(type(row.get(key)) is str for row in rows)), None
        )
        kinds = Counter(str(row[key]) for row in rows) if key else Counter()
        for kind, _ in kinds.most_common(MAX_KINDS):
            yield replace(settings, rows=path, where={str(key): kind})
        if not kinds:
            yield replace(settings, rows=path)
    if "" not in items:
        yield settings


def _messages(lines: list[bytes]) -> Iterator[dict[str, object]]:
    for line in lines:
        with suppress(ValueError):
            yield flattened(parse_message(line))


def _trial(reads: Reads, settings: SourceSettings) -> _Trial:
    decoder = Stream.of(replace(settings, t_unit="s")).decoder
    decoder.reconnect(settings.link not in ("topic", "command"))
    rows: list[tuple[float, Row]] = []
    for data, monotonic_s in reads:
        for record in decoder.split(data):
            with suppress(ValueError):
                rows += [(monotonic_s, row) for row in decoder.decode(record)]
    channels = rows[-1][1].channels if rows else ()
    rows = [(monotonic_s, row) for monotonic_s, row in rows if row.channels == channels]
    values = np.array([[np.nan if row.device_s is None else row.device_s, *row.values] for _, row in rows])
    samples = Samples(
        np.array([s for s, _ in rows]), (TIME_COLUMN, *channels), values.reshape(-1, 1 + len(channels))
    )
    return _Trial(
        settings,
        samples,
        decoder.columns if isinstance(decoder, CsvDecoder) and not decoder.has_pairs else (),
    )


def _rank(trial: _Trial) -> tuple[bool, int, bool, int]:
    """A header comes before numbered columns, and an accelerometer before the device's other sensors."""
    found = find_accelerometer(trial.samples, sensor_name(trial.settings))
    naming = found.naming if found else Naming.OTHER_SENSOR
    is_numbered = trial.settings.columns[:1] == ("column1",)
    return is_numbered, naming, bool(trial.settings.columns and not trial.settings.where), -len(trial.samples)


def _with_time(
    trial: _Trial, lines: list[bytes], reads: Reads, has_unit: bool, longest_step_s: float
) -> SourceSettings:
    settings, samples, header = trial
    if header:
        settings = replace(settings, columns=header)  # The header may be sent only at start-up.
    for name, ticks in zip(samples.channels, samples.values.T, strict=True):
        is_t = name == TIME_COLUMN
        is_named = is_t or bool(_TIME_NAME.search(split_unit(name)[0]))
        if not (known := np.isfinite(ticks)).any() or not (is_named or name == "column1"):
            continue
        if is_t and (has_unit or (header and TIME_COLUMN not in header)):
            return settings
        unit = settings.t_unit if has_unit else None
        unit = unit or _time_unit(name, ticks[known], samples.t[known], longest_step_s * is_named)
        if is_t:
            return replace(settings, t_unit=unit or "s")
        if unit and _tells_rows_apart(timed := replace(_timed_by(name, settings), t_unit=unit), reads):
            return timed
    if settings.format == "jsonl" and not settings.columns and (key := _timestamp_key(lines, settings.rows)):
        timed = _timed_by(key, settings)
        return timed if _tells_rows_apart(timed, reads) else settings
    return settings


def _timed_by(name: str, settings: SourceSettings) -> SourceSettings:
    if not settings.columns:
        return replace(settings, fields={TIME_COLUMN: name})
    return replace(settings, columns=tuple(TIME_COLUMN if c == name else c for c in settings.columns))


def _timestamp_key(lines: list[bytes], rows: str) -> str | None:
    for message in _messages(lines[-2:]):
        items = message.get(rows)
        named = message | flattened(items[0]) if isinstance(items, list) else message
        return next(
            (key for key, value in named.items() if type(value) is str and CLOCK.search(value[:64])), None
        )
    return None


def _tells_rows_apart(settings: SourceSettings, reads: Reads) -> bool:
    """Arrival times are better than a clock that is too coarse, or that goes back and forth."""
    steps = np.diff(_trial(reads, settings).samples.values[:, 0])
    return bool(len(steps) and (steps > 0).mean() > 0.6 and (steps < 0).mean() < 0.1)


def _time_unit(
    name: str, ticks: FloatArray, arrivals_s: FloatArray, longest_step_s: float
) -> TimeUnit | None:
    stated = unit_factor(split_unit(name)[1] or re.split(r"[._ ]", name)[-1], "s")
    for unit, per_s in TICKS_PER_S.items():
        if stated == 1 / per_s:
            return unit
    steps = np.diff(ticks)
    if not (steps > 0).any():
        return None
    step = float(np.median(steps[steps > 0]))
    # The first read may hold a backlog, and a cut line.
    start = min(int(arrivals_s.searchsorted(arrivals_s[0], "right")) - 1, len(ticks) - 1)
    if (host_s := arrivals_s[-1] - arrivals_s[start]) >= MIN_PACE_S:
        pace = step * np.count_nonzero(steps[start:]) / host_s
        for unit, per_s in TICKS_PER_S.items():
            if 0.4 < pace / per_s < 2.5 and (unit == "s" or step >= 1):
                return unit
    if (dated := unix_time_unit(ticks[-1])) and step / TICKS_PER_S[dated] < 3600:
        return dated
    return next((unit for unit, per_s in TICKS_PER_S.items() if step / per_s <= longest_step_s), None)
