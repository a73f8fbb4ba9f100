"""Influence diagrams, solved by eliminating variables in the reverse of the order in which they become known.

Utilities add up. Whoever decides remembers earlier decisions and all that was known at them.
"""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError, suggest
from edge.inference.evidence import impossible, likelihood
from edge.inference.factors import MAX_BYTES, Factor, Scope, Variables
from edge.inference.ordering import MAX_AXES, elimination_order
from edge.model.findings import find_node
from edge.model.graph import carried, decisions_as_inputs, reachable, with_ancestors
from edge.model.network import Evidence, Network

MAX_SITUATIONS = 100_000


@dataclass(frozen=True)
class Advice:
    known: dict[str, str]
    """The situation: what is known by then and bears on the utilities."""
    best: str
    utilities: dict[str, float]
    """The expected sum of all utilities after each choice, if later ones are made well."""


@dataclass(frozen=True)
class Strategy:
    expected_utility: float
    policies: dict[str, list[Advice]]
    """For each decision still open, in order, every situation that can arise."""


class Adviser:
    """The best opening choice when beliefs from elsewhere stand in for the priors of some nodes."""

    def __init__(self, network: Network, decision: str, belief_nodes: Collection[str]) -> None:
        where = f'{network.source}: decision "{decision}"'
        if decision not in network.decisions:
            raise InputError(f"{where} is not defined. {suggest(decision, network.decisions)}")
        if decision_order(network)[0] != decision or network.decisions[decision].parents:
            raise InputError(f"{where}: to be advised on, it must come first and have no parents.")
        self.network, self.decision = network, decision
        # A model that cannot be solved must fail now, not at an alarm.
        self.advise({name: find_node(name, network.nodes, network.source).states[0] for name in belief_nodes})

    def advise(self, priors: Evidence) -> Advice:
        return solve(with_priors(self.network, priors), {}).policies[self.decision][0]


def with_priors(network: Network, priors: Evidence) -> Network:
    nodes = dict(network.nodes)
    for name, prior in priors.items():
        node = find_node(name, nodes, network.source)
        if node.parents:
            raise InputError(f'{network.source}: node "{name}" has parents, so it has no prior to replace.')
        weights = np.array(likelihood(node, prior, network.source))
        if not weights.any():
            raise InputError(f'{network.source}: the prior for "{name}" gives every state 0.')
        nodes[name] = replace(node, table=weights / weights.sum(), initial=None)
    return replace(network, nodes=nodes)


def decision_order(network: Network) -> list[str]:
    """As the links demand, and otherwise as in the file."""
    links = {name: [parent.name for parent in node.parents] for name, node in network.nodes.items()}
    links |= {name: list(decision.parents) for name, decision in network.decisions.items()}
    earlier = {name: reachable(links, links[name]) & network.decisions.keys() for name in network.decisions}
    order: list[str] = []
    while len(order) < len(earlier):
        order.append(next(name for name in earlier if name not in order and earlier[name] <= set(order)))
    return order


def solve(network: Network, findings: Evidence) -> Strategy:
    """Findings are known from the start. A finding on a decision fixes that choice."""
    _check_solvable(network, findings)
    informing = [name for decision in network.decisions.values() for name in decision.parents]
    informing += [name for utility in network.utilities.values() for name in utility.parents]
    nodes = with_ancestors(decisions_as_inputs(network).nodes, [*informing, *network.decisions, *findings])
    variables = Variables(nodes, network.source)
    now = variables.now
    chances = variables.families(first=True)
    for name, finding in findings.items():
        chances.append(Factor((now[name],), np.array(likelihood(nodes[name], finding, network.source))))
    utilities = [Factor(tuple(now[p] for p in u.parents), u.table) for u in network.utilities.values()]
    tables = _Potentials(variables, chances, utilities)

    order = decision_order(network)
    policies = {}
    for count in range(len(order), 0, -1):
        name = order[count - 1]
        known = {now[n] for earlier in order[:count] for n in (earlier, *network.decisions[earlier].parents)}
        tables.average_all_but(known)
        if name not in findings:
            policies[name] = tables.choose(now[name])
    tables.average_all_but(set())
    if not all(chance.table for chance in tables.chances):
        raise impossible(network.source, 0, findings, nodes)
    return Strategy(
        sum(float(utility.table) for utility in tables.utilities), dict(reversed(policies.items()))
    )


