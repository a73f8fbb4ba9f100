"""Recordings on disk: plain or compressed text, told by the suffix."""

import gzip
import lzma
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, cast

from edge.core import progress
from edge.core.documents import decode, refuse_workbook, with_newlines
from edge.core.errors import InputError

BLOCK_BYTES = 2**18
MAX_LINE_BYTES = 2**20
_MAX_NOTE_BYTES = 2**14


def open_binary(path: Path, mode: Literal["rb", "wb", "xb"]) -> BinaryIO:
    match path.suffix.lower():
        case ".gz":
            return cast(BinaryIO, gzip.open(path, mode, compresslevel=6))
        case ".xz":
            # The default preset takes 94 MiB to compress, which a small device cannot spare.
            return cast(BinaryIO, lzma.LZMAFile(path, mode, preset=None if mode == "rb" else 1))
        case _:
            return path.open(mode)


def read_blocks(path: Path) -> Iterator[str]:
    """The file's text in runs of whole lines. Only the last may lack its line end."""
    try:
        with open_binary(path, "rb") as file:
            texts = decode(_chunks(file, path), path)
            rest = next(texts, "")
            for more in texts:
                end = _end_of_rows(rest)
                if len(rest) - end >= MAX_LINE_BYTES:
                    raise InputError(f"{path}: has a line longer than the limit of 1 MiB. Is it a CSV file?")
                if end:
                    yield with_newlines(rest[:end])
                rest = rest[end:] + more
            yield with_newlines(rest)
    except EOFError:
        raise InputError(
            f"{path}: was cut off while being written. Unpack what there is with zcat or xzcat, and use that."
        ) from None
    except (gzip.BadGzipFile, lzma.LZMAError, zlib.error):
        raise InputError(f"{path}: is damaged, or is not compressed as its suffix says.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    finally:
        progress.end_rows()


def _chunks(file: BinaryIO, path: Path) -> Iterator[bytes]:
    while chunk := file.read(BLOCK_BYTES):
        progress.add_rows(chunk.count(b"\n"), _share_read(file, path))
        refuse_workbook(chunk, path)
        yield chunk


def _share_read(file: BinaryIO, path: Path) -> str:
    """By the bytes on disk, as the rows of a file are not known beforehand. A pipe has no size."""
    if not (size := os.fstat(file.fileno()).st_size):
        return ""
    return f"{100 * os.lseek(file.fileno(), 0, os.SEEK_CUR) // size} % of {path.name}"


def _end_of_rows(content: str) -> int:
    """After the last line end that is neither half of a CRLF nor inside a quoted note."""
    end = (content.rfind("\n") + 1) or (content.rfind("\r", 0, -1) + 1)
    earlier = end
    odd = '"' in content and content.count('"', 0, end) % 2
    while odd and end - earlier < _MAX_NOTE_BYTES and earlier:
        start = content.rfind("\n", 0, earlier - 1) + 1
        odd, earlier = not content.count('"', start, earlier) % 2, start
    return end if odd else earlier
