"""python -m training.falls --data DATA"""

from pathlib import Path

import click
import numpy as np

from edge.cli.data.replay_options import jobs_option
from edge.evaluation.parallel import Mapper
from edge.profiles.loading import load_profile
from edge.workbench.parameters.editing import edited
from training.falls.data import recordings
from training.falls.learning import learned, material


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--cache", type=click.Path(path_type=Path), help="A folder in which to keep the parsed data.")
@jobs_option
def main(data: Path, cache: Path | None, mapper: Mapper) -> None:
    """Rewrite what the `fall` profile has learned of the trunk, from the eight accelerometer sets in DATA."""
    profile = load_profile("fall", allow_blanks=True)
    public = list(recordings(data, cache, mapper))
    result = learned(material(profile, public, mapper), np.ones(len(public), bool), mapper)
    text = edited(profile.path.read_text(encoding="utf-8"), result.profile.document)
    profile.path.write_text(text, encoding="utf-8")
    result.reference.write(profile.path.with_name(profile.document["observations"]["Jolt"]["reference"]))
    click.echo(f"Wrote {profile.path}, from {len(public)} recordings.")


if __name__ == "__main__":
    main()
