"""BIF files, in the dialects of JavaBayes, bnlearn, pgmpy and pyAgrum.

pyAgrum's reader is not used: a long table crashes it, and it leaves missing rows at zero without a word.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.documents import read_text
from edge.core.errors import suggest
from edge.model.formats import LineError
from edge.model.formats.blocks import STRING, without_comments
from edge.model.formats.drafts import LARGEST_ENTRY, NOT_FINITE, Draft, Drafts, same_slice, shaped
from edge.model.formats.source import blanked, numbers, quoted
from edge.model.network import Network

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_PROPERTY = re.compile(rf'\bproperty\s((?:{STRING}|[^;"])*+);?', re.DOTALL)
_END = r'\s*+[^\s\[\](){},;"]++\s*+'
_INTERVAL = re.compile(rf"{STRING}|{_COMMENT}|([\[(\]]{_END}[,;]{_END}[\])\[])(?=\s*+[,}})])", re.DOTALL)
"""A state such as (0, 1.5] or [0;1.5[. The brackets of a row are followed by a number instead."""
_ENTRY = re.compile(r"(?:(table|default)|\((.*)\))(.*)", re.DOTALL)
_SECTION = re.compile(
    rf'(\w++)((?:{STRING}|[^{{}}"]++)*+)\{{((?:{STRING}|[^{{}}"]++|\{{[^{{}}]*+\}})*+)\}}[\s;]*+', re.DOTALL
)


class Section(NamedTuple):
    line: int
    kind: str
    head: str
    body: str
    """Without its properties."""
    properties: dict[str, str]


def read(path: Path) -> Network:
    drafts = Drafts(path)
    text = _INTERVAL.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], read_text(path))
    sections = list(_sections(without_comments(text, _COMMENT)))
    for section in sections:
        if section.kind == "variable":
            drafts.add(_declared(section))
    for section in sections:
        if section.kind == "probability":
            name, *parents = _names(section.head.strip().removeprefix("(").removesuffix(")")) or [""]
            draft = drafts.named(name, section.line)
            draft.line, draft.parents = section.line, same_slice(parents)
            if draft.cells is not None:
                raise draft.error("has a second probability block.")
            draft.cells = _table(section, draft, drafts)
    return drafts.network()


def _sections(text: str) -> Iterator[Section]:
    position = len(text) - len(text.lstrip())
    line = text.count("\n", 0, position) + 1
    while position < len(text):
        found = _SECTION.match(text, position)
        if not found or found[1] not in ("network", "variable", "probability"):
            raise LineError(line, "expected a network, variable or probability block.")
        kind, head, body = found.groups()
        properties = {}
        if "property" in body:  # The pattern is slow to pass over a large table.
            pairs = (re.split(r"[\s=]+", text.strip('" '), maxsplit=1) for text in _PROPERTY.findall(body))
            properties = {pair[0]: pair[-1].strip('" ') for pair in pairs}
            body = _PROPERTY.sub(lambda match: blanked(match[0]), body)
        yield Section(line, kind, head, blanked(head) + body, properties)
        line += found[0].count("\n")
        position = found.end()


def _split(text: str, mark: str) -> list[str]:
    """At the marks that are outside quotes."""
    return (
        re.findall(rf'((?:{STRING}|[^{mark}"])*+){mark}', text + mark, re.DOTALL)
        if '"' in text
        else text.split(mark)
    )


def _names(text: str) -> list[str]:
    return [name.strip('"') for name in re.findall(rf'{STRING}|[^\s,|"]+', text)]


def _states(text: str) -> list[str]:
    """Where commas part the states, a state may hold spaces."""
    if "," not in (re.sub(STRING, "", text) if '"' in text else text):
        return _names(text)
    return [state.strip().strip('"') for state in _split(text, ",")]


def _declared(section: Section) -> Draft:
    draft = Draft(section.head.strip().strip('"'), section.line)
    draft.title, draft.past_of = section.properties.get("label", ""), section.properties.get("past_of", "")
    found = re.fullmatch(r"\s*+type\s++discrete\s*+\[\s*+(\d+)\s*+\]\s*+\{([^{}]*+)\}[\s;]*+", section.body)
    if not found:
        raise draft.error('expected "type discrete [N] {states};". Other types are not supported.')
    draft.states = tuple(_states(found[2]))
    if found[1] != str(len(draft.states)):
        raise draft.error(f"declares {found[1][:9]} states and lists {len(draft.states)}.")
    return draft


def _table(section: Section, draft: Draft, drafts: Drafts) -> FloatArray:
    """Rows that the file leaves out stay at zero."""
    *sizes, count = drafts.shape(draft)
    parents = [drafts.by_name[name] for name, _ in draft.parents]
    table = np.zeros((math.prod(sizes), count))
    lines = np.zeros(len(table), int)  # On which each row stands, or 0.
    default = None
    row = replace(draft)  # The same node, at the line of each entry.
    for entry in _split(section.body, ";"):
        text = entry.lstrip()
        row.line += entry.count("\n", 0, len(entry) - len(text))
        if not text:
            continue
        if not (found := _ENTRY.fullmatch(text)):
            raise row.error(f"expected table, default or a row in brackets, not {quoted(text.split()[0])}.")
        kind, states, words = found.groups()
        cells = numbers(words.replace(",", " ").split(), text, row.line)
        if kind == "default":
            default = shaped(row, cells, [count])
        else:
            case = slice(None) if kind else _case(states, row, parents)
            if np.count_nonzero(lines[case]):
                raise row.error(f"the row ({states or kind}) stands twice.")
            if kind or len(cells) != count:
                # In a whole table the node's own states change slowest.
                cells = shaped(row, cells, [count, *sizes] if kind else [count]).reshape(count, -1).T
            table[case], lines[case] = cells, row.line
        row.line += text.count("\n")
    for case in np.flatnonzero(~(abs(table) < LARGEST_ENTRY).all(axis=1))[:1]:
        raise replace(row, line=lines.item(case)).error(NOT_FINITE)
    if default is not None:
        table[lines == 0] = default
    elif (function := section.properties.get("function")) and not lines.all():
        raise draft.error(
            f'lists only some rows, for the noisy "function {function}" to fill in. '
            "Tools differ in how they do that, so save the model with full tables."
        )
    return table


def _case(text: str, draft: Draft, parents: Sequence[Draft]) -> int:
    """The number of the row."""
    states = [text.strip().strip('"')] if len(parents) == 1 else _states(text)
    if len(states) != len(parents):
        raise draft.error(f"a row names {len(states)} states for {len(parents)} parents.")
    case = 0
    for state, parent in zip(states, parents, strict=True):
        if state not in parent.states:
            raise draft.error(
                f'{quoted(state)} is no state of "{parent.name}". {suggest(state, parent.states)}'
            )
        case = case * len(parent.states) + parent.states.index(state)
    return case
