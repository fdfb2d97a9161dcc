"""Run work on threads, and hand back its results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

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
    queue = chain((first.pop(0) for _ in range(len(first))), queue)
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        pool = ThreadPoolExecutor(threads)
        stack.callback(pool.shutdown, cancel_futures=True)
        waiting: deque[Future[Result]] = deque()
        while True:
            waiting.extend(pool.submit(work, item) for item in islice(queue, threads + 2 - len(waiting)))
            if not waiting:
                return
            yield waiting.popleft().result()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    """Those that have threads of their own. SciPy's BLAS must be loaded first, or it would escape the limit."""
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    bytes(LARGE_BLOCK)  # once glibc has freed a block this large, it reuses chunks' memory and stops remapping it
    return ThreadpoolController()
