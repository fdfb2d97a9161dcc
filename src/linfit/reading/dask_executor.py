"""Run a job's map and merge on Dask. Workers read their own spans; only results travel."""

import logging
import math
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from types import ModuleType
from typing import Any

from linfit import __version__
from linfit.errors import DataError, LinfitError, UsageError
from linfit.extras import require
from linfit.reading.streams import Origin
from linfit.reading.table import Job, Part, Receipt, Span
from linfit.reading.watch import Watch

SPAN_CHUNKS = 32
_USUAL_CHUNK_BYTES = 2 << 20  # a span of larger chunks has fewer of them
_SPANS_PER_THREAD = 4  # submitted ahead of their turn
CONNECT_SECONDS = 5
_WORKER_SECONDS = 15  # how long a cluster may have no workers


@dataclass
class SpanOutcome:
    """The merged result of a span's chunks, and the bytes at which their records began and ended."""

    begin: int | None = None
    end: int | None = None
    receipts: list[Receipt] = field(default_factory=list)
    result: Any = None


class DaskExecutor:
    """A connection to the scheduler at an address, or to worker processes of its own if that is `local`."""

    def __init__(self, address: str, jobs: int | None) -> None:
        distributed = require("distributed", "dask", "--scheduler")
        if jobs and address != "local":
            raise UsageError("--jobs sets local threads or --scheduler local; a cluster has its own workers.")
        self._address = address
        self._opened = ExitStack()
        self._opened.enter_context(_without_logs())
        try:
            with warnings.catch_warnings(action="ignore"):
                scheduler = self._start_workers(distributed, jobs) if address == "local" else address
                self._client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            self.close()
            raise DataError(
                f"cannot reach a Dask scheduler at {address} ({error}). Check the address, or use --scheduler local."
            ) from None
        self._opened.callback(self._client.close, timeout=CONNECT_SECONDS)

    def close(self) -> None:
        with suppress(Exception):  # a scheduler that has died cannot say goodbye, and is already reported
            self._opened.close()

    def run(
        self, job: Job[Any], watch: Watch, parts: Sequence[Part], names: Sequence[Sequence[str]]
    ) -> Iterator[tuple[float, SpanOutcome]]:
        """Each span's outcome in order, with the share that is done. `names` are the columns of each part."""
        for part in parts:
            if part.origin is None or part.origin.spool is not None:
                raise UsageError(f"workers cannot read {part.name}. Save it as CSV or Parquet, or drop --scheduler.")
        chunks = SPAN_CHUNKS * _USUAL_CHUNK_BYTES // max(job.request.size, _USUAL_CHUNK_BYTES)
        size = job.request.size * max(chunks, 1)
        spans = [(number, span) for number, part in enumerate(parts) for span in part.spans(size)]

        def submit(number: int, span: Span) -> Any:
            task = partial(_run_span, __version__, parts[number], number, names[number], job, watch, span)
            with warnings.catch_warnings(action="ignore"):  # about large tasks, which wide problems need
                return self._ask(partial(self._client.submit, task, pure=False))

        ahead = _SPANS_PER_THREAD * max(self._threads(), 2)
        unsubmitted = iter(spans)
        waiting = deque[Any]()
        ends = [0] * len(parts)
        for done, (number, span) in enumerate(spans, 1):
            waiting.extend(submit(*each) for each in islice(unsubmitted, ahead - len(waiting)))
            outcome = self._await(waiting.popleft())
            if not span.exact and outcome.begin != ends[number]:  # it guessed its first record wrongly
                outcome = self._await(submit(number, Span(ends[number], span.end)))
            if outcome.end is not None:
                ends[number] = outcome.end
            yield done / len(spans), outcome

    def _start_workers(self, distributed: Any, count: int | None) -> Any:
        with _without_main_module():
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                n_workers=count,
                threads_per_worker=1,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        return self._opened.enter_context(cluster)

    def _threads(self) -> int:
        return int(sum(self._ask(self._client.nthreads).values()))

    def _await(self, future: Any) -> SpanOutcome:
        idle_since = math.inf
        while True:
            with suppress(TimeoutError):
                outcome: SpanOutcome = self._ask(partial(future.result, timeout=1), TimeoutError)
                return outcome
            idle_since = math.inf if self._threads() else min(idle_since, time.monotonic())
            if time.monotonic() - idle_since > _WORKER_SECONDS:
                raise DataError(f"the cluster at {self._address} has no workers. Start some with: dask worker")

    def _ask(self, question: Callable[[], Any], expected: type[Exception] = LinfitError) -> Any:
        try:
            return question()
        except (LinfitError, expected):
            raise
        except Exception as error:
            raise DataError(
                f"the cluster at {self._address} failed ({type(error).__name__}: {str(error)[:200]}). Check that "
                "its scheduler and workers are running, with this version of linfit installed."
            ) from None


@contextmanager
def _without_logs() -> Iterator[None]:
    """Dask logs a traceback for each fault that it also raises."""
    loggers = [logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application")]
    with ExitStack() as restore:
        for logger in loggers:
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


@contextmanager
def _without_main_module() -> Iterator[None]:
    """A new process first runs its parent's script, which without a main guard would start the fit again."""
    script = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def _run_span(
    version: str, part: Part, number: int, names: Sequence[str], job: Job[Any], watch: Watch, span: Span
) -> SpanOutcome:
    if version != __version__:
        raise DataError(f"a worker has linfit {__version__}, not {version}. Install the same version on all.")
    _check_visible(part.origin)
    outcome = SpanOutcome()
    for piece in part.pieces(number, names, watch.extended(job.request), span):
        if outcome.begin is None:
            outcome.begin = piece.begin
        outcome.end = piece.end
        try:
            receipt, results = piece.run(job.map, watch)
        except DataError:
            if span.exact:
                raise
            return SpanOutcome()  # perhaps only because it began inside a record; an exact reading will tell
        outcome.receipts.append(receipt)
        if not results:
            break
        outcome.result = results[0] if outcome.result is None else job.merge(outcome.result, results[0])
    return outcome


def _check_visible(origin: Origin | None) -> None:
    if origin is None or origin.data is not None:
        return
    remedy = "Put it where every worker has the same path, or give a URL."
    try:
        size = Origin(origin.location).size
    except DataError:
        raise DataError(f"a worker cannot see {origin.location}. {remedy}") from None
    if size != origin.size:
        raise DataError(f"a worker has a different file at {origin.location}. {remedy}")
