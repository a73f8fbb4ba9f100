"""GeNIe's `.xdsl` files."""

from pathlib import Path

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import suggest
from edge.model.formats.drafts import Draft, Drafts, same_slice, shaped
from edge.model.formats.source import quoted
from edge.model.formats.xml_tree import Element, read_xml
from edge.model.network import Network, Parent

_CHANCE_TAGS = ("cpt", "deterministic", "noisymax")
_USED_PARTS = {"state", "parents", "probabilities", "resultingstates", "strengths", "parameters", "utilities"}


def read(path: Path) -> Network:
    smile = read_xml(path, "smile")
    drafts = Drafts(path)
    described = [element for extensions in smile.all("extensions") for element in extensions.descendants()]
    details = {element.attributes.get("id"): element for element in described if element.tag == "node"}
    drafts.about = "".join(text for e in described if e.tag == "genie" for text in e.texts("comment"))
    elements = [element for element in smile.one("nodes").children if element.tag != "mau"]
    for element in elements:
        draft = drafts.add(_declared(element))
        if detail := details.get(draft.name):
            draft.title = " ".join("".join(detail.texts("name")).split())
            draft.about = "".join(detail.texts("comment"))
        for part in element.children:
            if part.tag not in _USED_PARTS:
                drafts.note(f"<{part.tag}> plays no part in inference, and is left out", draft.name)
    for element, draft in zip(elements, drafts.by_name.values(), strict=True):
        draft.cells = _table(element, draft, drafts)
    _check_row_order(smile, drafts)
    _weigh_utilities(smile.one("nodes").all("mau"), drafts)
    _add_time(smile, elements, drafts)
    for part in smile.children:
        if part.tag not in ("nodes", "dynamic", "extensions"):
            drafts.note("Parts of the file that are not used", f"<{part.tag}>")
    return drafts.network()


def _check_row_order(smile: Element, drafts: Drafts) -> None:
    """aGrUM takes the first parent as the fastest, so its files are in its own order or still in GeNIe's."""
    writers = (genie for extensions in smile.all("extensions") for genie in extensions.all("genie"))
    if any(genie.attributes.get("app", "").startswith("aGrUM") for genie in writers):
        for draft in drafts.by_name.values():
            if len(draft.parents) > 1:
                raise draft.error(
                    "has several parents, and pyAgrum, which wrote this file, orders their rows "
                    "otherwise than GeNIe. In pyAgrum, save the model as .bifxml."
                )


def _named(element: Element) -> Draft:
    return Draft(element.attributes.get("id", ""), element.line)


def _parent_names(element: Element) -> list[str]:
    return " ".join(element.texts("parents")).split()


def _declared(element: Element) -> Draft:
    draft = _named(element)
    if element.tag == "decision":
        draft.kind = "decision"
    elif element.tag == "utility":
        draft.kind = "utility"
    elif element.tag not in _CHANCE_TAGS:
        raise draft.error(
            f"<{element.tag}> nodes are not supported. In GeNIe, make it a general chance node."
        )
    states = enumerate(element.all("state"))
    draft.states = tuple(state.attributes.get("id") or f"s{index}" for index, state in states)
    draft.parents = same_slice(_parent_names(element))
    return draft


def _table(element: Element, draft: Draft, drafts: Drafts) -> FloatArray | None:
    shape = drafts.shape(draft)
    match element.tag:
        case "cpt":
            return shaped(draft, element.one("probabilities").numbers(), shape)
        case "utility":
            return shaped(draft, element.one("utilities").numbers(), shape)
        case "noisymax":
            return _noisy_max(element, draft, shape)
        case "deterministic":
            results = element.one("resultingstates").text.split()
            index_of = {state: index for index, state in enumerate(draft.states)}
            if wrong := next((result for result in results if result not in index_of), None):
                raise draft.error(f"{quoted(wrong)} is none of its states. {suggest(wrong, draft.states)}")
            return shaped(draft, draft.one_hot([index_of[result] for result in results]), shape)
    return None


