"""python -m benchmarks.falls --data DATA --cache FOLDER"""

from collections.abc import Sequence
from pathlib import Path

import click

from benchmarks.falls.accuracy import accuracy, curves
from benchmarks.falls.hardship import devices, gaps
from benchmarks.falls.judging import Bench
from benchmarks.falls.personal import personal
from edge.cli.data.replay_options import jobs_option
from edge.evaluation.parallel import Mapper
from training.falls.data import recordings

PARTS = {part.__name__: part for part in (accuracy, devices, gaps, personal)}


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option(
    "--cache",
    type=click.Path(path_type=Path),
    required=True,
    help="A folder for the parsed data and the folds' profiles. Empty it after changing the profile.",
)
@click.option(
    "--release",
    type=click.Path(exists=True, path_type=Path),
    help="A checkout of release 0.1.0. With it, the curves are drawn in the cache folder.",
)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@jobs_option
def main(data: Path, cache: Path, release: Path | None, parts: Sequence[str], mapper: Mapper) -> None:
    """Cross-validate the `fall` profile, with an accelerometer alone."""
    bench = Bench(list(recordings(data, cache, mapper)), cache, mapper)
    for name in parts or PARTS:
        PARTS[name](bench)
    if release:
        curves(bench, release, cache / "falls-curves.png")


if __name__ == "__main__":
    main()
