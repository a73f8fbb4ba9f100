"""Writing a model in the format that a suffix names. What a format cannot hold is refused or reported."""

import os
from pathlib import Path

from edge.core.errors import InputError
from edge.model.formats import toml, writers
from edge.model.linking import unlinked
from edge.model.network import Network

_STATIC_WRITERS = {
    ".dne": writers.netica,
    ".dnet": writers.netica,
    ".bif": writers.bif,
    ".xmlbif": writers.xmlbif,
    ".bifxml": writers.xmlbif,
    ".xml": writers.xmlbif,
}


def check_destination(path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (".toml", *_STATIC_WRITERS):
        raise InputError(f"{path}: a model is written as .toml, {', '.join(_STATIC_WRITERS)}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists. Choose another name, or add --force to replace it.")


def save_model(network: Network, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
    """Returns notes on whatever had to be changed or left out."""
    path = Path(path)
    check_destination(path, overwrite)
    notes: list[str] = []
    if writer := _STATIC_WRITERS.get(path.suffix.lower()):
        static, links = unlinked(network)
        text, notes = writer(static, links)
        if links:
            notes.append(
                f"Time is drawn as two slices, with the past copies {', '.join(links)}. "
                "Other tools see a static network; edgemon links the copies again."
            )
    else:
        text = toml.write(network)
    path.write_text(text, encoding="utf-8")
    return notes
