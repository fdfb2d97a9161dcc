"""Run a source's map and merge on Dask. Workers read their own spans; only results travel."""

import logging
import math
import time
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from linfit import __version__
from linfit.errors import DataError, LinfitError, UsageError
from linfit.extras import require
from linfit.reading.streams import Origin
from linfit.reading.table import Part, RowFault, Span

if TYPE_CHECKING:
    from linfit.reading.source import Job, Source

SPAN_CHUNKS = 32
_CONNECT_SECONDS = 5
_WORKER_SECONDS = 15  # how long a cluster may have no workers


@dataclass
class _Outcome:
    begin: int | None = None
    end: int | None = None
    line_counts: list[tuple[tuple[int, int], int]] = field(default_factory=list)
    result: Any = None
    fault: tuple[tuple[int, int], RowFault] | None = None


class Cluster:
    def __init__(self, address: str, jobs: int | None) -> None:
        self._dask = require("distributed", "dask", "--scheduler")
        if jobs and address != "local":
            raise UsageError("--jobs sets local threads or --scheduler local; a cluster has its own workers.")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._address = address
        local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "n_workers": jobs}
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if address == "local":
                    quiet = {"silence_logs": logging.CRITICAL, "scheduler_kwargs": {"dashboard": False}}
                    self._client = self._dask.Client(set_as_default=False, **local, **quiet)
                else:
                    self._client = self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise DataError(
                f"cannot reach a Dask scheduler at {address} ({error}). Check the address, or use --scheduler local."
            ) from None

    def close(self) -> None:
        self._client.close(timeout=_CONNECT_SECONDS)

    def stream(self, source: "Source", job: "Job[Any]", label: str) -> Iterator[Any]:
        """Each span's result, in order. A span that guessed its first record wrongly is read again."""
        for part in source.parts:
            if part.origin is None or part.origin.spool is not None:
                raise UsageError(f"workers cannot read {part.name}. Save it to a file, or drop --scheduler.")
        size = job.request.size * max(SPAN_CHUNKS * (2 << 20) // max(job.request.size, 2 << 20), 1)
        spans = [(number, span) for number, part in enumerate(source.parts) for span in part.spans(size)]

        def submit(number: int, span: Span) -> Any:
            task = partial(_run, __version__, source.parts[number], number, source.names(number), job, span)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about large tasks, which wide problems need
                return self._client.submit(task, pure=False)

        source.begin_pass()
        queue, waiting, ends = iter(spans), deque[Any](), dict[int, int]()
        ahead = 4 * max(sum(self._ask(self._client.nthreads).values()), 2)
        for done, (number, span) in enumerate(spans, 1):
            waiting.extend(submit(*each) for each in islice(queue, ahead - len(waiting)))
            outcome = self._await(waiting.popleft())
            if not span.exact and outcome.begin != ends[number]:
                outcome = self._await(submit(number, Span(ends[number], span.end)))
            ends[number] = ends.get(number, 0) if outcome.end is None else outcome.end
            for key, count in outcome.line_counts:
                source.count_lines(key, count)
            if outcome.fault is not None:
                raise source.located(*outcome.fault)
            source.progress(label, done / len(spans))
            if outcome.result is not None:
                yield outcome.result
        source.end_pass()

    def _await(self, future: Any) -> _Outcome:
        idle_since = math.inf
        while True:
            try:
                outcome: _Outcome = self._ask(partial(future.result, timeout=1), TimeoutError)
                return outcome
            except TimeoutError:
                idle_since = math.inf if self._ask(self._client.nthreads) else min(idle_since, time.monotonic())
            if time.monotonic() - idle_since > _WORKER_SECONDS:
                raise DataError(f"the cluster at {self._address} has no workers. Start some with: dask worker")

    def _ask(self, question: Any, passing: type[Exception] = LinfitError) -> Any:
        try:
            return question()
        except (LinfitError, passing):
            raise
        except Exception as error:
            raise DataError(
                f"the cluster at {self._address} failed: {error!r}. Check that its scheduler and workers are "
                "running, with this version of linfit installed."
            ) from None


def _run(version: str, part: Part, number: int, names: list[str], job: "Job[Any]", span: Span) -> _Outcome:
    if version != __version__:
        raise DataError(f"a worker has linfit {__version__}, not {version}. Install the same version on all.")
    _check_visible(part.origin)
    outcome = _Outcome()
    for piece in part.pieces(number, names, job.request, span):
        outcome.begin, outcome.end = piece.begin if outcome.begin is None else outcome.begin, piece.end
        try:
            table = piece.load()
            result = job.map(table)
        except RowFault as fault:
            outcome.fault = (piece.key, fault)
            break
        except DataError:
            if span.exact:
                raise
            return _Outcome()  # perhaps only because it began inside a record; an exact reading will tell
        outcome.line_counts.append((piece.key, table.line_count))
        outcome.result = result if outcome.result is None else job.merge(outcome.result, result)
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
