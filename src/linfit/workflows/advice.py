"""Explain a slow or failed run by the problem's curvature, and say what would help."""

from collections.abc import Sequence

from linfit.errors import listed, quoted
from linfit.inference.curvature import blamed
from linfit.objectives.problem import Problem
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Solution
from linfit.workflows.solving import SolverChoice

SLOW_ITERATIONS = 1000
_ILL_CONDITIONED = 100


def explain(problem: Problem, names: Sequence[str], entry: SolverChoice, solution: Solution) -> str:
    """The cause and the remedy, as sentences."""
    rate = getattr(entry.solver, "learning_rate", None)
    if problem.loss.rowwise:
        return "Raise --max-iter, or loosen --tol."
    if solution.status == "diverged":
        return _divergence(problem, names, entry, rate)
    spectrum, others = problem.spectrum, registry.accepting(problem.needs)
    causes, remedies = [], []
    stable = entry.solver.stable_rate(problem)
    if spectrum.condition > _ILL_CONDITIONED:
        columns = listed(map(quoted, blamed(problem, names, steepest=False)))
        causes.append(
            f"The Hessian's condition number is {spectrum.condition:.3g}: the loss is a narrow valley, "
            f"nearly flat where {columns} trade against each other."
        )
    if rate and entry.solver.stochastic and getattr(entry.solver, "schedule", None) != "decay":
        causes.append("At a constant learning rate, the noise of single batches never dies down.")
        remedies.append("--schedule decay")
    elif rate and stable and not stable / 10 < rate < 0.95 * stable:
        causes.append(
            f"The learning rate {rate:g} is {'far below' if rate < stable / 2 else 'near'} "
            f"the stable limit {stable:.3g}."
        )
    remedies += ["dropping --textbook, so that columns are centred and scaled"] * problem.textbook
    remedies += ["dropping --learning-rate"] * bool(rate)
    if solution.status == "max_iter":
        remedies.append("more --max-seconds" if "time" in (solution.reason or "") else "a larger --max-iter")
    if solution.status == "converged" and not causes:
        return "Its noise dies down slowly; a looser --tol ends it sooner." * entry.solver.stochastic
    remedies += [f"--solver {others[0]}"] if others[0] != entry.name else ["a little --ridge"] * (not problem.smooth)
    return " ".join([*causes, f"Try {', or '.join(remedies)}." if remedies else ""]).strip()


def _divergence(problem: Problem, names: Sequence[str], entry: SolverChoice, rate: float | None) -> str:
    stable = entry.solver.stable_rate(problem)
    if stable is None or not rate:
        return "Try a smaller --learning-rate, or --solver qr."
    columns = listed(map(quoted, blamed(problem, names, steepest=True)))
    scaling = " Dropping --textbook scales the columns, which raises that limit." if problem.textbook else ""
    return (
        f"The loss is steepest along {columns} (eigenvalue {problem.spectrum.largest:.3g}), so steps are stable only "
        f"below {stable:.3g}, not at {rate:g}. Lower --learning-rate, or leave it out.{scaling}"
    )
