"""Netica's text files, `.dne` and `.dnet`. Equations are never evaluated: their stored tables are used."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.documents import read_text
from edge.core.errors import suggest
from edge.model.bins import bin_index, bin_names
from edge.model.checks import MAX_ENTRIES, MAX_STATES
from edge.model.formats import LineError
from edge.model.formats.blocks import SyntaxBlock, Value, parse_blocks
from edge.model.formats.drafts import Draft, Drafts, shaped
from edge.model.formats.source import is_number, numbers, quoted
from edge.model.network import Network, Parent

_COMMENT = r"//[^\n]*|/\*.*?\*/|/#"

_KINDS = ("NATURE", "DECISION", "UTILITY", "CONSTANT", "ASSUME", "DISCONNECTED")
_UNDEFINED = ("@undef", "@imposs", "*")
_TO_TABLE = "In Netica, choose Table > Equation to Table and save again."


def read(path: Path) -> Network:
    drafts = Drafts(path)
    top = parse_blocks(read_text(path), _COMMENT)
    blocks = _node_blocks(top, drafts)
    parents = {parent for block in blocks for parent in block.texts("parents")}
    used: list[tuple[Draft, SyntaxBlock]] = []
    for block in blocks:
        if block.text("kind") in ("CONSTANT", "ASSUME", "DISCONNECTED") and block.heading[1] not in parents:
            drafts.note("Constants and notes play no part in inference, and are left out", block.heading[1])
        else:
            used.append((drafts.add(_declared(block)), block))
    for draft, block in used:
        _fill(draft, block, drafts)
    net = next(block for block in top if block.heading[0] == "bnet")
    drafts.about = " ".join(net.texts("comment"))
    return drafts.network()


def _node_blocks(top: list[SyntaxBlock], drafts: Drafts) -> list[SyntaxBlock]:
    """Each node, with the fields of the classes that it inherits from."""
    nets = [block for block in top if block.heading[0] == "bnet"]
    if len(nets) != 1:
        raise LineError(nets[1].line if nets else 1, f'needs one "bnet" block, and has {len(nets)}.')
    classes: dict[str, SyntaxBlock] = {}
    nodes = []
    for block in (*top, *nets[0].blocks):
        fields: dict[str, Value] = {}
        for name in re.findall(r"[^\s,]+", block.arguments) if "node" in block.heading else ():
            if name not in classes:
                raise LineError(block.line, f"class {quoted(name)} is not defined. {suggest(name, classes)}")
            fields |= classes[name].fields
        whole = replace(block, fields={**fields, **block.fields})
        match block.heading:
            case ("define", "node", name):
                classes[name] = whole
            case ("node" | "param", _):
                nodes.append(whole)
            case _ if {"states", "parents", "probs"} & block.fields.keys() or block.heading[0] == "node":
                raise LineError(block.line, f'expected "node NAME", not {quoted(" ".join(block.heading))}.')
            case (kind, *_) if kind not in ("bnet", "visual", "user", "NodeSet"):
                drafts.note("Parts of the file that are not used", " ".join(block.heading))
    return nodes


def _declared(block: SyntaxBlock) -> Draft:
    draft = Draft(
        block.heading[1], block.line, title=block.text("title").strip(), about=block.text("comment")
    )
    draft.past_of = "".join(inner.text("past_of") for inner in block.blocks if inner.heading[0] == "user")
    kind = block.text("kind") or "NATURE"
    if kind not in _KINDS:
        raise draft.error(f"kind {quoted(kind)} is unknown. {suggest(kind, _KINDS)}")
    draft.parents = _parents(draft, block)
    if kind == "UTILITY":
        draft.kind = "utility"
        return draft
    if kind == "DECISION":
        draft.kind = "decision"
    levels = tuple(block.fields["levels"].numbers().tolist()) if "levels" in block.fields else ()
    continuous = block.text("discrete") == "FALSE"
    if continuous and len(levels) < 2:
        raise draft.error("is continuous and has no levels. Discretize it in Netica.")
    draft.edges, draft.values = (levels, None) if continuous else (None, levels or None)
    draft.states = _states(draft, block)
    if levels and len(levels) != len(draft.states) + continuous:
        raise draft.error(f"has {len(levels)} levels for {len(draft.states)} states.")
    return draft


def _parents(draft: Draft, block: SyntaxBlock) -> tuple[Parent, ...]:
    names = block.texts("parents")
    if "" in names:
        raise draft.error("one of its links is disconnected. Reconnect or delete it in Netica.")
    delays = block.fields["delays"].numbers().tolist() if "delays" in block.fields else []
    if delays and (len(delays) != len(names) or not set(delays) <= {0, 1}):
        raise draft.error("its delays must give each link a time delay of 0 or 1 slice.")
    return tuple(Parent(name, bool(delays and delays[link])) for link, name in enumerate(names))


def _states(draft: Draft, block: SyntaxBlock) -> tuple[str, ...]:
    """Netica's states need no names: titles, levels or positions then stand in."""
    if names := block.texts("states"):
        return tuple(names)
    titles = block.texts("statetitles")
    by_level = bin_names(draft.edges) if draft.edges else tuple(f"{v:.12g}" for v in draft.values or ())
    declared = block.text("numstates") or "0"
    if not re.fullmatch(r"[0-9]{1,5}", declared) or int(declared) > MAX_STATES:
        raise draft.error(f"numstates must be a whole number up to {MAX_STATES:,}.")
    count = len(by_level) or int(declared) or len(titles)
    positions = tuple(f"s{index}" for index in range(count))
    plain = by_level if len(set(by_level)) == count else positions
    titled = tuple(
        (titles[index].strip() if index < len(titles) else "") or plain[index] for index in range(count)
    )
    return titled if len(set(titled)) == count else plain


