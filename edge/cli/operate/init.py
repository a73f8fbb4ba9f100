"""`edgemon init`."""

import os
import tomllib
from pathlib import Path

import click

from edge.cli.model.options import link_option, parse_links
from edge.cli.tables import print_notes
from edge.config.template import config_text
from edge.core.errors import InputError
from edge.profiles.loading import SHIPPED, load_profile, profile_from_document
from edge.workbench.skeleton import profile_skeleton


@click.command()
@click.argument("profile", required=False)
@click.option("--model", type=click.Path(path_type=Path), help="Also write a profile around this network.")
@link_option
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file, in place of standard output."
)
def init(profile: str | None, model: Path | None, link_texts: tuple[str, ...], output: Path | None) -> None:
    """Write a commented config.

    PROFILE is fall, valve, valve-network, process or a profile file. With --model NAME.dne instead,
    the profile NAME-profile.toml is written too.
    """
    if (profile is None) == (model is None) or (link_texts and not model):
        raise click.UsageError(
            f"give either a PROFILE ({', '.join(SHIPPED)} or a file), or --model with any --link."
        )
    folder = output.parent if output else Path()
    files: dict[Path, str] = {}
    if model:
        skeleton = profile_skeleton(model, parse_links(link_texts))
        path = folder / f"{model.stem}-profile.toml"
        text = config_text(profile_from_document(tomllib.loads(skeleton.text), path), path.name)
        files[path] = skeleton.text
        print_notes(skeleton.notes)
    elif profile:
        stays = profile in SHIPPED or Path(profile).is_absolute()
        text = config_text(load_profile(profile), profile if stays else os.path.relpath(profile, folder))
    if output:
        files[output] = text
    for path in files:
        if os.path.lexists(path):
            raise InputError(f"{path}: exists already. Remove it first, or choose another place with -o.")
    for path, content in files.items():
        path.write_text(content, encoding="utf-8")
        click.echo(f"Wrote {path}.", err=True)
    if not output:
        click.echo(text, nl=False)
