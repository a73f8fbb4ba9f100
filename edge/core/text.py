"""Text from a file, a device or a stranger, made safe and readable for a terminal, a log or a picture."""

import re

_JOINERS = "\u200c\u200d"
"""Invisible, but part of the spelling in Persian and in Indian scripts."""


def printable(text: str, newline: str = "\n") -> str:
    """Controls and changes of direction are spelt out, such as `\\x1b`. Other white space becomes a space."""
    if text.isprintable():
        return text
    return newline.join("".join(map(_printable_character, line)) for line in text.split("\n"))


def one_line(text: str) -> str:
    return printable(text, newline=" ")


def printable_json(encoded: bytes) -> str:
    """JSON escapes only the controls below the space. A terminal also obeys those from DEL on."""
    return re.sub("[\x7f-\x9f]", lambda found: f"\\u{ord(found[0]):04x}", encoded.decode())


def _printable_character(character: str) -> str:
    if character.isprintable() or character in _JOINERS:
        return character
    return " " if character.isspace() else ascii(character)[1:-1]


def plain(name: str) -> str:
    return name.replace("_", " ")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