def _noisy_max(element: Element, draft: Draft, shape: tuple[int, ...]) -> FloatArray:
    """Each parent alone, and the leak, would cause some state. The node takes the first of those listed.

    `strengths` orders each parent's states. `parameters` has a row for each in that order, then the leak's.
    """
    *sizes, count = shape
    rows = shaped(draft, element.one("parameters").numbers(), (sum(sizes) + 1, count))
    if (rows < 0).any() or (abs(rows.sum(axis=1) - 1) > 1e-3).any():
        raise draft.error("each row of its noisy-max parameters must be probabilities that add up to 1.")
    strengths = " ".join(element.texts("strengths")).split()
    no_stronger = np.cumsum(rows[:, ::-1], axis=1)[:, ::-1]
    joint = no_stronger[-1]
    start = 0
    for size in sizes:
        order = strengths[start : start + size]
        if len(strengths) != sum(sizes) or set(order) != {str(state) for state in range(size)}:
            raise draft.error("its noisy-max strengths must list each parent's states once, by position.")
        joint = joint[..., None, :] * no_stronger[start + np.argsort([int(state) for state in order])]
        start += size
    table: FloatArray = abs(np.diff(joint, axis=-1, append=0))
    return table


def _weigh_utilities(sums: list[Element], drafts: Drafts) -> None:
    """Utilities always add up here, so the weights of GeNIe's sums move into their tables."""
    weights = {name: {name: 1.0} for name, draft in drafts.by_name.items() if draft.kind == "utility"}
    summed: set[str] = set()
    for element in sums:
        draft, parents = _named(element), _parent_names(element)
        if not element.all("weights") or not weights.keys() >= set(parents):
            raise draft.error("a multi-attribute utility (mau) must be a weighted sum of utility nodes.")
        total: dict[str, float] = {}
        factors = shaped(draft, element.one("weights").numbers(), [len(parents)]).tolist()
        for parent, factor in zip(parents, factors, strict=True):
            for name, weight in weights[parent].items():
                total[name] = total.get(name, 0) + factor * weight
        weights[draft.name] = total
        summed.update(parents)
        drafts.note("Weighted sums are folded into the utility nodes that they add up", draft.name)
    totals = [weight for name, weight in weights.items() if name not in summed]
    for name, draft in drafts.by_name.items():
        if draft.kind == "utility" and draft.cells is not None:
            draft.cells = draft.cells * sum(total.get(name, 0) for total in totals)


def _add_time(smile: Element, elements: list[Element], drafts: Drafts) -> None:
    places = {_named(element).name: element.attributes.get("dynamic", "") for element in elements}
    temporal = [element for dynamic in smile.all("dynamic") for element in dynamic.children]
    if not temporal and "plate" not in places.values():
        return
    for element in temporal:
        _add_transition(element, drafts, places)
    for name, draft in drafts.by_name.items():
        if draft.kind != "chance" or draft.cells is None:
            raise draft.error(f"a {draft.kind} node in a temporal network is not supported.")
        if places[name] == "plate":
            if draft.initial is None and any(places[parent] == "anchor" for parent, _ in draft.parents):
                raise draft.error("has a parent among the initial conditions but no table for later slices.")
        elif places[name] == "terminal":
            drafts.note("Terminal conditions are judged in every slice, as if it were the last", name)
        else:
            draft.initial = draft.cells
            draft.parents += (Parent(name, previous=True),)
            shape = drafts.shape(draft)
            draft.cells = np.broadcast_to(np.eye(len(draft.states)), shape).copy()
            drafts.note("Outside the temporal plate, so the same in every slice", name)


def _add_transition(element: Element, drafts: Drafts, places: dict[str, str]) -> None:
    draft = drafts.named(_named(element).name, element.line)
    draft.line = element.line
    if (order := element.attributes.get("order", "")) != "1":
        raise draft.error(f"has a temporal arc of order {quoted(order)}. Only order 1 is supported.")
    if element.tag not in _CHANCE_TAGS or draft.kind != "chance":
        raise draft.error(f"a temporal <{element.tag}> is not supported.")
    if draft.initial is not None or places[draft.name] != "plate":
        raise draft.error("a temporal table needs a node in the plate, and only one to each.")
    past = tuple(Parent(name, previous=True) for name in _parent_names(element))
    parents = draft.parents + past
    # Initial conditions act on slice 0 alone, so the later table has no axis for them.
    anchors = [axis for axis, (name, _) in enumerate(draft.parents) if places[name] == "anchor"]
    draft.parents = tuple(parent for axis, parent in enumerate(parents) if axis not in anchors)
    table = np.asarray(_table(element, draft, drafts))
    draft.parents, draft.initial = parents, draft.cells
    draft.cells = np.broadcast_to(np.expand_dims(table, anchors), drafts.shape(draft)).copy()
