"""Keep every core busy on a stream of photos, in order and in bounded memory."""

import math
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
    """Yield what `work` makes of each batch of at most `most` items, with a thread per core."""
    workers = cores()
    pending: deque[Future[Iterable[R]]] = deque()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="fruitzoo")
    try:
        for batch in batches(iter(items), most, workers):
            pending.append(pool.submit(work, batch))
            while pending and (len(pending) > 2 * workers or pending[0].done()):
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def batches(items: Iterator[T], most: int, workers: int) -> Iterator[list[T]]:
    """Batches start small, so that the first result comes at once, and end small, so that no core idles."""
    ahead: list[T] = []
    for turn in count():
        ahead += islice(items, min(most, 1 + turn) * workers - len(ahead))
        if not ahead:
            return
        size = math.ceil(len(ahead) / workers)
        yield ahead[:size]
        del ahead[:size]
