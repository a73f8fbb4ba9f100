"""python -m training.feet --data DATA"""

from pathlib import Path

import click

from edge.cli.data.replay_options import jobs_option
from edge.evaluation.parallel import Mapper
from edge.profiles.loading import load_profile
from edge.workbench.parameters.editing import edited
from training.feet.data import sessions
from training.feet.learning import examples, trained
from training.feet.splices import folds


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@jobs_option
def main(data: Path, mapper: Mapper) -> None:
    """Rewrite what the `fall` profile has learned of the feet, from DATA/plantar and DATA/gaitndd."""
    profile = load_profile("fall", allow_blanks=True)
    taught = examples(
        profile, folds(sessions(data / "plantar", mapper), sessions(data / "gaitndd", mapper)), mapper
    )
    text = edited(profile.path.read_text(encoding="utf-8"), trained(profile, taught).document)
    profile.path.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {profile.path}, from {sum(len(one.is_fall) for one in taught)} unloadings.")


if __name__ == "__main__":
    main()
