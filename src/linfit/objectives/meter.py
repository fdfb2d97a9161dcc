"""Count what a run costs, whoever happened to do the work first.

A problem keeps results that the referee and several runs share, such as its spectrum. Each of them remembers what it
cost, and charges that to every run that uses it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, Token
from time import perf_counter
from typing import Any, Generic, Self, TypeVar, overload

Value = TypeVar("Value")


class Meter:
    """Inside `with meter:`, the passes over the rows and the shared work that the code uses are charged to it."""

    def __init__(self) -> None:
        self.seconds = 0.0  # without the set-up
        self.passes = 0.0  # without the set-up; a pass over some of the rows counts by their share
        self.set_up: dict[str, float] = {}  # seconds, by name
        self.eigenvalue_seconds = 0.0  # the part of `seconds` that went on measuring the curvature
        self._token: Token[Meter | None]

    def __enter__(self) -> Self:
        self._token = _running.set(self)
        self._began = perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self.elapsed = perf_counter() - self._began
        self.seconds += self.elapsed
        _running.reset(self._token)


_running: ContextVar[Meter | None] = ContextVar("meter", default=None)


def is_metered() -> bool:
    """Whether the caller works for a run, and not for its referee or its report."""
    return _running.get() is not None


def count_passes(passes: float) -> None:
    meter = _running.get()
    if meter is not None:
        meter.passes += passes


@contextmanager
def counting_eigenvalues() -> Iterator[None]:
    began = perf_counter()
    yield
    if (meter := _running.get()) is not None:
        meter.eigenvalue_seconds += perf_counter() - began


class Work(Generic[Value]):
    """A result that is computed once, with its cost. Given a `set_up_name`, it is charged as set-up."""

    def __init__(self, compute: Callable[[], Value], set_up_name: str | None = None) -> None:
        with Meter() as own:
            self._value = compute()
        self._seconds = max(own.seconds, 0.0)
        self._passes = own.passes
        self._set_up = own.set_up
        if set_up_name is not None:
            self._set_up[set_up_name] = self._seconds
            self._seconds = 0.0
            self._passes = 0.0
        self._payer: Meter | None = None
        meter = _running.get()
        if meter is not None:
            meter.seconds -= own.elapsed  # `use` charges it

    @property
    def is_paid(self) -> bool:
        """Whether using it now would charge nothing."""
        return _running.get() in (None, self._payer)

    def use(self) -> Value:
        meter = _running.get()
        if meter is not None and meter is not self._payer:
            self._payer = meter
            meter.seconds += self._seconds
            meter.passes += self._passes
            meter.set_up.update(self._set_up)
        return self._value


class set_up(Generic[Value]):
    """Like `functools.cached_property`, for work that a solver may need before it can take steps."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self._name = compute.__name__.strip("_")
        self._key = f"_{compute.__qualname__}"
        self.__doc__ = compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type) -> Value: ...

    def __get__(self, instance: object, owner: type) -> Self | Value:
        if instance is None:
            return self
        kept = vars(instance)
        if self._key not in kept:
            kept[self._key] = Work(lambda: self._compute(instance), self._name)
        work: Work[Value] = kept[self._key]
        return work.use()

    def forget(self, instance: object) -> None:
        vars(instance).pop(self._key, None)
