"""Small networks for tests: typed in, drawn at random, and unrolled for pgmpy to answer."""

import graphlib
import itertools
import tomllib
from pathlib import Path

import numpy as np

from edge import load_model
from edge.model.checks import checked
from edge.model.formats.toml import network_from_tables
from edge.model.network import Network, Node, Parent
from firmware_bridge.samples import Samples

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"


def example(name):
    return load_model(EXAMPLES / f"{name}.toml")


def bench(name):
    return load_model(ROOT / "benchmarks" / "models" / f"{name}.toml")


def typed(text, slice_s=None):
    return network_from_tables(tomllib.loads(text), "model.toml", slice_s)


def row_of_valves(slices, stuck_open, from_slice):
    """Readings for the example of forty valves."""
    commands = np.random.default_rng(1).random((slices, 40)) < 0.4
    ways = commands.copy()
    ways[from_slice:, stuck_open - 1] = True
    flows = ways | np.pad(ways, ((0, 0), (1, 0)))[:, :-1]
    channels = tuple(f"{kind}{n}" for kind in ("command", "flow") for n in range(1, 41))
    return Samples(2.0 * np.arange(slices), channels, np.hstack([commands, flows]).astype(float))


def random_table(rng, shape):
    """Dense, with zeros, or deterministic."""
    table = rng.random(shape) ** 3 + 1e-3
    threshold = rng.choice([0, 0, 0.3, 1])
    table[table < threshold * table.max(axis=-1, keepdims=True)] = 0
    return table / table.sum(axis=-1, keepdims=True)


def random_network(rng, count, temporal=0.22):
    sizes = {f"N{i}": int(rng.choice([2, 2, 3, 4])) for i in range(count)}
    nodes = {}
    for name, size in sizes.items():
        parents = [Parent(other) for other in nodes if rng.random() < 0.35]
        parents += [Parent(other, True) for other in sizes if rng.random() < temporal * (1 + (other == name))]
        parents = tuple(parents[i] for i in rng.permutation(len(parents))[:3])
        present = [sizes[parent.name] for parent in parents if not parent.previous]
        initial = random_table(rng, (*present, size)) if len(present) < len(parents) else None
        table = random_table(rng, (*(sizes[parent.name] for parent in parents), size))
        nodes[name] = Node(name, tuple(f"s{i}" for i in range(size)), parents, table, initial)
    return checked(Network({str(name): nodes[name] for name in rng.permutation(list(nodes))}))


def family(node, number):
    """The node's table in a slice, and the (name, slice) of each axis."""
    if number == 0 and node.initial is not None:
        return node.initial, [(p.name, 0) for p in node.parents if not p.previous] + [(node.name, 0)]
    return node.table, [(p.name, number - p.previous) for p in node.parents] + [(node.name, number)]


def sampled(rng, network, slices):
    """Every node's state in each slice."""
    drawn, path = {}, [{} for _ in range(slices)]
    parents = {n: [p.name for p in node.parents if not p.previous] for n, node in network.nodes.items()}
    for number, name in itertools.product(range(slices), graphlib.TopologicalSorter(parents).static_order()):
        node = network.nodes[name]
        table, axes = family(node, number)
        drawn[name, number] = rng.choice(len(node.states), p=table[*(drawn[a] for a in axes[:-1])])
        path[number][name] = node.states[drawn[name, number]]
    return path


def random_evidence(rng, network, slices):
    """Sampled from the network, so it is possible: certain, likelihood and missing, on any node."""
    path, evidence = sampled(rng, network, slices), [{} for _ in range(slices)]
    for number, (name, node) in itertools.product(range(slices), network.nodes.items()):
        kind = rng.random()
        if kind < 0.3:
            evidence[number][name] = path[number][name]
        elif kind < 0.5:
            weights = rng.random(len(node.states)) * (rng.random(len(node.states)) < 0.8)
            weights[node.states.index(path[number][name])] += 0.1
            evidence[number][name] = (weights / weights.max()).tolist()
    return evidence


class Unrolled:
    """pgmpy's variable elimination on all slices as one network. A likelihood is an observed dummy child."""

    def __init__(self, network, slices):
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork

        self.model, self.findings = DiscreteBayesianNetwork(), {}
        families = []
        for (number, evidence), node in itertools.product(enumerate(slices), network.nodes.values()):
            families.append(family(node, number))
            if (finding := evidence.get(node.name)) is not None:
                weights = np.array(node.states) == finding if isinstance(finding, str) else np.array(finding)
                table = np.stack([weights * 1.0, 1.0 - weights], axis=-1)
                families.append((table, [(node.name, number), (f"seen{node.name}", number)]))
                self.findings[f"seen{node.name}_{number}"] = 0
        for table, axes in families:
            *parents, own = (f"{name}_{number}" for name, number in axes)
            self.model.add_node(own)
            self.model.add_edges_from((parent, own) for parent in parents)
            columns = table.reshape(-1, table.shape[-1]).T
            self.model.add_cpds(TabularCPD(own, len(columns), columns, parents, list(table.shape[:-1])))
        self.engine = VariableElimination(self.model)

    def posterior(self, *axes):
        names = [f"{name}_{number}" for name, number in axes]
        factor = self.engine.query(names, self.findings, show_progress=False)
        return factor.values.transpose([factor.variables.index(name) for name in names])

    def factors(self):
        given = self.findings.items()
        return [
            cpd.to_factor().reduce([item for item in given if item[0] == cpd.variable], inplace=False)
            for cpd in self.model.get_cpds()
        ]

    def eliminate(self, operation):
        """The probability of the evidence ("marginalize"), or of it and the best path ("maximize")."""
        factors = self.factors()
        while names := {name for factor in factors for name in factor.variables}:
            reach = {n: {v for f in factors if n in f.variables for v in f.variables} for n in sorted(names)}
            name = min(reach, key=lambda n: len(reach[n]))
            first, *others = (factor for factor in factors if name in factor.variables)
            factors = [factor for factor in factors if name not in factor.variables]
            for other in others:
                first = first * other
            factors.append(getattr(first, operation)([name], inplace=False))
        return float(np.prod([factor.values for factor in factors]))