def _check_solvable(network: Network, findings: Evidence) -> None:
    if not network.decisions or not network.utilities:
        raise InputError(f"{network.source}: a decision model needs at least one decision and one utility.")
    if temporal := carried(network.nodes):
        raise InputError(
            f'{network.source}: node "{temporal[0]}" links slices, but a decision model has only one.'
        )
    nodes = decisions_as_inputs(network).nodes
    for name, finding in findings.items():
        find_node(name, nodes, network.source)
        if name in network.decisions and not isinstance(finding, str):
            raise InputError(f'{network.source}: decision "{name}" takes one choice, not a likelihood.')
        for cause in with_ancestors(nodes, [name]):
            if cause in network.decisions and cause not in findings:
                raise InputError(
                    f'{network.source}: "{name}" depends on the decision "{cause}", so it is not known '
                    f"before it. Give the choice too, as in {cause}={nodes[cause].states[0]}."
                )


@dataclass
class _Potentials:
    """What is left of the problem: a product of probabilities, up to a factor, and a sum of utilities."""

    variables: Variables
    chances: list[Factor]
    utilities: list[Factor]

    def average_all_but(self, kept: Collection[int]) -> None:
        scopes = [factor.scope for factor in self.chances + self.utilities]
        for variable in elimination_order(scopes, kept, self.variables):
            chances, utilities = _take(self.chances, variable), _take(self.utilities, variable)
            joint = self._combine(np.multiply, chances)
            total = _reduce(np.add, joint, variable)
            # Scaled, so that many findings cannot underflow.
            self.chances.append(Factor(total.scope, total.table / (total.table.max() or 1)))
            if utilities:
                share = Factor(total.scope, np.where(total.table > 0, total.table, 1))
                weighted = [self._combine(np.divide, [joint, share]), self._combine(np.add, utilities)]
                self.utilities.append(_reduce(np.add, self._combine(np.multiply, weighted), variable))

    def choose(self, decision: int) -> list[Advice]:
        policy = self._policy(decision)
        # Nothing that is left depends on the choice, so any of its rows would do for the probabilities.
        self.chances.append(
            _reduce(np.maximum, self._combine(np.multiply, _take(self.chances, decision)), decision)
        )
        if utilities := _take(self.utilities, decision):
            self.utilities.append(_reduce(np.maximum, self._combine(np.add, utilities), decision))
        return policy

    def _policy(self, decision: int) -> list[Advice]:
        variables = self.variables
        situation = tuple(sorted({v for utility in self.utilities for v in utility.scope} - {decision}))
        names = [variables.names[variable] for variable in (*situation, decision)]
        if variables.size(situation) > MAX_SITUATIONS:
            raise InputError(
                f'{variables.source}: decision "{names[-1]}" depends on {", ".join(names[:-1])}, which '
                f"make more than the limit of {MAX_SITUATIONS:,} situations."
            )
        *states, choices = (variables.nodes[name].states for name in names)
        scope = (*situation, decision)
        totals = sum(
            (self._spread(utility, scope) for utility in self.utilities), np.zeros(variables.shape(scope))
        )
        chances = _Potentials(variables, list(self.chances), [])
        chances.average_all_but(situation)
        possible = self._combine(np.multiply, chances.chances).table > 0
        return [
            Advice(
                known={name: own[i] for name, own, i in zip(names, states, case, strict=False)},
                best=choices[totals[*case].argmax()],
                utilities=dict(zip(choices, totals[*case].tolist(), strict=True)),
            )
            for case in np.argwhere(possible)
        ]

    def _combine(self, operation: np.ufunc, factors: Sequence[Factor]) -> Factor:
        scope = tuple(sorted({variable for factor in factors for variable in factor.scope}))
        if 24 * self.variables.size(scope) > MAX_BYTES or len(scope) > MAX_AXES:
            self.variables.refuse(scope)
        return Factor(scope, functools.reduce(operation, [self._spread(factor, scope) for factor in factors]))

    def _spread(self, factor: Factor, scope: Scope) -> FloatArray:
        axes = [factor.scope.index(variable) for variable in scope if variable in factor.scope]
        shape = [self.variables.sizes[variable] if variable in factor.scope else 1 for variable in scope]
        return factor.table.transpose(axes).reshape(shape)


def _take(factors: list[Factor], variable: int) -> list[Factor]:
    taken = [factor for factor in factors if variable in factor.scope]
    factors[:] = [factor for factor in factors if variable not in factor.scope]
    return taken


def _reduce(operation: np.ufunc, factor: Factor, variable: int) -> Factor:
    table = operation.reduce(factor.table, axis=factor.scope.index(variable))
    return Factor(tuple(other for other in factor.scope if other != variable), table)
