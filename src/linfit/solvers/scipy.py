"""SciPy's general minimisers, on the same objective and gradient that linfit's own solvers call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from linfit.numerics.linalg import Floats
from linfit.objectives.problem import Problem
from linfit.options.flag import Flag
from linfit.solvers._outside import BudgetedSolver
from linfit.solvers._solver import SMOOTH_LOSSES, Step, Unsupported

_NO_LIMIT = 10**9
# What turns each method's own stopping rules off.
_ENDLESS: dict[str, dict[str, Any]] = {
    "L-BFGS-B": {"ftol": 0, "gtol": 0, "maxfun": _NO_LIMIT},
    "BFGS": {"gtol": 0},
    "CG": {"gtol": 0},
    "Newton-CG": {"xtol": 0},
    "trust-ncg": {"gtol": 1e-14},
    "TNC": {"ftol": 0, "xtol": 0, "gtol": 0},
    "SLSQP": {"ftol": 0},
    "Nelder-Mead": {"xatol": 0, "fatol": 0},
    "Powell": {"xtol": 1e-10, "ftol": 0},
}
_TAKE_BOUNDS = ("L-BFGS-B", "TNC", "SLSQP", "Nelder-Mead", "Powell")
_WITHOUT_GRADIENT = ("Nelder-Mead", "Powell")


@dataclass(frozen=True)
class SciPy(BudgetedSolver):
    rule = "scipy.optimize.minimize"
    accepts = SMOOTH_LOSSES | {"ridge", "bounds"}

    method: Annotated[str, Flag("Solver", "As SciPy names it.", choices=tuple(_ENDLESS))] = "L-BFGS-B"

    def ready(self, problem: Problem, start: Floats, seed: int) -> Callable[[int], Step]:
        from scipy.optimize import Bounds, minimize

        method = self.method
        if problem.constraints and method not in _TAKE_BOUNDS:
            raise Unsupported(f"{method} takes no bounds")
        given: dict[str, Any] = {"bounds": Bounds(problem.lower, problem.upper)} if problem.constraints else {}
        if method not in _WITHOUT_GRADIENT:
            given["jac"] = problem.gradient
        if method == "trust-ncg":
            given["hess"] = "2-point"

        def run(budget: int) -> Step:
            options = {**_ENDLESS[method], "maxfun" if method == "TNC" else "maxiter": budget}
            return Step(minimize(problem.value, start, method=method, options=options, **given).x)

        return run
