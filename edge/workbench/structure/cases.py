"""The data to learn from: a state of each variable in each case, where it is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge.core.errors import InputError, suggest
from edge.workbench.structure.lengths import Codes

MISSING = -1
MAX_VARIABLES = 100


@dataclass(frozen=True)
class Variable:
    name: str
    states: tuple[str, ...]
    edges: tuple[float, ...] | None = None
    values: tuple[float, ...] | None = None


@dataclass(frozen=True, eq=False)
class Cases:
    source: str
    variables: tuple[Variable, ...]
    codes: Codes
    starts: NDArray[np.bool_]
    """Whether each case opens a sequence. Any other is the slice after the case above it."""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.variables:
            raise InputError(f"{self.source}: has no variables to learn from. Check the names in its header.")
        if len(self.variables) > MAX_VARIABLES:
            raise InputError(
                f"{self.source}: has over {MAX_VARIABLES} variables. Choose some with --columns."
            )
        if len(self.codes) < 2:
            raise InputError(f"{self.source}: has {len(self.codes)} cases, which is too few to learn from.")

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def column(self, name: str) -> int:
        if name not in self.names:
            raise InputError(f'{self.source}: has no variable "{name}". {suggest(name, self.names)}')
        return self.names.index(name)

    def in_terms_of(self, known: Sequence[Variable]) -> "Cases":
        """Only the variables that a model knows, with its states in its order."""
        kept = tuple(variable for variable in known if variable.name in self.names)
        codes = self.codes[:, [self.column(variable.name) for variable in kept]]
        for column, variable in enumerate(kept):
            logged = self.variables[self.column(variable.name)].states
            if strange := [state for state in logged if state not in variable.states]:
                raise InputError(
                    f'{self.source}: "{strange[0]}" is no state of the model\'s "{variable.name}".'
                )
            codes[:, column] = np.array([*map(variable.states.index, logged), MISSING])[codes[:, column]]
        return replace(self, variables=kept, codes=codes)

    def with_hidden(self, hidden: Sequence[Variable]) -> "Cases":
        for variable in hidden:
            if variable.name in self.names:
                raise InputError(f'{self.source}: "{variable.name}" is in the data, so it cannot be hidden.')
        unseen = np.full((len(self.codes), len(hidden)), MISSING, dtype=np.int16)
        return replace(self, variables=(*self.variables, *hidden), codes=np.hstack((self.codes, unseen)))