def _fill(draft: Draft, block: SyntaxBlock, drafts: Drafts) -> None:
    fields, kind = block.fields, block.text("kind")
    shape = drafts.shape(draft)
    if kind in ("CONSTANT", "ASSUME"):
        if not (setting := block.text("evidence") or block.text("value")):
            raise draft.error("is a constant without a value, yet other nodes depend on it.")
        draft.cells = draft.one_hot([_state_index(draft, setting)])
        return
    if fields.keys() & {"evidence", "value", "likelihood"}:
        drafts.note("Findings saved in the file are not applied", draft.name)
    tabled = [field for field in ("probs", "functable") if field in fields and _is_filled(fields[field])]
    if draft.kind == "decision":
        if tabled:
            drafts.note("Policies saved in the file are not used, as `decide` works them out", draft.name)
        return
    if block.text("equation").strip():
        if not tabled:
            raise draft.error(f"has an equation but no table. {_TO_TABLE}")
        stale = " (Netica marks these as out of date)" if block.text("EqnDirty") == "TRUE" else ""
        drafts.note(f"Equations are not evaluated, and their saved tables are used{stale}", draft.name)
    if "numcases" in fields:
        drafts.note("Counts of experience are for Netica's learning, and are left out", draft.name)
    if draft.kind == "utility":
        draft.cells = _utilities(draft, block, tabled, drafts) if tabled else None
        return
    if kind == "DISCONNECTED":
        drafts.note("Disconnected links become nodes without parents, to be given findings", draft.name)
    if not tabled:
        drafts.make_uniform(draft)
    elif tabled == ["functable"] or (len(tabled) == 2 and block.text("chance") == "DETERMIN"):
        draft.cells = _completed(draft, _function_rows(draft, fields["functable"]), shape, drafts)
    else:
        draft.cells = _completed(draft, _probabilities(draft, fields["probs"]), shape, drafts)
    if draft.cells is not None and (past := [i for i, p in enumerate(draft.parents) if p.previous]):
        draft.initial = draft.cells.mean(axis=tuple(past))
        drafts.note("Slice 0 takes every state before a delayed link as equally likely", draft.name)


