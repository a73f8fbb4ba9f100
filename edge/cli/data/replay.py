"""`edgemon replay`"""

import csv
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import click
import msgspec

from edge.cli.data.replay_options import profile_and_columns, read_state, state_option
from edge.core import progress
from edge.core.errors import InputError
from edge.core.text import printable_json
from edge.monitor.monitor import Slice
from edge.profiles.profile import Profile
from edge.recordings import replay as recordings
from edge.recordings.cells import safe_cell
from edge.recordings.columns import Columns
from edge.recordings.writer import create_text


@click.command()
@profile_and_columns
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@state_option
@click.option(
    "--beliefs",
    "beliefs_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write each slice's beliefs, evidence and status to this new CSV file.",
)
def replay(
    profile: Profile,
    columns: Columns,
    files: tuple[str, ...],
    state_path: Path | None,
    beliefs_path: Path | None,
) -> None:
    """Run recordings through a profile, and print its events as JSON lines.

    Each FILE is a CSV file (plain, .gz or .xz) with a time column t and a column per channel.
    """
    state = read_state(state_path, profile)
    counters: Counter[str] = Counter()
    raised: Counter[str] = Counter()
    with _beliefs_table(beliefs_path, profile) as table:
        for number, file in enumerate(files, 1):
            new_id = recordings.numbered_ids(f"replay-{number}")
            for output in recordings.replay(
                profile, Path(file), columns, state, new_id, counters, bool(table)
            ):
                for event in output.events:
                    line = msgspec.to_builtins(event) | {"recording": click.format_filename(file)}
                    raised[event.alarm] += event.event == "raised"
                    progress.erase()
                    click.echo(printable_json(msgspec.json.encode(line)))
                if table:
                    table.writerows(_beliefs_row(file, piece, profile) for piece in output.slices)
    click.echo(_summary(len(files), counters, raised, profile.slice_s), err=True)


def _summary(files: int, counters: Counter[str], raised: Counter[str], slice_s: float) -> str:
    duration = timedelta(
        seconds=round(min((counters["slices"] + counters["skipped_slices"]) * slice_s, 1e13))
    )
    alarms = ", ".join(f"{alarm} {count}" for alarm, count in raised.items() if count) or "nothing"
    source = f"{files} files" if files > 1 else "1 file"
    return f"Read {counters['samples']:,} rows ({duration}) from {source}. Raised: {alarms}."


@contextmanager
def _beliefs_table(path: Path | None, profile: Profile) -> Iterator[Any]:
    if path is None:
        yield None
        return
    nodes = profile.network.nodes
    titles = [f"{node}={state}" for node in profile.publish for state in nodes[node].states]
    with create_text(path) as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(map(safe_cell, ["recording", "t", *titles, *profile.observed_nodes, "status"]))
        try:
            yield table
        except InputError:
            path.unlink()  # Half a table would pass for a whole one, and be in the way of the next try.
            raise


def _beliefs_row(file: str, piece: Slice, profile: Profile) -> list[str | float]:
    findings = (piece.evidence.get(node, "") for node in profile.observed_nodes)
    return [
        safe_cell(file),
        round(piece.t, 6),
        *(p for node in profile.publish for p in piece.beliefs[node].values()),
        *(safe_cell(f) if isinstance(f, str) else _likelihoods(f) for f in findings),
        safe_cell(" ".join(f"{name}:{value}" for name, value in piece.status.items())),
    ]


def _likelihoods(finding: Sequence[float] | Mapping[str, float]) -> str:
    if isinstance(finding, Mapping):
        return safe_cell(" ".join(f"{state}:{weight:.6g}" for state, weight in finding.items()))
    return " ".join(f"{weight:.6g}" for weight in finding)
