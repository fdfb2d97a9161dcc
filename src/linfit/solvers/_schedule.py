"""Learning rates that decay."""

from typing import Annotated

from linfit.errors import UsageError
from linfit.options.flag import Flag

Schedule = Annotated[str | None, Flag("Solver", "Step sizes.", choices=("constant", "decay"))]

# With η/(1 + d·k), an error that shrank by the share c in the first iteration falls like k^(−c/d).
_DECAY_ORDER = 10
_STOCHASTIC_ORDER = 2  # the noise is in proportion to η, so η should fall as fast as the bias allows
_FASTEST_DECAY = 0.5


def default_decay(progress: float, stochastic: bool = False) -> float:
    """d, where `progress` is the share of the slowest error that the first iteration removes."""
    if stochastic:
        return min(progress / _STOCHASTIC_ORDER, _FASTEST_DECAY)
    return min(progress, 1) / _DECAY_ORDER


def decayed(rate: float, decay: float, done: int) -> float:
    """η/(1 + d·k)."""
    return rate / (1 + decay * done)


def check_decay(schedule: str | None, decay: float | None) -> None:
    if decay is not None and schedule not in (None, "decay"):
        raise UsageError(f"--schedule {schedule} has no decay. Drop --decay or --schedule.")
