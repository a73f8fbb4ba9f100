"""The syntax that Netica and Hugin share: `kind Name (arguments) { field = value; inner blocks }`."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import lark

from edge.core.arrays import FloatArray
from edge.model.formats import LineError
from edge.model.formats.source import MAX_MARKS, MAX_NESTING, blanked, line_at, numbers, quoted

STRING = r'"(?:[^"\\]|\\.)*+"'

# A list's cells are one token, split only when asked for: tables hold most of a file.
_GRAMMAR = r"""
start: block*
block: WORDS [group] body END?
body: "{" (field | block)* "}"
field: WORDS EQUALS (WORDS | STRING | group | body)* END
group: FLAT | OPEN (WORDS | STRING | EQUALS | END | group | body)* CLOSE

FLAT.2: /\([^(){}"]*\)/
WORDS: /[^(){}"\s;=][^(){}";=]*/
STRING: /"(?:[^"\\]|\\.)*+"/s
OPEN: "("
CLOSE: ")"
EQUALS: "="
END: ";"
%ignore /\s+/
"""
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "|": ""}


@dataclass(frozen=True)
class Value:
    text: str
    line: int

    def words(self) -> list[str]:
        """The cells of a list, however it is nested."""
        return re.findall(r"[^\s(),]+", self.text)

    def numbers(self) -> FloatArray:
        return numbers(self.words(), self.text, self.line)

    def texts(self) -> list[str]:
        """The strings and names of a list, with "" for an empty slot beside a comma."""
        cells = re.findall(rf'{STRING}|[^\s(),"]+|[(,](?=\s*,)|,(?=\s*\))', self.text, re.DOTALL)
        return ["" if cell in "(," else _unquoted(cell) for cell in cells]


@dataclass(frozen=True)
class SyntaxBlock:
    heading: tuple[str, ...]
    arguments: str
    line: int
    fields: Mapping[str, Value]
    blocks: tuple["SyntaxBlock", ...]

    def text(self, field: str) -> str:
        return "".join(self.texts(field))

    def texts(self, field: str) -> list[str]:
        return self.fields[field].texts() if field in self.fields else []


def parse_blocks(text: str, comment: str) -> list[SyntaxBlock]:
    """`comment` is a pattern for the format's comments. One that matches `/#` runs to its own `#/`."""
    text = without_comments(text, comment)
    try:
        tree: Any = _parser().parse(text)
    except lark.UnexpectedInput as error:
        if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
            raise LineError(error.line, "the file ends in the middle of a statement.") from None
        word = text[error.pos_in_stream :][:80].split()[0]
        raise LineError(error.line, f'{quoted(word)} is out of place. Is a ";" or "=" missing?') from None
    return [_block(block, text) for block in tree.children]


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


def _block(tree: Any, text: str) -> SyntaxBlock:
    words, group, body, *_ = tree.children
    fields: dict[str, Value] = {}
    for name, equals, *_, end in (item.children for item in body.children if item.data == "field"):
        if len(name.split()) > 1:
            raise LineError(name.line, f'{quoted(name.split()[0])} is out of place. Is a ";" or "=" missing?')
        fields[name.strip()] = Value(text[equals.end_pos : end.start_pos], equals.line)
    arguments = text[group.children[0].start_pos + 1 : group.children[-1].end_pos - 1] if group else ""
    inner = tuple(_block(item, text) for item in body.children if item.data == "block")
    return SyntaxBlock(tuple(words.split()), arguments, words.line, fields, inner)


def without_comments(text: str, comment: str) -> str:
    """Also holds the file to its limits, and finds the bracket or quote that was left open."""
    marks = re.compile(rf'{STRING}|(?P<comment>{comment})|[(){{}}";=]|/\*', re.DOTALL)
    kept: list[str] = []
    open_at: list[int] = []
    position = copied_to = 0
    for _ in range(MAX_MARKS):
        if not (found := marks.search(text, position)):
            break
        mark, position = found[0], found.end()
        problem = None
        if found["comment"]:
            position = _nested_comment_end(text, position) if mark == "/#" else position
            kept += text[copied_to : found.start()], blanked(text[found.start() : position])
            copied_to = position
        elif mark in ('"', "/*"):
            problem = f"the {mark} here is never closed. Was the file cut short?"
        elif mark in ("(", "{"):
            open_at.append(found.start())
            if len(open_at) > MAX_NESTING:
                problem = f"brackets are nested more than {MAX_NESTING} deep."
        elif mark in (")", "}"):
            if not open_at:
                problem = f'this "{mark}" closes nothing.'
            elif text[opener := open_at.pop()] + mark not in ("()", "{}"):
                problem = f'this "{mark}" meets the open "{text[opener]}" of line {line_at(text, opener)}.'
        if problem:
            raise LineError(line_at(text, found.start()), problem)
    else:
        raise LineError(line_at(text, position), f"is past the limit of {MAX_MARKS:,} parts in one file.")
    if open_at:
        problem = f'the "{text[open_at[-1]]}" here is never closed. Was the file cut short?'
        raise LineError(line_at(text, open_at[-1]), problem)
    return "".join(kept) + text[copied_to:]


def _nested_comment_end(text: str, start: int) -> int:
    depth = 1
    for found in re.compile("/#|#/").finditer(text, start):
        depth += 1 if found[0] == "/#" else -1
        if not 0 < depth <= MAX_NESTING:
            break
    if depth:
        raise LineError(line_at(text, start), "the comment that starts here is never closed.")
    return found.end()


def _unquoted(cell: str) -> str:
    if not cell.startswith('"'):
        return cell
    # A backslash at the end of a line continues the string after the next line's indent.
    return re.sub(r"\\\n[ \t]*|\\(.)", lambda found: _ESCAPES.get(found[1], found[1] or ""), cell[1:-1])
