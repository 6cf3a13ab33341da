"""Keep every core busy on a stream of photos, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count, islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_batches(work: Callable[[list[T]], Iterable[R]], items: Iterable[T], most: int) -> Iterator[R]:
    """Yield what `work` makes of each batch of at most `most` items, with a thread per core.

    Batches start at one item and grow, so that the first result comes at once and a short
    input still spreads over all cores.
    """
    workers = cores()
    rest = iter(items)
    pending: deque[Future[Iterable[R]]] = deque()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="fruitzoo")
    try:
        for turn in count():
            batch = list(islice(rest, min(most, 1 + turn // workers)))
            if not batch:
                break
            pending.append(pool.submit(work, batch))
            while pending and (len(pending) > 4 * workers or pending[0].done()):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
