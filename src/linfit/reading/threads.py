"""Run work on threads, and hand back its results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, islice
from typing import TypeVar

LARGE_BLOCK = 30 << 20

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """The work's result on each item. Only a few items are in hand at a time."""
    queue = iter(items)
    first = list(islice(queue, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    from threadpoolctl import threadpool_limits

    bytes(LARGE_BLOCK)  # once glibc has freed a block this large, it reuses chunks' memory and stops remapping it
    queue = chain((first.pop(0) for _ in range(len(first))), queue)
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1, "blas"))
        pool = ThreadPoolExecutor(threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        waiting: deque[Future[Result]] = deque()
        while True:
            waiting.extend(pool.submit(work, item) for item in islice(queue, threads + 2 - len(waiting)))
            if not waiting:
                return
            yield waiting.popleft().result()
