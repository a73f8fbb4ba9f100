"""`edgemon model show`."""

import dataclasses

import click

from edge.cli.model.options import json_option, model_argument
from edge.cli.tables import print_json, print_table
from edge.core.errors import InputError
from edge.core.text import printable
from edge.inference.filter import Filter
from edge.model.checks import spell
from edge.model.graph import carried
from edge.model.linking import link_options, suggested_links
from edge.model.network import Network


@dataclasses.dataclass(frozen=True)
class _Described:
    kind: str
    title: str
    parents: tuple[str, ...]
    states: tuple[str, ...] = ()
    edges: tuple[float, ...] | None = None
    values: tuple[float, ...] | None = None


@click.command()
@model_argument
@json_option
def show(network: Network, as_json: bool) -> None:
    """List a model's nodes and links, and what one step costs."""
    items = _described(network)
    links = [(parent, name) for name, item in items.items() for parent in item.parents]
    carried_nodes, suggested = carried(network.nodes), suggested_links(network)
    try:
        cost, too_costly = Filter(network).cost, None
    except InputError as error:
        cost, too_costly = None, str(error)
    if as_json:
        print_json(
            {
                "nodes": items,
                "links": links,
                "carried": carried_nodes,
                "cost": cost,
                "too_costly": too_costly,
                "suggested_links": suggested,
                "notes": network.notes,
            }
        )
        return

    columns = {
        "Node": list(items),
        "Kind": [item.kind for item in items.values()],
        "States": [", ".join(item.states) for item in items.values()],
        "Parents": [", ".join(item.parents) for item in items.values()],
        "Bin edges": [", ".join(f"{edge:g}" for edge in item.edges or ()) for item in items.values()],
        "Values": [", ".join(f"{value:g}" for value in item.values or ()) for item in items.values()],
        "Title": [item.title * (item.title != name) for name, item in items.items()],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    print_table(list(filled), zip(*filled.values(), strict=True))
    temporal = sum(parent.previous for node in network.nodes.values() for parent in node.parents)
    lines = ["", f"Nodes: {len(items)}. Links: {len(links)}, of which {temporal} from the slice before."]
    if cost and carried_nodes:
        lines.append(
            f"Carried between slices: {', '.join(carried_nodes)} ({cost.joint_states:,} joint states)."
        )
    if cost:
        lines.append(f"Cost per step: {cost.multiply_adds:,} multiply-adds in {cost.bytes:,} bytes.")
    else:
        lines.append(f"Too costly to filter: {too_costly}")
    if suggested:
        lines.append(f"The names suggest two slices. To link them, add: {link_options(suggested)}")
    click.echo(printable("\n".join(lines)))


def _described(network: Network) -> dict[str, _Described]:
    items = {
        name: _Described(
            "chance", node.title, tuple(map(spell, node.parents)), node.states, node.edges, node.values
        )
        for name, node in network.nodes.items()
    }
    items |= {
        name: _Described("decision", d.title, d.parents, d.states) for name, d in network.decisions.items()
    }
    return items | {name: _Described("utility", u.title, u.parents) for name, u in network.utilities.items()}
