"""`edgemon init`."""

import os
import tomllib
from pathlib import Path
from typing import Any

import click

from edge.cli.devices.addresses import PORT_HELP, address_options, parse_address
from edge.cli.devices.setup import find_setup
from edge.cli.devices.sniff import list_ports
from edge.cli.model.options import link_option, parse_links
from edge.cli.tables import print_notes
from edge.config.template import config_text
from edge.core.errors import InputError
from edge.core.text import printable
from edge.profiles.loading import SHIPPED, load_profile, profile_from_document
from edge.profiles.profile import Profile
from edge.workbench.skeleton import profile_skeleton


@click.command(epilog=PORT_HELP)
@click.argument("profile", required=False)
@click.option("--model", type=click.Path(path_type=Path), help="Also write a profile around this network.")
@link_option
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file, in place of standard output."
)
@click.option(
    "--from", "port", metavar="PORT", help="Listen to this device, and write the settings that read it."
)
@click.option(
    "--seconds", type=click.FloatRange(0, min_open=True), help="How long to listen.  [default: about 5]"
)
@address_options
def init(
    profile: str | None,
    model: Path | None,
    link_texts: tuple[str, ...],
    output: Path | None,
    port: str | None,
    seconds: float | None,
    **options: Any,
) -> None:
    """Write a commented config.

    PROFILE is a shipped profile, such as fall or valve, or a file. With --model NAME.dne instead,
    the profile NAME-profile.toml is written too.
    """
    if (profile is None) == (model is None) or (link_texts and not model):
        raise click.UsageError(
            f"give either a PROFILE ({', '.join(SHIPPED)} or a file), or --model with any --link."
        )
    if not port and (seconds or any(options.values())):
        raise click.UsageError("the options for listening need --from PORT.")
    if output:
        _refuse_existing(output)

    def config_for(loaded: Profile, reference: str) -> str:
        if not port:
            return config_text(loaded, reference)
        address = parse_address(_lasting_name(port), **options)
        click.echo(printable(f"Listening to {address.settings.location}."), err=True)
        setup, notes = find_setup(address, loaded, seconds)
        print_notes(notes)
        return config_text(loaded, reference, setup)

    folder = output.parent if output else Path()
    files: dict[Path, str] = {}
    if model:
        skeleton = profile_skeleton(model, parse_links(link_texts))
        path = folder / f"{model.stem}-profile.toml"
        text = config_for(profile_from_document(tomllib.loads(skeleton.text), path), path.name)
        _refuse_existing(path)
        files[path] = skeleton.text
        print_notes(skeleton.notes)
    elif profile:
        stays = profile in SHIPPED or Path(profile).is_absolute()
        text = config_for(load_profile(profile), profile if stays else os.path.relpath(profile, folder))
    if output:
        files[output] = text
    for path, content in files.items():
        path.write_text(content, encoding="utf-8")
        click.echo(f"Wrote {path}.", err=True)
    if not output:
        click.echo(text, nl=False)


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path}: exists already. Remove it first, or choose another place with -o.")


def _lasting_name(port: str) -> str:
    """One that holds from any folder, and after replugging."""
    if "://" in port or port.startswith("exec:"):
        return port
    return next((entry.port for entry in list_ports() if entry.device == port), str(Path(port).absolute()))
