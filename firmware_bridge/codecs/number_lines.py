"""Many lines of plain numbers at once. Anything else is left to the caller's rules for single cells."""

import struct

import msgspec
import numpy as np

from firmware_bridge.samples import FloatArray

# Plain numbers between commas are JSON, which msgspec reads three times as fast as numpy reads CSV.
_decode = msgspec.json.Decoder(list[float | None]).decode


def number_table(lines: bytes, width: int, delimiter: str, decimal_mark: str = ".") -> FloatArray | None:
    """A row per line, with NaN for an empty cell. None unless each line has `width` cells and a newline."""
    separator, mark = delimiter.encode(), decimal_mark.encode()
    outline = lines.translate(None, (b"0123456789+-eE " + mark).replace(separator, b""))
    forms = (separator.join([cell] * width) + b"\n" for cell in (b"", b'""'))
    if not lines.endswith(b"\n") or outline not in (form * (len(outline) // len(form)) for form in forms):
        return None
    cells = lines.translate(bytes.maketrans(mark + separator + b"\n", b".,,"), b'"')
    is_comma = np.frombuffer(cells, np.uint8) == ord(",")
    if has_blanks := (is_comma[1:] & is_comma[:-1]).any():  # Several times as fast as `in`, here.
        cells = cells.replace(b",,", b",null,").replace(b",,", b",null,")
    try:
        numbers = _decode(b"[%b]" % cells[:-1])
    except msgspec.DecodeError:
        return None
    if has_blanks:
        return np.fromiter(numbers, float, len(numbers)).reshape(-1, width)
    packed = struct.Struct(f"{len(numbers)}d").pack(*numbers)  # Twice as fast, but it takes no None.
    return np.frombuffer(bytearray(packed)).reshape(-1, width) if numbers else None
