"""The calls that give a penalised fit in scikit-learn and in glmnet, or None where there is no such call."""

import math

from linfit.numerics.linalg import lengths
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.problem import Problem


def scikit_learn(problem: Problem) -> str | None:
    estimator = _estimator(problem) if _is_plain(problem) and not _has_offset(problem) else None
    if estimator is None:
        return None
    name, arguments = estimator
    call = f"{name}({arguments}{'' if problem.intercept else ', fit_intercept=False'})"
    if not problem.penalty.standardize:
        return call
    return f"make_pipeline(StandardScaler({'' if problem.intercept else 'with_mean=False'}), {call})"


def glmnet(problem: Problem) -> str | None:
    """Under squared loss, glmnet scales the target to unit variance before it applies the ridge."""
    if not _is_plain(problem):
        return None
    penalty = problem.penalty
    summary = problem.summary
    ridge = penalty.ridge / summary.weight
    arguments = ["x", "y"]
    if isinstance(problem, LikelihoodProblem):
        if not (problem.loss.usual and problem.loss.family.glmnet):
            return None
        arguments.append(f'family="{problem.loss.family.glmnet}"')
    else:
        rows = summary.factor if problem.intercept else summary.about(0 * summary.mean)
        ridge *= float(lengths(rows[:, -1:])[0]) / math.sqrt(summary.weight)
    total = penalty.lasso + ridge
    arguments += [f"alpha={penalty.lasso / total if total else 0:.10g}", f"lambda={total:.10g}"]
    if _has_offset(problem):
        arguments.append("offset=offset")
    if not penalty.standardize:
        arguments.append("standardize=FALSE")
    if not problem.intercept:
        arguments.append("intercept=FALSE")
    return f"glmnet({', '.join(arguments)})"


def _estimator(problem: Problem) -> tuple[str, str] | None:
    """scikit-learn's class, and its arguments."""
    penalty = problem.penalty
    lasso = penalty.lasso
    ridge = penalty.ridge / problem.summary.weight
    if not isinstance(problem, LikelihoodProblem):
        if lasso and ridge:
            return "ElasticNet", f"alpha={lasso + ridge:.10g}, l1_ratio={lasso / (lasso + ridge):.10g}"
        return ("Lasso", f"alpha={lasso:.10g}") if lasso else ("Ridge", f"alpha={penalty.ridge:.10g}")
    name = problem.loss.family.scikit_learn
    if name is None or not problem.loss.usual:
        return None
    if not problem.loss.family.two_classes:
        return None if lasso else (name, f"alpha={ridge:.10g}")
    has_shares = problem.profile.saturated_log_likelihood != 0
    if has_shares or not lasso + ridge:
        return None
    arguments = f"C={1 / (problem.summary.weight * (lasso + ridge)):.10g}"
    if lasso:
        arguments += f', l1_ratio={lasso / (lasso + ridge):.10g}, solver="saga"'
    return name, arguments


def _is_plain(problem: Problem) -> bool:
    exempt = problem.penalty.exempt
    return not problem.constraints and (exempt is None or not exempt.any())


def _has_offset(problem: Problem) -> bool:
    return isinstance(problem, LikelihoodProblem) and bool(
        problem.profile.least_offset or problem.profile.greatest_offset
    )
