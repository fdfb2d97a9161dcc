"""Options that say what a fit minimises, with the pairings that are refused."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

from linfit import limits
from linfit.errors import UsageError
from linfit.options.flag import FRACTION, Checked, Flag, Range, amount, between
from linfit.options.reading import Texts

Strength = float | str | None
_SPREAD = Range("from 1e-70 to 1e70", lambda x: 1e-70 <= x <= 1e70)
PENALTIES = ("ridge", "lasso")
CONSTRAINTS = ("nonnegative", "constraint")
_ROBUST = ("absolute", "huber", "quantile")
KINKED = ("absolute", "quantile")  # the losses that have no gradient at their minimum
# Each names a file in objectives/families/, and a class in objectives/links.py.
LIKELIHOODS = {
    "logistic": ("binomial", "logit"),
    "probit": ("binomial", "probit"),
    "poisson": ("poisson", "log"),
    "negbin": ("negbin", "log"),
    "gamma": ("gamma", "log"),
}
LOSSES = ("squared", *LIKELIHOODS, *_ROBUST)


@dataclass(frozen=True, kw_only=True)
class ObjectiveOptions(Checked):
    ridge: Annotated[Strength, Flag("Objective", "L2 penalty, or cv to choose it.", metavar="X|cv")] = None
    lasso: Annotated[
        Strength, Flag("Objective", "L1 penalty, a share of the largest useful one, or cv.", metavar="X|X%|cv")
    ] = None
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
        Flag("Objective", "Prior sd of slopes. Default: unknown.", float, "X", valid=_SPREAD),
    ] = None
    noise_sd: Annotated[float | None, Flag("Objective", "Noise sd. Default: unknown.", float, "X", valid=_SPREAD)] = (
        None
    )
    nonnegative: Annotated[bool, Flag("Objective", "Keep every slope at 0 or above.", bool)] = False
    constraint: Annotated[Texts, Flag("Objective", "Such as 'a + 2*b <= 1'.", metavar="TEXT", many=True)] = None
    loss: Annotated[str, Flag("Objective", f"{', '.join(LOSSES)}.", metavar="NAME", choices=LOSSES)] = "squared"
    quantile: Annotated[
        float | None, Flag("Objective", "For --loss quantile. Default: 0.5.", float, "Q", valid=FRACTION)
    ] = None
    event: Annotated[str | None, Flag("Objective", "The class that counts as 1.", metavar="LEVEL")] = None
    offset: Annotated[
        str | None,
        Flag(
            "Objective",
            "Joins the linear predictor: 'log(hours)'.",
            metavar="EXPR",
            if_repeated="Give one, or their sum: 'a + b'.",
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        ridge, lasso = self.strength("ridge"), self.strength("lasso")
        if ridge == lasso == "cv":
            raise UsageError("cv chooses one penalty at a time. Fix the other, as in --lasso cv --ridge 1.")
        self.refuse_together(["folds"], ["fold_column"], "the column sets the folds.")
        self.refuse_together(
            ["bayes"],
            [*PENALTIES, *CONSTRAINTS, "loss"],
            "its posterior is for squared loss and a Gaussian prior, which --prior-sd sets.",
        )
        if self.robust and (flags := self.given(*PENALTIES, *CONSTRAINTS, "folds", "fold_column")):
            why = (
                "folds are scored by squared error or deviance, which outliers would decide. Use --holdout, and its MAE"
                if flags[0].startswith("--fold")
                else "its scale and its errors hold only at its unrestricted minimum. Use --loss squared"
            )
            raise UsageError(f"--loss {self.loss} does not go with {flags[0]}: {why}.")
        self.refuse_unless(self.binomial, ["event"], "--loss logistic or probit")
        self.refuse_unless(self.bayes, ["prior_sd", "noise_sd"], "--bayes")
        self.refuse_unless(self.loss == "quantile", ["quantile"], "--loss quantile")
        self.refuse_unless(self.tuned, ["cv_rule"], "--ridge cv or --lasso cv")
        self.refuse_unless(
            self.may_be_shrunk,
            ["no_standardize", "unpenalized"],
            "--ridge, --lasso or --bayes",
        )

    def strength(self, name: str) -> float | Literal["cv", "share"]:
        """The value of --ridge or --lasso; 0 if not given. A word says that the data will decide it."""
        value = getattr(self, name)
        if value == "cv":
            return "cv"
        number, is_share = (0.0, False) if value is None else amount(value)
        if not 0 <= number < math.inf or (is_share and name != "lasso"):
            share = ", a share such as 10%" if name == "lasso" else ""
            raise UsageError(f"--{name} cannot be {value}: it must be cv{share}, or a number that is 0 or more.")
        return "share" if is_share and number else number

    @property
    def lasso_share(self) -> float | None:
        """Of the least lasso at which every slope is zero."""
        return amount(str(self.lasso))[0] / 100 if self.strength("lasso") == "share" else None

    @property
    def may_be_shrunk(self) -> bool:
        return bool(self.bayes or self.given(*PENALTIES))

    @property
    def robust(self) -> bool:
        return self.loss in _ROBUST

    @property
    def likelihood(self) -> bool:
        """Whether the loss is that of a generalised linear model."""
        return self.loss in LIKELIHOODS

    @property
    def binomial(self) -> bool:
        return self.likelihood and LIKELIHOODS[self.loss][0] == "binomial"

    @property
    def shrunk(self) -> bool:
        """Whether a penalty or a prior acts on the slopes."""
        return bool(self.bayes or self.strength("ridge") or self.strength("lasso"))

    @property
    def tuned(self) -> str | None:
        """The penalty that cross-validation chooses."""
        return next((name for name in PENALTIES if getattr(self, name) == "cv"), None)

    @property
    def validated(self) -> bool:
        """Whether there are folds."""
        return bool(self.fold_count or self.fold_column)

    @property
    def fold_count(self) -> int | None:
        """How many random folds to make."""
        return self.folds or (10 if self.tuned and not self.fold_column else None)

    @property
    def quantile_level(self) -> float | None:
        """Of --loss quantile."""
        return (self.quantile or 0.5) if self.loss == "quantile" else None