def _is_filled(table: Value) -> bool:
    return table.words() not in ([], ["@undef"])


def _probabilities(draft: Draft, value: Value) -> FloatArray:
    words: list[str] = []
    for word in value.words():
        if not word.startswith("#"):
            words.append("nan" if word in _UNDEFINED else word)
        elif len(words) <= MAX_ENTRIES:
            certain = _state_index(draft, word)
            words += ["0"] * certain + ["1"] + ["0"] * (len(draft.states) - certain - 1)
    return numbers(words, value.text, value.line)


def _function_rows(draft: Draft, value: Value) -> FloatArray:
    cells = value.texts()
    index_of = {
        cell: -1 if cell in _UNDEFINED else _state_index(draft, cell) for cell in dict.fromkeys(cells)
    }
    rows = draft.one_hot([index_of[cell] for cell in cells])
    rows[rows.sum(axis=1) == 0] = np.nan
    return rows


def _state_index(draft: Draft, cell: str) -> int:
    if cell in draft.states and not (is_number(cell) and draft.edges):
        return draft.states.index(cell)
    position = re.fullmatch(r"#([0-9]{1,5})" if draft.edges or draft.values else r"#?([0-9]{1,5})", cell)
    if position and int(position[1]) < len(draft.states):
        return int(position[1])
    if is_number(cell):
        number = float(cell)
        if draft.values and number in draft.values:
            return draft.values.index(number)
        if draft.edges and (index := bin_index(draft.edges, number)) is not None:
            return index
    raise draft.error(f"{quoted(cell)} is none of its states. {suggest(cell, draft.states)}")


def _completed(draft: Draft, cells: FloatArray, shape: tuple[int, ...], drafts: Drafts) -> FloatArray:
    """Undefined cells share what is left of their row, which is how Netica treats an empty row."""
    table = shaped(draft, np.where(np.isnan(cells), 0, cells), shape)
    undefined = np.isnan(cells).reshape(shape)
    if undefined.any():
        drafts.note("Cells marked @undef or @imposs share what is left of their row evenly", draft.name)
        left = np.maximum(1 - table.sum(axis=-1, keepdims=True), 0)
        table = table + undefined * left / np.maximum(undefined.sum(axis=-1, keepdims=True), 1)
    return table


def _utilities(draft: Draft, block: SyntaxBlock, tabled: Sequence[str], drafts: Drafts) -> FloatArray:
    """A discrete utility node has states, and its levels say what each is worth."""
    has_states = "levels" in block.fields and block.text("discrete") != "FALSE"
    levels = block.fields["levels"].numbers() if has_states else np.empty(0)
    valued = replace(draft, values=tuple(levels.tolist()))
    if has_states:
        valued.states = _states(valued, block)
        if len(levels) != len(valued.states):
            raise draft.error(f"has {len(levels)} levels for {len(valued.states)} states.")
    if "functable" not in tabled:
        if not has_states:
            raise draft.error('has "probs", but no levels that say what each state is worth.')
        rows = shaped(
            draft, _probabilities(valued, block.fields["probs"]), (*drafts.shape(draft), len(levels))
        )
        if (abs(rows.sum(axis=-1) - 1) > 1e-3).any():
            raise draft.error("each row of its probabilities must add up to 1.")
        return rows @ levels
    value = block.fields["functable"]
    words = [
        repr(levels.item(_state_index(valued, word)))
        if has_states and not (is_number(word) or word in _UNDEFINED)
        else word
        for word in value.words()
    ]
    if "@undef" in words:
        raise draft.error("some of its utilities are @undef. Fill them in.")
    if "@imposs" in words:
        drafts.note("Utilities of cases marked @imposs are taken as 0", draft.name)
    return numbers(["0" if word == "@imposs" else word for word in words], value.text, value.line)
