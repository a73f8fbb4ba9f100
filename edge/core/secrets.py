"""Secrets that a config points to, so that it need not hold them."""

import os
from pathlib import Path

from edge.core.documents import read_text
from edge.core.errors import InputError


def read_secret(folder: Path, file: str | None, credential: str | None, key: str) -> str | None:
    """`key` is how the two settings begin, such as "password"."""
    if not credential:
        return _without_blank_lines(read_text(folder / file)) if file else None
    if not (directory := os.environ.get("CREDENTIALS_DIRECTORY")):
        raise InputError(
            f'{key}_credential "{credential}" needs $CREDENTIALS_DIRECTORY, which systemd sets for a unit '
            f"with LoadCredential=. Outside systemd, use {key}_file."
        )
    return _without_blank_lines(read_text(Path(directory, credential)))


def _without_blank_lines(text: str) -> str:
    """Spaces on the secret's own line are part of it."""
    return "\n".join(filter(str.strip, text.split("\n")))
