"""Choose solvers from the options, and refuse those that cannot take the objective."""

import re
from dataclasses import dataclass

from linfit.errors import UsageError, listed
from linfit.notes import Note, note
from linfit.objectives.losses import loss_named
from linfit.options.fitting import Settings
from linfit.options.flag import spelled
from linfit.options.objective import ObjectiveOptions
from linfit.options.solving import SolverOptions
from linfit.solvers import _registry as registry
from linfit.solvers._solver import Solver

_SHARED = ("learning_rate", "schedule", "momentum", "batch_size", "decay")
_SPLINE = re.compile(r"\b[nb]s *\(")
_WORDS = {
    "lasso": "a lasso",
    "ridge": "a ridge",
    "bounds": "bounds",
    "constraints": "constraints on several terms or on the intercept",
}


@dataclass(frozen=True)
class SolverChoice:
    """A solver as it was asked for. The label has its options too."""

    label: str
    name: str
    solver: Solver

    @classmethod
    def of(cls, specification: str, options: SolverOptions) -> "SolverChoice":
        name, solver = registry.build(specification, shared_options(options))
        return cls(name + "".join(specification.partition(":")[1:]), name, solver)

    def needs_rows(self, options: ObjectiveOptions) -> bool:
        return self.solver.stochastic or loss_named(options.loss).rowwise

    def objection(self, needs: frozenset[str]) -> str | None:
        """Why it cannot take an objective."""
        lacking = needs - self.solver.accepts
        if not lacking and not needs <= self.solver.takes:
            return f"{self.name} takes this objective only without a batch size"
        if not lacking:
            return None
        words = listed(_WORDS.get(each, f"{each} loss") for each in sorted(lacking))
        *others, last = able(needs)
        choices = f"{', '.join(others)} or {last}" if others else last
        return f"{self.name} cannot take {words}; use {choices}"

    def check(self, needs: frozenset[str]) -> None:
        if objection := self.objection(needs):
            raise UsageError(f"{objection}.")


def shared_options(options: SolverOptions) -> dict[str, object]:
    """The flags that were given for every solver that has them."""
    return {name: value for name in _SHARED if (value := getattr(options, name)) is not None}


def able(needs: frozenset[str]) -> list[str]:
    """The solvers that take an objective, the default first."""
    default_for(needs)
    return registry.accepting(needs)


def default_for(needs: frozenset[str]) -> str:
    name = registry.default_for(needs)
    if name is None:
        other, remedy = ("a lasso", "--ridge") if "squared" in needs else ("this loss", "--loss squared")
        raise UsageError(f"no solver takes {other} with constraints on several terms. Use {remedy}, or simple bounds.")
    return name


def known_needs(options: ObjectiveOptions) -> frozenset[str]:
    """As much of `Problem.needs` as the options show."""
    present = {
        "ridge": options.strength("ridge") or options.bayes,
        "lasso": options.strength("lasso"),
        "bounds": options.nonnegative,
    }
    return frozenset([options.loss, *(name for name, there in present.items() if there)])


def check_flags(settings: Settings, choices: list[SolverChoice]) -> list[Note]:
    """Refuse a solver's option that none of these has. Return notes on other flags that change nothing."""
    for option in _SHARED:
        if settings.given(option) and not any(option in registry.options_of(type(each.solver)) for each in choices):
            others = [name for name, kind in registry.built_in().items() if option in registry.options_of(kind)]
            names = listed(dict.fromkeys(each.name for each in choices))
            raise UsageError(f"{spelled(option)} is no option of {names}. It is one of {listed(others)}; see --solver.")
    idle: dict[str, list[str]] = {}
    if all(each.solver.direct for each in choices):
        idle["no solver here iterates"] = settings.given("max_iter", "tol", "stop", "norm", "init")
    if not settings.shrunk:
        idle["there is no penalty"] = settings.given("no_standardize", "unpenalized")
    if settings.given("seed") and not _random(settings, choices):
        idle["nothing here is random"] = settings.given("seed")
    if not _may_keep_rows(settings, choices):
        idle["no solver here keeps rows"] = settings.given("memory")
    return [note(f"{listed(flags)} had no effect: {why}.") for why, flags in idle.items() if flags]


def _random(settings: Settings, choices: list[SolverChoice]) -> bool:
    drawn = isinstance(settings.init, str) and settings.init == "random"
    may_draw = any(each.solver.stochastic or each.name not in registry.built_in() for each in choices)
    has_spline = bool(_SPLINE.search(settings.formula or ""))  # whose knots may come from a sample
    return bool(settings.fold_count) or drawn or may_draw or has_spline


def _may_keep_rows(settings: Settings, choices: list[SolverChoice]) -> bool:
    """Decoded rows are also kept between the passes that effects, splines and folds need."""
    passes_again = settings.fold_count or settings.given("absorb", "formula")
    return bool(passes_again) or any(each.needs_rows(settings) for each in choices)
