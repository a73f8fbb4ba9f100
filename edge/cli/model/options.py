"""What the `edgemon model` commands share."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from edge.cli.tables import print_notes
from edge.core.errors import InputError
from edge.model.findings import node_named
from edge.model.formats import load_model
from edge.model.graph import carried
from edge.model.network import Evidence, Network

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
findings_argument = click.argument("finding_texts", nargs=-1, metavar="[NODE=STATE]...")
nodes_option = click.option(
    "--node", "node_texts", multiple=True, metavar="NODE", help="Only these nodes. Repeat it, or use commas."
)
link_option = click.option(
    "--link",
    "link_texts",
    multiple=True,
    metavar="PAST=PRESENT",
    help="Pair the two copies of a temporal node, in two slices drawn as one network.",
)


def model_argument(command: Callable[..., None]) -> Callable[..., None]:
    """Adds MODEL and the options on it, and hands the command `network`."""

    @click.argument("model")
    @link_option
    @click.option("--slice-s", type=float, help="Seconds per slice, for a TOML model's rates and durations.")
    @functools.wraps(command)
    def wrapper(model: str, link_texts: Sequence[str], slice_s: float | None, **others: Any) -> None:
        command(network=open_model(model, link_texts, slice_s), **others)

    return wrapper


def open_model(model: str, link_texts: Sequence[str] = (), slice_s: float | None = None) -> Network:
    """A model file, or the network of a shipped profile."""
    path = Path(model)
    if not path.suffix:
        from edge.profiles.loading import SHIPPED, profile_path

        path = profile_path(model, Path()) if model in SHIPPED else path
    network = load_model(path, parse_links(link_texts), slice_s)
    print_notes(network.notes)
    return network


def parse_links(texts: Sequence[str]) -> dict[str, str]:
    links: dict[str, str] = {}
    for text in texts:
        past, _, present = (part.strip() for part in text.partition("="))
        if not past or not present:
            raise InputError(f'--link "{text}": write it as PAST=PRESENT, the names of the two copies.')
        if links.setdefault(past, present) != present:
            raise InputError(f'--link "{text}": "{past}" is already the past of "{links[past]}".')
    return links


def chosen_nodes(texts: Sequence[str], network: Network) -> list[str]:
    names = [name for text in texts for name in ([text] if text in network.nodes else text.split(","))]
    return list(dict.fromkeys(node_named(name.strip(), network.nodes, network.source).name for name in names))


def note_open_decisions(network: Network, findings: Evidence) -> None:
    if undecided := [name for name in network.decisions if name not in findings]:
        print_notes([f"every choice of {', '.join(undecided)} counts as equally likely, unless it is given."])


def note_static_reading(network: Network, findings: Evidence) -> None:
    note_open_decisions(network, findings)
    if carried(network.nodes):
        print_notes(["this is slice 0 of a two-slice network. For later slices, use `edgemon model filter`."])
