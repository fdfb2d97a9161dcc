"""Explain a slow or failed run by the problem's curvature, and say what would help."""

from collections.abc import Iterator, Sequence

from linfit.errors import listed, quoted
from linfit.estimation.solver_choice import SolverChoice
from linfit.inference.curvature import blamed
from linfit.notes import Note, note, warning
from linfit.objectives.problem import Problem
from linfit.solvers import _registry as registry
from linfit.solvers._driver import Solution, Status

SLOW_ITERATIONS = 1000
_ILL_CONDITIONED = 100
_LOOSE_GAP = 1e-5


def run_notes(problem: Problem, names: Sequence[str], choice: SolverChoice, solution: Solution) -> Iterator[Note]:
    """What `fit` says of a run that failed, stopped early or was slow."""
    name = choice.name
    slow = solution.iterations > SLOW_ITERATIONS
    why = explain(problem, names, choice, solution) if slow or not solution.converged else ""
    when = f"iteration {solution.iterations:,}"
    gap = f"its gap, (loss − least)/least, is still {solution.gap:.2g}"
    if solution.status is Status.DIVERGED:
        yield warning(f"{name} diverged at {when}. {why}")
    elif not solution.converged:
        yield warning(f"{name} did not converge: at {when} {solution.reason}, and {gap}. {why}")
    elif solution.gap > _LOOSE_GAP and not choice.solver.direct:
        yield warning(f"{name} met its stop rule, but {gap}. Use --stop gap with a lower --tol.")
    elif slow and why:
        yield note(f"{name} needed {solution.iterations:,} iterations. {why}")


def explain(problem: Problem, names: Sequence[str], choice: SolverChoice, solution: Solution) -> str:
    """The cause and the remedy, as sentences."""
    rate = getattr(choice.solver, "learning_rate", None)
    if problem.loss.rowwise:
        return "Raise --max-iter, or loosen --tol."
    if solution.status is Status.DIVERGED:
        return _divergence(problem, names, choice, rate)
    spectrum, others = problem.spectrum, registry.accepting(problem.needs)
    causes, remedies = [], []
    stable = choice.solver.stable_rate(problem)
    if spectrum.condition > _ILL_CONDITIONED:
        columns = listed(map(quoted, blamed(problem, names, steepest=False)))
        causes.append(
            f"The Hessian's condition number is {spectrum.condition:.3g}: the loss is a narrow valley, "
            f"nearly flat where {columns} trade against each other."
        )
    if rate and choice.solver.stochastic and getattr(choice.solver, "schedule", None) != "decay":
        causes.append("At a constant learning rate, the noise of single batches never dies down.")
        remedies.append("--schedule decay")
    elif rate and stable and not stable / 10 < rate < 0.95 * stable:
        causes.append(
            f"The learning rate {rate:g} is {'far below' if rate < stable / 2 else 'near'} "
            f"the stable limit {stable:.3g}."
        )
    remedies += ["dropping --textbook, so that columns are centred and scaled"] * problem.textbook
    remedies += ["dropping --learning-rate"] * bool(rate)
    if solution.status is Status.MAX_ITER:
        remedies.append("more --max-seconds" if solution.out_of_time else "a larger --max-iter")
    if solution.converged and not causes:
        return "Its noise dies down slowly; a looser --tol ends it sooner." * choice.solver.stochastic
    remedies += [f"--solver {others[0]}"] if others[0] != choice.name else ["a little --ridge"] * (not problem.smooth)
    return " ".join([*causes, f"Try {', or '.join(remedies)}." if remedies else ""]).strip()


def _divergence(problem: Problem, names: Sequence[str], choice: SolverChoice, rate: float | None) -> str:
    stable = choice.solver.stable_rate(problem)
    if stable is None or not rate:
        return "Try a smaller --learning-rate, or --solver qr."
    columns = listed(map(quoted, blamed(problem, names, steepest=True)))
    scaling = " Dropping --textbook scales the columns, which raises that limit." if problem.textbook else ""
    return (
        f"The loss is steepest along {columns} (eigenvalue {problem.spectrum.largest:.3g}), so steps are stable only "
        f"below {stable:.3g}, not at {rate:g}. Lower --learning-rate, or leave it out.{scaling}"
    )
