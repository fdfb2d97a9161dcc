"""Options of `fit`: its rows and terms, its errors and tests, and the pairings that are refused."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from linfit.errors import UsageError
from linfit.options.flag import FRACTION, Checked, Flag, amount, as_list, between
from linfit.options.objective import CONSTRAINTS, KINKED, PENALTIES, ObjectiveOptions
from linfit.options.reading import Reading, Texts
from linfit.options.solver_options import SolverOptions

_UNRESTRICTED_ONLY = ("se", "cluster", "anova", "diagnostics")


@dataclass(frozen=True)
class ModelOptions(Checked):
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
    weights: Annotated[str | None, Flag("Model", "Precision weights: a column, or 'I(1/x^2)'.", str, "COL", "-w")] = (
        None
    )
    frequency: Annotated[str | None, Flag("Model", "How many observations each row stands for.", str, "COL")] = None
    let: Annotated[
        Texts | Mapping[str, str],
        Flag("Model", "A derived column: 'ratio=debt/income'.", metavar="NAME=EXPR", many=True),
    ] = None
    no_intercept: Annotated[bool, Flag("Model", "Fit through the origin.", bool)] = False
    where: Annotated[Texts, Flag("Model", "Keep these rows: 'year >= 2000'.", metavar="COND", many=True)] = None
    absorb: Annotated[Texts, Flag("Model", "Fixed effects, not listed as terms.", metavar="COLS", many=True)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target is None and self.formula is None and self.needs_target:
            raise UsageError("name the column to explain with --target, or give a --formula.")
        self.refuse_empty_lists("absorb")
        self.refuse_together(["formula"], ["features", "poly"], "write the terms in the formula, or drop it.")

    @property
    def needs_target(self) -> bool:
        """False where a suite names each problem's own."""
        return True


@dataclass(frozen=True, kw_only=True)
class InferenceOptions(Checked):
    se: Annotated[
        Literal["classical", "hc0", "hc1", "hc2", "hc3", "hac"] | None,
        Flag(
            "Inference",
            "Standard errors: classical, hc0 to hc3, or hac.",
            metavar="KIND",
            choices=("classical", "hc0", "hc1", "hc2", "hc3", "hac"),
        ),
    ] = None
    lags: Annotated[
        int | None, Flag("Inference", "For --se hac. Default: by the rows.", int, "N", valid=between(0, 100_000))
    ] = None
    time: Annotated[str | None, Flag("Inference", "For --se hac: the order of the rows.", metavar="COL")] = None
    unit: Annotated[str | None, Flag("Inference", "For --se hac: one series for each value.", metavar="COL")] = None
    cluster: Annotated[Texts, Flag("Inference", "Cluster errors by one or two columns.", metavar="COLS", many=True)] = (
        None
    )
    level: Annotated[float, Flag("Inference", "Coverage of intervals.", float, "P", valid=FRACTION)] = 0.95
    anova: Annotated[bool, Flag("Inference", "Type II analysis of variance.", bool)] = False
    diagnostics: Annotated[bool, Flag("Inference", "Check assumptions; find influential rows.", bool)] = False
    test: Annotated[Texts, Flag("Inference", "A Wald test: 'a = 0, b = 0', or 'a / b'.", metavar="TEXT", many=True)] = (
        None
    )
    means: Annotated[
        Texts, Flag("Inference", "Marginal means and their pairs: a, or a:b.", metavar="FACTOR", many=True)
    ] = None
    margins: Annotated[Texts, Flag("Inference", "Average marginal effects.", metavar="COLS", many=True)] = None
    holdout: Annotated[
        Texts, Flag("Inference", "Fit without these rows, then score them.", metavar="COND|X%", many=True)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["se"], ["cluster"], "clustered errors already allow unequal variance.")
        self.refuse_unless(self.se == "hac", ["lags", "time", "unit"], "--se hac")
        self.refuse_unless(self.time, ["unit"], "--time")
        self.refuse_empty_lists("cluster", "means", "margins")
        if self.holdout_share is not None and not (0 < self.holdout_share < 1 and len(as_list(self.holdout)) == 1):
            raise UsageError("--holdout takes conditions, or one share between 0% and 100%.")

    @property
    def holdout_share(self) -> float | None:
        amounts = map(amount, as_list(self.holdout))
        return next((number / 100 for number, is_share in amounts if is_share), None)

    @property
    def sandwich(self) -> bool:
        """Whether the errors come from the rows' scores."""
        return bool(self.given("cluster")) or self.se not in (None, "classical")


@dataclass(frozen=True)
class Settings(SolverOptions, ObjectiveOptions, ModelOptions, Reading):
    """What `fit` and `compare` share."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(
            ["loss"] if self.robust else [], ["textbook"], "use either --loss squared with it, or this loss without it."
        )
        if self.stop == "gradient" and self.loss in KINKED:
            raise UsageError(f"{self.loss} loss has no gradient at its minimum. Use --stop gap, step or loss.")


@dataclass(frozen=True, kw_only=True)
class FitOptions(InferenceOptions, Settings):
    by: Annotated[
        str | None,
        Flag(
            "Model",
            "One fit for each value of this column.",
            metavar="COL",
            if_repeated="Give one, or add a column that joins them.",
        ),
    ] = None
    show_steps: Annotated[
        int | None, Flag("Solver", "Show the matrices and the first N iterations.", int, "N", valid=between(0, 10_000))
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        penalised = [name for name in PENALTIES if self.strength(name)]
        self.refuse_together(
            [*_UNRESTRICTED_ONLY, "level", "test", "means", "margins"],
            penalised,
            "a penalised fit has no valid errors or tests. For intervals under shrinkage, use --bayes.",
        )
        self.refuse_together(
            _UNRESTRICTED_ONLY,
            ["bayes", *CONSTRAINTS],
            "it is defined for a fit under no prior and no constraint. Drop one of the two.",
        )
        if self.robust and self.diagnostics:
            raise UsageError(
                f"--diagnostics does not go with --loss {self.loss}: its checks need a model of the noise. "
                "See --residuals and --plot."
            )
        if self.holdout_share and self.frequency:
            raise UsageError(
                "a random --holdout does not go with --frequency: it would keep all of a row's observations together, "
                "so the held-out ones would be unlike the others. Give it a condition, or use --folds."
            )
        self.refuse_together(
            ["test", "means"], ["bayes"], "it makes tests, and a posterior has only intervals. --margins gives those."
        )
