"""Hugin's `.net` files. Expressions are never evaluated: their stored tables are used."""

import itertools
from collections.abc import Sequence, Set
from pathlib import Path

import numpy as np

from edge.core.documents import read_text
from edge.model.bins import bin_names
from edge.model.formats import LineError
from edge.model.formats.blocks import SyntaxBlock, parse_blocks
from edge.model.formats.drafts import Draft, Drafts, same_slice
from edge.model.formats.source import quoted
from edge.model.network import Network

_COMMENT = r"%[^\n]*|//[^\n]*|/\*.*?\*/"


def read(path: Path) -> Network:
    blocks = parse_blocks(read_text(path), _COMMENT)
    if len(blocks) == 1 and blocks[0].heading[0] == "class":
        blocks = list(blocks[0].blocks)
    drafts = Drafts(path)
    for block in blocks:
        if block.heading not in (("net",), ("potential",)):
            drafts.add(_declared(block)).about = block.text("HR_Desc")
        elif block.heading == ("net",):
            drafts.about = block.text("HR_Desc")
    filled: set[str] = set()
    for block in blocks:
        if block.heading == ("potential",):
            draft = _fill(block, drafts)
            if draft.name in filled:
                raise draft.error("has a second potential.")
            filled.add(draft.name)
    _check_not_cut_short(list(drafts.by_name.values()), filled)
    for draft in drafts.by_name.values():
        if draft.name not in filled and draft.kind == "decision":
            drafts.note("Without a potential, so decided with nothing observed", draft.name)
        if draft.cells is None and draft.kind == "chance":
            drafts.make_uniform(draft)
        elif draft.cells is None and draft.kind == "utility":
            draft.cells = np.zeros(drafts.shape(draft))
            drafts.note("Without a table in the file, so all utilities are 0", draft.name)
    return drafts.network(weights=True)


def _check_not_cut_short(declared: Sequence[Draft], filled: Set[str]) -> None:
    """Hugin allows a node without a potential. But the last nodes of a cut file lack one too."""
    linked = filled | {parent.name for draft in declared for parent in draft.parents}
    for draft in itertools.takewhile(lambda draft: draft.name not in filled, reversed(declared)):
        if draft.name not in linked and draft.kind != "decision":
            raise draft.error(
                "has no potential and no link. Was the file cut short? "
                f'If not, add "potential ({draft.name}) {{ }}".'
            )


def _declared(block: SyntaxBlock) -> Draft:
    draft = Draft(block.heading[-1], block.line, title=" ".join(block.text("label").split()))
    match block.heading:
        case ("node", _) | ("discrete", "node", _):
            pass
        case ("decision", _) | ("discrete", "decision", _):
            draft.kind = "decision"
        case ("utility", _):
            draft.kind = "utility"
            return draft
        case ("continuous" | "function" as feature, *_, _) | ("discrete", "function" as feature, _):
            raise draft.error(f"{feature} nodes are not supported. Make it a discrete chance node.")
        case ("class" | "instance", name, *_):
            raise LineError(
                block.line,
                f"{quoted(name)}: instances of classes are not supported. Save the run-time domain instead.",
            )
        case _:
            heading = quoted(" ".join(block.heading))
            raise LineError(block.line, f"expected a node, decision, utility or potential, not {heading}.")
    labels = [label.strip() for label in block.texts("states")]
    subtype = block.text("subtype")
    plain = tuple(f"s{index}" for index in range(len(labels)))
    if subtype == "boolean":
        plain = ("false", "true")
    elif subtype in ("interval", "number") and "state_values" in block.fields:
        levels = tuple(block.fields["state_values"].numbers().tolist())
        draft.edges, draft.values = (levels, None) if subtype == "interval" else (None, levels)
        plain = bin_names(levels) if subtype == "interval" else tuple(f"{level:.12g}" for level in levels)
    if labels and len(labels) != len(plain):
        raise draft.error(f"has {len(labels)} states, but its subtype and values make {len(plain)}.")
    named = tuple(label or stand_in for label, stand_in in zip(labels, plain, strict=False))
    draft.states = named or plain
    return draft


def _fill(potential: SyntaxBlock, drafts: Drafts) -> Draft:
    child, _, parents = potential.arguments.partition("|")
    if len(child.split()) != 1:
        raise LineError(potential.line, f"a potential is for one node, not {quoted(child.strip())}.")
    draft = drafts.named(child.strip(), potential.line)
    draft.line = potential.line
    draft.parents = same_slice(parents.split())
    data = potential.fields.get("data")
    if draft.kind == "decision":
        if data:
            drafts.note("Policies saved in the file are not used, as `decide` works them out", draft.name)
        return draft
    if "model_data" in potential.fields and potential.fields["model_data"].words():
        if not data:
            raise draft.error("has an expression (model_data) but no table. Generate its table in Hugin.")
        drafts.note("Expressions are not evaluated, and their saved tables are used", draft.name)
    if potential.fields.keys() & {"experience", "fading"}:
        drafts.note("Experience and fading are for Hugin's learning, and are left out", draft.name)
    if not data and (
        unknown := potential.fields.keys() - {"experience", "fading", "model_nodes", "model_data"}
    ):
        raise draft.error(f'its potential has {quoted(min(unknown))} but no "data".')
    draft.cells = data.numbers() if data else None
    return draft
