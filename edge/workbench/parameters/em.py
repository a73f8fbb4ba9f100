"""The expectation-maximisation loop, for profiles and for networks whose structure is learned."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar


class Expectation(Protocol):
    @property
    def log_likelihood(self) -> float: ...


Estimate = TypeVar("Estimate")
Expected = TypeVar("Expected", bound=Expectation)


def expectation_maximisation(
    estimate: Estimate,
    expect: Callable[[Estimate], Expected],
    maximise: Callable[[Estimate, Expected], Estimate],
    has_converged: Callable[[Estimate, Estimate, Sequence[float]], bool],
    max_rounds: int,
) -> tuple[Estimate, list[float]]:
    """The last estimate, and the log likelihood at the start of each round.

    `has_converged` is given the estimates before and after a round, and the log likelihoods so far.
    """
    log_likelihoods: list[float] = []
    for _ in range(max_rounds):
        expected = expect(estimate)
        log_likelihoods.append(expected.log_likelihood)
        before, estimate = estimate, maximise(estimate, expected)
        if has_converged(before, estimate, log_likelihoods):
            break
    return estimate, log_likelihoods
