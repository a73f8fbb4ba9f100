"""The general libraries as filters: a rolled two-slice network that carries the joint belief.

Each is set up in the way that is fastest for it. A small model becomes one joint node a slice, with the
belief as soft evidence. In a large one the belief enters as the table of an observed dummy child.
"""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyagrum

from edge.core.messages import Beliefs
from edge.model.checks import spell
from edge.model.graph import carried
from edge.model.network import Evidence, Network
from firmware_bridge.samples import FloatArray

with warnings.catch_warnings(action="ignore"):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteBayesianNetwork

MAX_JOINT_NODE_STATES = 100


class Family(NamedTuple):
    parents: list[str]
    table: FloatArray


class Rolled:
    """What both libraries are given, and how their answers become beliefs."""

    def __init__(self, network: Network, hidden: Sequence[str]) -> None:
        self.nodes, self.carried = network.nodes, carried(network.nodes)
        self.others = [name for name in hidden if name not in self.carried]
        self.shape = [len(self.nodes[name].states) for name in self.carried]
        self.size = math.prod(self.shape)
        self.is_small = self.size <= MAX_JOINT_NODE_STATES
        self._cases = dict(
            zip(self.carried, np.indices(self.shape).reshape(len(self.shape), -1), strict=True)
        )
        self.belief = np.ones(self.size)
        for name in self.carried:
            node = self.nodes[name]
            assert node.initial is not None
            present = [self._cases[parent.name] for parent in node.parents if not parent.previous]
            self.belief *= node.initial[*present, self._cases[name]]
        self.families = self._joint_nodes() if self.is_small else self._dummy_child()

    def codes(self, evidence: Evidence) -> dict[str, int]:
        return {name: self.nodes[name].states.index(state) for name, state in evidence.items()}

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
        transition, sensors = np.ones((self.size, self.size)), {}
        for name, node in self.nodes.items():
            if name in self.carried:
                index = [
                    self._cases[p.name][:, None] if p.previous else self._cases[p.name] for p in node.parents
                ]
                transition *= node.table[*index, self._cases[name]]
                continue
            parents = [parent.name for parent in node.parents]
            inside = [parent for parent in parents if parent in self.carried]
            table = np.moveaxis(node.table, [parents.index(parent) for parent in inside], range(len(inside)))
            outside = ["Joint"] * bool(inside) + [parent for parent in parents if parent not in inside]
            sensors[name] = Family(outside, table[*(self._cases[parent] for parent in inside)])
        before = Family([], np.full(self.size, 1 / self.size))
        return {"Before": before, "Joint": Family(["Before"], transition), **sensors}

    def _dummy_child(self) -> dict[str, Family]:
        sizes = zip(self.carried, self.shape, strict=True)
        families = {f"{name}@prev": Family([], np.full(size, 1 / size)) for name, size in sizes}
        families["Dummy"] = Family(list(families), self.dummy_table())
        return families | {
            n: Family(list(map(spell, node.parents)), node.table) for n, node in self.nodes.items()
        }


class Agrum(Rolled):
    def __init__(self, network: Network, hidden: Sequence[str]) -> None:
        super().__init__(network, hidden)
        pyagrum.setNumberOfThreads(1)
        self._net = pyagrum.BayesNet()
        for name, (_, table) in self.families.items():
            self._net.add(pyagrum.RangeVariable(name, "", 0, table.shape[-1] - 1))
        for name, (parents, table) in self.families.items():
            for parent in reversed(parents):
                self._net.addArc(parent, name)
            self._net.cpt(name)[:] = table
        self._engine = pyagrum.LazyPropagation(self._net)
        if self.is_small:
            self._engine.setTargets({"Joint", *self.others})

    def __call__(self, evidence: Evidence) -> Beliefs:
        if self.is_small:
            engine = self._engine
            engine.updateEvidence({"Before": self.belief.tolist(), **self.codes(evidence)})
            self.belief = engine.posterior("Joint").toarray()
        else:
            self._net.cpt("Dummy")[:] = self.dummy_table()
            engine = pyagrum.LazyPropagation(self._net)
            engine.setTargets(set(self.others))
            engine.addJointTarget(set(self.carried))
            engine.setEvidence({"Dummy": 0, **self.codes(evidence)})
            joint = engine.jointPosterior(set(self.carried))
            axes = list(reversed(joint.names))
            self.belief = joint.toarray().transpose([axes.index(name) for name in self.carried]).ravel()
        return self.beliefs({name: engine.posterior(name).toarray() for name in self.others})


class Pgmpy(Rolled):
    def __init__(self, network: Network, hidden: Sequence[str]) -> None:
        super().__init__(network, hidden)
        self._net = DiscreteBayesianNetwork()
        self._net.add_nodes_from(self.families)
        for name, (parents, table) in self.families.items():
            self._net.add_edges_from((parent, name) for parent in parents)
            columns = table.reshape(-1, table.shape[-1]).T
            self._net.add_cpds(TabularCPD(name, len(columns), columns, parents, list(table.shape[:-1])))
        self._engine = VariableElimination(self._net)

    def __call__(self, evidence: Evidence) -> Beliefs:
        given = self.codes(evidence)
        if self.is_small:
            self._net.get_cpds("Before").values = self.belief
            self.belief = self._query(["Joint"], given)
        else:
            self._net.get_cpds("Dummy").values = np.moveaxis(self.dummy_table(), -1, 0)
            given["Dummy"] = 0
            self.belief = self._query(self.carried, given).ravel()
        return self.beliefs({name: self._query([name], given) for name in self.others})

    def _query(self, names: list[str], given: dict[str, int]) -> FloatArray:
        factor = self._engine.query(names, given, show_progress=False)
        return np.asarray(factor.values.transpose([factor.variables.index(name) for name in names]))
