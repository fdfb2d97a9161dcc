"""Options of `compare` and `simulate`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from linfit import limits
from linfit.errors import UsageError
from linfit.options.fit_options import Settings
from linfit.options.flag import NOT_NEGATIVE, POSITIVE, Checked, Flag, Range, as_list, between
from linfit.options.objective import LIKELIHOODS, LOSSES, PENALTIES
from linfit.options.reading import Texts

_FINISH_GAP = 1e-6
_CONDITIONS = Range("from 1 to 1e12", lambda x: 1 <= x <= 1e12)
_NOISES = Range("from 0 to 1e12", lambda x: 0 <= x <= 1e12)
Rank = Literal["time", "passes", "iterations"]


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Settings):
    each: Annotated[bool, Flag("Data", "Race on each file alone, then rank.", bool)] = False
    repeat: Annotated[
        int, Flag("Solver", "Runs of each solver, on successive seeds.", int, "N", valid=between(1, 10_000))
    ] = 1
    max_seconds: Annotated[
        float | None, Flag("Solver", "Time for each run. Default: 3, if ranked by time.", float, "X", valid=POSITIVE)
    ] = None
    rank: Annotated[
        Rank, Flag("Solver", "Rank by time, passes or iterations.", metavar="COST", choices=get_args(Rank))
    ] = "time"
    finish: Annotated[
        float | None,
        Flag("Solver", "Gap at which runs are ranked. Default: --tol, or 1e-6.", float, "GAP", valid=POSITIVE),
    ] = None
    on: Annotated[
        Literal["summary", "rows"],
        Flag("Solver", "Take gradients on the summary or on rows.", metavar="WHAT", choices=("summary", "rows")),
    ] = "summary"
    sweep: Annotated[
        Texts | Mapping[str, str | Sequence[float | str]],
        Flag("Solver", "Vary an option, lasso or ridge: A,B,C or LOW..HIGH.", metavar="KEY=VALUES", many=True),
    ] = None
    suite: Annotated[
        str | os.PathLike[str] | None, Flag("Data", "Race on the problems of a TOML file, then rank.", metavar="FILE")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["suite"], ["each"], "a suite already races each of its problems alone.")
        if self.suite is None:
            self.refuse_unless(self.tuned, ["folds", "fold_column"], "--ridge cv or --lasso cv in a race")

    @property
    def needs_target(self) -> bool:
        return self.suite is None

    @property
    def may_be_shrunk(self) -> bool:
        return super().may_be_shrunk or any(key in PENALTIES for key, _ in self.swept)

    @property
    def swept(self) -> list[tuple[str, str]]:
        """Each option of --sweep, and the text of its values."""
        given: Any = self.sweep
        if isinstance(given, Mapping):
            given = {key: each if isinstance(each, str) else ",".join(map(str, each)) for key, each in given.items()}
        parts = (str(each).partition("=") for each in as_list(given))
        return [(key.strip().lstrip("-").replace("-", "_"), text.strip()) for key, _, text in parts]

    @property
    def finish_gap(self) -> float:
        """The finish line. --tol sets it only where that is a gap."""
        tolerance = self.tol if self.stop == "gap" else None
        return self.finish or tolerance or _FINISH_GAP


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(Checked):
    rows: Annotated[int, Flag("Model", "How many rows.", int, "N", valid=between(2, 10**12))] = 1000
    columns: Annotated[int, Flag("Model", "How many features.", int, "P", valid=between(1, limits.TERMS))] = 5
    condition: Annotated[
        float | None, Flag("Model", "Scaled condition number. Default: 10.", float, "X", valid=_CONDITIONS)
    ] = None
    nonzero: Annotated[
        int | None, Flag("Model", "True slopes that are not 0. Default: all.", int, "K", valid=NOT_NEGATIVE)
    ] = None
    noise: Annotated[float, Flag("Model", "Spread of the target about its mean.", float, "X", valid=_NOISES)] = 1.0
    loss: Annotated[str, Flag("Model", f"{', '.join(LOSSES)}.", metavar="NAME", choices=LOSSES)] = "squared"
    seed: Annotated[int, Flag("Model", "Repeats a problem.", int, "N", valid=between(0, 2**32 - 1))] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.nonzero or 0) > self.columns:
            raise UsageError(f"--nonzero {self.nonzero} is more than the {self.columns:,} --columns.")
        if self.columns == 1 and self.condition not in (None, 1):
            raise UsageError("one column has a condition number of 1. Add --columns, or drop --condition.")
        if self.loss in LIKELIHOODS and not 0.1 <= self.noise <= 5:
            raise UsageError(f"under --loss {self.loss}, --noise must be from 0.1 to 5.")
