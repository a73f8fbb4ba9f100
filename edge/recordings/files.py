"""Recordings on disk: plain or compressed text, told by the suffix."""

import gzip
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TextIO

from edge.core.errors import InputError

BLOCK_CHARACTERS = 2**18
MAX_LINE_CHARACTERS = 2**20


def open_text(path: Path, mode: Literal["rt", "wt", "xt"]) -> TextIO:
    encoding = "utf-8-sig" if mode == "rt" else "utf-8"
    match path.suffix.lower():
        case ".gz":
            return gzip.open(path, mode, compresslevel=6, encoding=encoding)
        case ".xz":
            if mode == "rt":
                return lzma.open(path, mode, encoding=encoding)
            # The default preset takes 94 MiB to compress, which a small device cannot spare.
            return lzma.open(path, mode, preset=1, encoding=encoding)
        case _:
            return path.open(mode, encoding=encoding)


def read_blocks(path: Path) -> Iterator[str]:
    """The file's text in runs of whole lines. Only the last may lack its line end."""
    try:
        with open_text(path, "rt") as file:
            while block := file.read(BLOCK_CHARACTERS):
                rest = file.readline(MAX_LINE_CHARACTERS)
                while (block + rest).count('"') % 2 and len(rest) < MAX_LINE_CHARACTERS // 64:
                    # The block would end inside a quoted note of several lines.
                    if not (line := file.readline(MAX_LINE_CHARACTERS)):
                        break
                    rest += line
                if len(rest) >= MAX_LINE_CHARACTERS:
                    raise InputError(f"{path}: has a line longer than the limit of 1 MiB. Is it a CSV file?")
                yield block + rest
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: is not UTF-8 text. Save it as CSV in UTF-8. If it is compressed, add .gz or .xz."
        ) from None
    except EOFError:
        raise InputError(
            f"{path}: was cut off while being written. Unpack what there is with zcat or xzcat, and use that."
        ) from None
    except (gzip.BadGzipFile, lzma.LZMAError, zlib.error):
        raise InputError(f"{path}: is damaged, or is not compressed as its suffix says.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
