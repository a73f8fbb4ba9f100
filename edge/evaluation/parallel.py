"""The same work on many recordings, on several cores."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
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
    reader, writer = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (lambda i: work(items[i]), reader, writer))
    with reader, writer:
        try:
            futures = deque(pool.submit(_run, index) for index in range(len(items)))
            while futures:
                yield futures.popleft().result()
        except BrokenProcessPool:
            raise ChildProcessError("a worker process died, as for lack of memory. Try --jobs 1.") from None
        except (SystemExit, KeyboardInterrupt):
            writer.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)


def _start_worker(work_on: Callable[[int], Any], reader: Connection, writer: Connection) -> None:
    """The worker ends when the parent's end of the pipe closes, which it does even on SIGKILL."""
    global _work_on
    _work_on = work_on
    # The pool would catch the exception that an inherited handler raises, and go on to the next item.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    writer.close()
    threading.Thread(target=_exit_on_close, args=(reader,), daemon=True).start()


def _exit_on_close(reader: Connection) -> None:
    reader.poll(None)
    os._exit(1)


def _run(index: int) -> Any:
    return _work_on(index)
