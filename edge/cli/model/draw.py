"""`edgemon model draw`."""

from pathlib import Path

import click

from edge.cli.model.options import json_option, model_argument
from edge.cli.tables import print_json
from edge.core.errors import InputError
from edge.model.network import Network
from edge.workbench.drawing.network import svg


@click.command()
@model_argument
@click.argument("picture", required=False, type=click.Path(dir_okay=False, path_type=Path))
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The same as PICTURE.")
@json_option
def draw(network: Network, picture: Path | None, output: Path | None, as_json: bool) -> None:
    """Draw a model as SVG, into PICTURE or to standard output."""
    path = output or picture
    if path and path.suffix.lower() != ".svg":
        raise InputError(f"{path}: a model is drawn as SVG, so the name must end in .svg.")
    text = svg(network)
    if path:
        path.write_text(text, encoding="utf-8")
    if as_json:
        print_json({"written": str(path)} if path else {"svg": text})
    else:
        click.echo(f"Wrote {path}" if path else text.rstrip().encode())
