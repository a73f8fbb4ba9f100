"""BIF files, in the dialects of JavaBayes, bnlearn, pgmpy and pyAgrum.

pyAgrum's reader is not used: a long table crashes it, and it leaves missing rows at zero without a word.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.documents import read_text
from edge.core.errors import suggest
from edge.model.formats import LineError
from edge.model.formats.blocks import STRING, without_comments
from edge.model.formats.drafts import Draft, Drafts, same_slice, shaped
from edge.model.formats.source import blanked, numbers, quoted
from edge.model.network import Network

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_PROPERTY = re.compile(rf'\bproperty\s((?:{STRING}|[^;"])*+);?', re.DOTALL)
_END = r'\s*+[^\s\[\](){},;"]++\s*+'
_INTERVAL = re.compile(rf"{STRING}|{_COMMENT}|([\[(\]]{_END}[,;]{_END}[\])\[])(?=\s*+[,}})])", re.DOTALL)
"""A state such as (0, 1.5] or [0;1.5[. The brackets of a row are followed by a number instead."""
_SECTION = re.compile(
    rf'(\w++)((?:{STRING}|[^{{}}"])*+)\{{((?:{STRING}|[^{{}}"]|\{{[^{{}}]*+\}})*+)\}}[\s;]*+', re.DOTALL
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
        pairs = (re.split(r"[\s=]+", text.strip('" '), maxsplit=1) for text in _PROPERTY.findall(body))
        properties = {pair[0]: pair[-1].strip('" ') for pair in pairs}
        body = blanked(head) + _PROPERTY.sub(lambda match: blanked(match[0]), body)
        yield Section(line, kind, head, body, properties)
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
    if "," not in re.sub(STRING, "", text):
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
    table, given = np.zeros((*sizes, count)), np.zeros(sizes, dtype=bool)
    default = None
    row = replace(draft)  # The same node, at the line of each entry.
    for entry in _split(section.body, ";"):
        text = entry.lstrip()
        row.line += entry.count("\n", 0, len(entry) - len(text))
        if not text:
            continue
        if not (found := re.fullmatch(r"(?:(table|default)|\((.*)\))(.*)", text, re.DOTALL)):
            raise row.error(f"expected table, default or a row in brackets, not {quoted(text.split()[0])}.")
        cells = numbers(found[3].replace(",", " ").split(), text, row.line)
        if found[1] == "default":
            default = shaped(row, cells, [count])
        else:
            case = () if found[1] else _case(found[2], row, drafts)
            if given[case].any():
                raise row.error(f"the row ({found[2] or found[1]}) stands twice.")
            given[case] = True
            # In a whole table the node's own states change slowest.
            by_state = shaped(row, cells, [count, *sizes[len(case) :]])
            table[case] = by_state.transpose(*range(1, by_state.ndim), 0)
        row.line += text.count("\n")
    if default is not None:
        table[~given] = default
    elif (function := section.properties.get("function")) and not given.all():
        raise draft.error(
            f'lists only some rows, for the noisy "function {function}" to fill in. '
            "Tools differ in how they do that, so save the model with full tables."
        )
    return table


def _case(text: str, draft: Draft, drafts: Drafts) -> tuple[int, ...]:
    parents = [drafts.by_name[name] for name, _ in draft.parents]
    states = [text.strip().strip('"')] if len(parents) == 1 else _states(text)
    if len(states) != len(parents):
        raise draft.error(f"a row names {len(states)} states for {len(parents)} parents.")
    for state, parent in zip(states, parents, strict=True):
        if state not in parent.states:
            raise draft.error(
                f'{quoted(state)} is no state of "{parent.name}". {suggest(state, parent.states)}'
            )
    return tuple(parent.states.index(state) for state, parent in zip(states, parents, strict=True))
