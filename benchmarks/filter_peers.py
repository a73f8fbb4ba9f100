"""The general libraries as filters: a rolled two-slice network that carries the joint belief.

There are two ways to set one up, and the benchmark takes the faster. The carried nodes become one joint
node a slice, with the belief as soft evidence, or the belief enters as the table of an observed dummy child.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyagrum

from edge.core.messages import Beliefs
from edge.inference.query import joint
from edge.model.checks import spell
from edge.model.graph import carried, reachable
from edge.model.network import Evidence, Network, Parent
from firmware_bridge.samples import FloatArray

with warnings.catch_warnings(action="ignore"):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

MAX_JOINT_NODE_STATES = 400


def set_ups(network: Network) -> list[bool]:
    """The values of `joint_node` that suit a network. A node between two carried ones rules it out."""
    names = carried(network.nodes)
    links = {name: [p.name for p in node.parents if not p.previous] for name, node in network.nodes.items()}
    inputs = {parent for name in names for parent in links[name]}.difference(names)
    small = math.prod(len(network.nodes[name].states) for name in names) <= MAX_JOINT_NODE_STATES
    return [False, True] if small and reachable(links, inputs).isdisjoint(names) else [False]


class Family(NamedTuple):
    parents: list[str]
    table: FloatArray


class Rolled:
    """What both libraries are given, and how their answers become beliefs."""

    def __init__(self, network: Network, hidden: Sequence[str], joint_node: bool) -> None:
        self.nodes, self.carried = network.nodes, carried(network.nodes)
        self.others = [name for name in hidden if name not in self.carried]
        self.shape = [len(self.nodes[name].states) for name in self.carried]
        self.size = math.prod(self.shape)
        self.joint_node = joint_node
        self._cases = dict(
            zip(self.carried, np.indices(self.shape).reshape(len(self.shape), -1), strict=True)
        )
        self.belief = joint(network, self.carried).ravel()
        self.families = self._joint_nodes() if self.joint_node else self._dummy_child()

    def codes(self, evidence: Evidence) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for name, finding in evidence.items():
            states = self.nodes[name].states
            code = states.index(finding) if isinstance(finding, str) else finding
            if self.joint_node and name in self._cases:
                weights = np.eye(len(states))[code] if isinstance(code, int) else np.array(code)
                given["@joint"] = (weights[self._cases[name]] * given.get("@joint", 1.0)).tolist()
            else:
                given[name] = code
        return given

    def dummy_table(self) -> FloatArray:
        return np.stack([self.belief, 1 - self.belief], axis=-1).reshape(*self.shape, 2)

    def beliefs(self, others: dict[str, FloatArray]) -> Beliefs:
        rows, rest = {}, self.belief
        for name, size in zip(self.carried, self.shape, strict=True):
            by_state = rest.reshape(size, -1)
            rows[name], rest = by_state.sum(axis=1), by_state.sum(axis=0)
        rows |= others
        return {
            name: dict(zip(self.nodes[name].states, row.tolist(), strict=True)) for name, row in rows.items()
        }

    def _joint_nodes(self) -> dict[str, Family]:
        def holder(parent: Parent) -> str:
            return "@before" if parent.previous else "@joint" if parent.name in self._cases else parent.name

        members = {"@joint": self.carried} | {name: [name] for name in self.nodes if name not in self._cases}
        families = {"@before": Family([], np.full(self.size, 1 / self.size))}
        for own, names in members.items():
            scopes = [[*self.nodes[name].parents, Parent(name)] for name in names]
            parents = list(dict.fromkeys(holder(p) for scope in scopes for p in scope if holder(p) != own))
            sizes = [len(self.nodes[n].states) if n in self.nodes else self.size for n in (*parents, own)]
            grid = dict(zip((*parents, own), np.indices(sizes, sparse=True), strict=True))
            table = np.ones(sizes)
            for name, scope in zip(names, scopes, strict=True):
                index = [
                    self._cases[p.name][grid[holder(p)]] if p.name in self._cases else grid[p.name]
                    for p in scope
                ]
                table *= self.nodes[name].table[*index]
            families[own] = Family(parents, table)
        return families

    def _dummy_child(self) -> dict[str, Family]:
        sizes = zip(self.carried, self.shape, strict=True)
        families = {f"{name}@prev": Family([], np.full(size, 1 / size)) for name, size in sizes}
        families["@dummy"] = Family(list(families), self.dummy_table())
        return families | {
            n: Family(list(map(spell, node.parents)), node.table) for n, node in self.nodes.items()
        }


class Agrum(Rolled):
    def __init__(self, network: Network, hidden: Sequence[str], joint_node: bool) -> None:
        super().__init__(network, hidden, joint_node)
        pyagrum.setNumberOfThreads(1)
        self._net = pyagrum.BayesNet()
        for name, (_, table) in self.families.items():
            self._net.add(pyagrum.RangeVariable(name, "", 0, table.shape[-1] - 1))
        for name, (parents, table) in self.families.items():
            for parent in reversed(parents):
                self._net.addArc(parent, name)
            self._net.cpt(name)[:] = table
        self._given: set[str] = set()
        self._engine = pyagrum.LazyPropagation(self._net)
        if self.joint_node:
            self._engine.setTargets({"@joint", *self.others})

    def __call__(self, evidence: Evidence) -> Beliefs:
        if self.joint_node:
            engine, given = self._engine, self.codes(evidence)
            for name in self._given - given.keys():
                engine.eraseEvidence(name)
            self._given = set(given)
            engine.updateEvidence({"@before": self.belief.tolist(), **given})
            self.belief = engine.posterior("@joint").toarray()
        else:
            self._net.cpt("@dummy")[:] = self.dummy_table()
            engine = pyagrum.LazyPropagation(self._net)
            engine.setTargets(set(self.others))
            engine.addJointTarget(set(self.carried))
            engine.setEvidence({"@dummy": 0, **self.codes(evidence)})
            table = engine.jointPosterior(set(self.carried))
            axes = list(reversed(table.names))
            self.belief = table.toarray().transpose([axes.index(name) for name in self.carried]).ravel()
        return self.beliefs({name: engine.posterior(name).toarray() for name in self.others})


class Pgmpy(Rolled):
    """For certain findings on nodes that are not carried."""

    def __init__(self, network: Network, hidden: Sequence[str], joint_node: bool) -> None:
        super().__init__(network, hidden, joint_node)
        self._net = DiscreteBayesianNetwork()
        self._net.add_nodes_from(self.families)
        for name, (parents, table) in self.families.items():
            self._net.add_edges_from((parent, name) for parent in parents)
            columns = table.reshape(-1, table.shape[-1]).T
            self._net.add_cpds(TabularCPD(name, len(columns), columns, parents, list(table.shape[:-1])))
        self._engine = VariableElimination(self._net)

    def __call__(self, evidence: Evidence) -> Beliefs:
        given = self.codes(evidence)
        if self.joint_node:
            self._net.get_cpds("@before").values = self.belief
            self.belief = self._query(["@joint"], given)
        else:
            self._net.get_cpds("@dummy").values = np.moveaxis(self.dummy_table(), -1, 0)
            given["@dummy"] = 0
            self.belief = self._query(self.carried, given).ravel()
        return self.beliefs({name: self._query([name], given) for name in self.others})

    def _query(self, names: list[str], given: dict[str, Any]) -> FloatArray:
        factor = self._engine.query(names, given, show_progress=False)
        return np.asarray(factor.values.transpose([factor.variables.index(name) for name in names]))
