"""The same work on many recordings, on several cores."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_work_on: Callable[[int], Any]


class Mapper(Protocol):
    """Does `work` on each item, and returns the results in order. `doing` is for a progress bar."""

    def __call__(self, work: Callable[[Item], Result], items: Sequence[Item], doing: str) -> list[Result]: ...


def in_turn(work: Callable[[Item], Result], items: Sequence[Item], doing: str) -> list[Result]:
    return list(map(work, items))


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], jobs: int) -> Iterator[Result]:
    """Workers are forked, so they inherit the work and its items, and only results are pickled."""
    jobs = min(jobs, len(items))
    if jobs <= 1:
        yield from map(work, items)
        return
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(jobs, context, _start_worker, (lambda index: work(items[index]),)) as pool:
        yield from pool.map(_run, range(len(items)))


def _start_worker(work_on: Callable[[int], Any]) -> None:
    global _work_on
    _work_on = work_on
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, and without a traceback.


def _run(index: int) -> Any:
    return _work_on(index)
