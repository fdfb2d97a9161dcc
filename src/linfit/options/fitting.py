"""Options that state a regression problem and how to solve it, with the pairings that are refused."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from linfit import limits
from linfit.errors import UsageError
from linfit.options.flag import BELOW_ONE, FRACTION, NOT_NEGATIVE, POSITIVE, Flag, Range, between
from linfit.options.reading import Reading, Texts

Strength = float | str | None
_SPREAD = Range("from 1e-70 to 1e70", lambda x: 1e-70 <= x <= 1e70)
_PENALTIES = ("ridge", "lasso")
_CONSTRAINTS = ("nonnegative", "constraint")
_SANDWICH = ("se", "cluster")
_LEAST_SQUARES_ONLY = (*_SANDWICH, "anova", "diagnostics")

# Solvers declare these as their own fields, so that `-s gd:learning_rate=0.1` is checked like the flag.
LearningRate = Annotated[
    float | None, Flag("Solver", "Step size η. Default: from the curvature.", float, "X", valid=POSITIVE)
]
MomentumWeight = Annotated[
    float | None, Flag("Solver", "Momentum β. Default: from the curvature.", float, "X", valid=BELOW_ONE)
]
BatchSize = Annotated[int | None, Flag("Solver", "Rows in each stochastic update.", int, "N", valid=between(1, 10**12))]
Schedule = Annotated[
    str | None,
    Flag(
        "Solver",
        "Step sizes: constant, decay or line-search.",
        metavar="RULE",
        choices=("constant", "decay", "line-search"),
    ),
]


@dataclass(frozen=True)
class Settings(Reading):
    """What `fit` and `compare` share."""

    target: Annotated[str | None, Flag("Model", "The column to explain.", metavar="COL", short="-t")] = None
    _: KW_ONLY
    features: Annotated[
        Texts, Flag("Model", "Columns that explain it. Default: all others.", str, "COLS", "-x", many=True)
    ] = None
    exclude: Annotated[Texts, Flag("Model", "Columns to leave out.", metavar="COLS", many=True)] = None
    categorical: Annotated[Texts, Flag("Model", "Columns whose values are levels.", metavar="COLS", many=True)] = None
    reference: Annotated[
        Texts | Mapping[str, str], Flag("Model", "A column's baseline level.", metavar="COL=LEVEL", many=True)
    ] = None
    poly: Annotated[
        Texts | Mapping[str, int], Flag("Model", "Powers of a column, up to N.", metavar="COL=N", many=True)
    ] = None
    formula: Annotated[str | None, Flag("Model", "Such as 'log(y) ~ a * b'.", str, "TEXT", "-f")] = None
    weights: Annotated[str | None, Flag("Model", "Column of precision weights.", str, "COL", "-w")] = None
    no_intercept: Annotated[bool, Flag("Model", "Fit through the origin.", bool)] = False

    ridge: Annotated[Strength, Flag("Objective", "L2 penalty, or cv to choose it.", metavar="X|cv")] = None
    lasso: Annotated[Strength, Flag("Objective", "L1 penalty, or cv to choose it.", metavar="X|cv")] = None
    no_standardize: Annotated[bool, Flag("Objective", "Penalise coefficients in raw units.", bool)] = False
    unpenalized: Annotated[
        Texts, Flag("Objective", "Columns or terms free of the penalty.", metavar="COLS", many=True)
    ] = None
    folds: Annotated[
        int | None,
        Flag("Objective", "Cross-validation folds; 10 for cv.", int, "K", valid=between(2, limits.FOLDS)),
    ] = None
    fold_column: Annotated[str | None, Flag("Objective", "Column naming each row's fold.", metavar="COL")] = None
    cv_rule: Annotated[
        Literal["min", "1se"] | None,
        Flag("Objective", "Penalty to keep: min (default) or 1se.", metavar="RULE", choices=("min", "1se")),
    ] = None
    bayes: Annotated[bool, Flag("Objective", "Posterior under a Gaussian prior.", bool)] = False
    prior_sd: Annotated[
        float | None,
        Flag("Objective", "Prior sd of slopes. Default: by evidence.", float, "X", valid=_SPREAD),
    ] = None
    noise_sd: Annotated[
        float | None, Flag("Objective", "Noise sd. Default: by evidence.", float, "X", valid=_SPREAD)
    ] = None
    nonnegative: Annotated[bool, Flag("Objective", "Keep every slope at 0 or above.", bool)] = False
    constraint: Annotated[Texts, Flag("Objective", "Such as 'a + 2*b <= 1'.", metavar="TEXT", many=True)] = None
    loss: Annotated[
        Literal["squared", "absolute", "huber", "quantile"],
        Flag(
            "Objective",
            "squared, absolute, huber or quantile.",
            metavar="NAME",
            choices=("squared", "absolute", "huber", "quantile"),
        ),
    ] = "squared"
    quantile: Annotated[
        float | None, Flag("Objective", "For --loss quantile. Default: 0.5.", float, "Q", valid=FRACTION)
    ] = None

    solver: Annotated[
        Texts, Flag("Solver", "NAME or NAME:key=value,... See linfit solvers.", str, "NAME", "-s", many=True)
    ] = None
    learning_rate: LearningRate = None
    schedule: Schedule = None
    momentum: MomentumWeight = None
    batch_size: BatchSize = None
    max_iter: Annotated[
        int | None, Flag("Solver", "Most iterations. Default: by their cost.", int, "N", valid=POSITIVE)
    ] = None
    tol: Annotated[float | None, Flag("Solver", "Threshold of the stop rule.", float, "X", valid=NOT_NEGATIVE)] = None
    stop: Annotated[
        Literal["gap", "gradient", "step", "loss"],
        Flag(
            "Solver",
            "Stop on gap, gradient, step or loss.",
            metavar="RULE",
            choices=("gap", "gradient", "step", "loss"),
        ),
    ] = "gap"
    norm: Annotated[
        Literal["l1", "l2", "max"],
        Flag("Solver", "Of gradient and step: l1, l2 or max.", metavar="NORM", choices=("l1", "l2", "max")),
    ] = "l2"
    init: Annotated[
        str | Sequence[float] | Mapping[str, float] | None,
        Flag("Solver", "Start: zeros, random, 20,0.5 or T=0.5.", metavar="START"),
    ] = None
    seed: Annotated[
        int, Flag("Solver", "Seed of shuffles, folds and starts.", int, "N", valid=between(0, 2**32 - 1))
    ] = 0
    textbook: Annotated[bool, Flag("Solver", "Run the rule as printed, on raw columns.", bool)] = False
    memory: Annotated[str | int, Flag("Scale", "Room for encoded rows; the rest go to disk.", metavar="SIZE")] = "512MB"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is None and self.formula is None:
            raise UsageError("name the column to explain with --target, or give a --formula.")
        _ = self.memory_bytes
        ridge, lasso = self.strength("ridge"), self.strength("lasso")
        if ridge == lasso == "cv":
            raise UsageError("cv chooses one penalty at a time. Fix the other, as in --lasso cv --ridge 1.")
        self.refuse_together(["formula"], ["features", "poly"], "write the terms in the formula, or drop it.")
        self.refuse_together(["folds"], ["fold_column"], "the column sets the folds.")
        self.refuse_together(
            ["bayes"],
            [*_PENALTIES, *_CONSTRAINTS, "loss"],
            "its posterior is for squared loss and a Gaussian prior, which --prior-sd sets.",
        )
        self.refuse_together(
            ["loss"],
            [*_PENALTIES, *_CONSTRAINTS, "folds", "fold_column", "textbook"],
            "use either --loss squared with it, or this loss without it.",
        )
        if self.stop == "gradient" and self.loss in ("absolute", "quantile"):
            raise UsageError(f"{self.loss} loss has no gradient at its minimum. Use --stop gap, step or loss.")
        self.refuse_unless(self.bayes, ["prior_sd", "noise_sd"], "--bayes")
        self.refuse_unless(self.loss == "quantile", ["quantile"], "--loss quantile")
        self.refuse_unless(self.tuned, ["cv_rule"], "--ridge cv or --lasso cv")
        self.refuse_unless(
            self.bayes or self.given(*_PENALTIES),
            ["no_standardize", "unpenalized"],
            "--ridge, --lasso or --bayes",
        )

    def strength(self, name: str) -> float | Literal["cv"]:
        """The value of --ridge or --lasso; 0 if not given."""
        value = getattr(self, name)
        if value == "cv":
            return "cv"
        try:
            number = 0.0 if value is None else float(value)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise UsageError(f"--{name} cannot be {value}: it must be cv, or a number that is 0 or more.")
        return number

    @property
    def shrunk(self) -> bool:
        """Whether a penalty or a prior acts on the slopes."""
        return bool(self.bayes or self.strength("ridge") or self.strength("lasso"))

    @property
    def tuned(self) -> str | None:
        """The penalty that cross-validation chooses."""
        return next((name for name in _PENALTIES if getattr(self, name) == "cv"), None)

    @property
    def fold_count(self) -> int | None:
        """How many random folds to make."""
        return self.folds or (10 if self.tuned and not self.fold_column else None)

    @property
    def memory_bytes(self) -> int:
        size = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?([kmgt]?)i?b?", str(self.memory).strip().lower())
        if size is None:
            raise UsageError(f"--memory cannot be {self.memory}: give a size such as 500MB or 2GB.")
        return int(float(size[1]) * 1024 ** " kmgt".index(size[2] or " "))


@dataclass(frozen=True, kw_only=True)
class FitOptions(Settings):
    by: Annotated[str | None, Flag("Model", "One fit for each value of this column.", metavar="COL")] = None
    se: Annotated[
        Literal["classical", "hc0", "hc1", "hc2", "hc3"] | None,
        Flag(
            "Inference",
            "Standard errors: classical, or hc0 to hc3.",
            metavar="KIND",
            choices=("classical", "hc0", "hc1", "hc2", "hc3"),
        ),
    ] = None
    cluster: Annotated[str | None, Flag("Inference", "Cluster errors by this column.", metavar="COL")] = None
    level: Annotated[float, Flag("Inference", "Coverage of intervals.", float, "P", valid=FRACTION)] = 0.95
    anova: Annotated[bool, Flag("Inference", "Type II analysis of variance.", bool)] = False
    diagnostics: Annotated[bool, Flag("Inference", "Check assumptions; find influential rows.", bool)] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["se"], ["cluster"], "clustered errors already allow unequal variance.")
        penalised = [name for name in _PENALTIES if self.strength(name)]
        self.refuse_together(
            [*_LEAST_SQUARES_ONLY, "level"],
            penalised,
            "a penalised fit has no valid errors or tests. For intervals under shrinkage, use --bayes.",
        )
        self.refuse_together(
            _LEAST_SQUARES_ONLY,
            ["bayes", "loss", *_CONSTRAINTS],
            "it is defined for plain least squares. Drop one of the two.",
        )


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Settings):
    each: Annotated[bool, Flag("Data", "Race on each file alone, then rank.", bool)] = False
    repeat: Annotated[
        int, Flag("Solver", "Runs of each solver, on successive seeds.", int, "N", valid=between(1, 10_000))
    ] = 1
    max_seconds: Annotated[float, Flag("Solver", "Time allowed to each run.", float, "X", valid=POSITIVE)] = 3.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_unless(self.tuned, ["folds", "fold_column"], "--ridge cv or --lasso cv in a race")
