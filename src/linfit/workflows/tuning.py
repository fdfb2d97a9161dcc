"""Settle a case's penalty by cross-validation or by the evidence, and measure held-out error."""

import math
from dataclasses import replace

import numpy as np

from linfit.errors import Caution, DataError, UsageError, counted
from linfit.estimation import evidence, validation
from linfit.numerics.linalg import Floats
from linfit.objectives.quadratic import QuadraticProblem
from linfit.solvers import _registry as registry
from linfit.solvers._driver import drive
from linfit.solvers._stopping import Stopping
from linfit.summary.rank import dependences
from linfit.summary.summary import Summary
from linfit.workflows.case import Case, removable

_STILL_FALLING = 0.99  # over the last tenth of the path


def settle(case: Case) -> validation.Curve | None:
    """Fix the case's penalty, and record how it was chosen."""
    settings = case.study.settings
    if (settings.fold_count or settings.fold_column) and (
        case.tally.used < (settings.folds or 2) or len(case.folds) < 2
    ):
        rows, folds = counted(case.tally.used, "row"), counted(settings.folds or len(case.folds), "fold")
        raise DataError(f"cannot cross-validate {rows} in {folds}: it takes at least 2 folds, each with a row.")
    if settings.bayes:
        _by_evidence(case)
    if settings.tuned:
        return _by_validation(case, settings.tuned)
    if len(case.folds) > 1:
        errors = validation.held_out_errors(case.folds, lambda summary: _refit(case, summary))
        mse, spread = float(errors.mean()), float(errors.std(ddof=1)) / math.sqrt(len(errors))
        case.sections["cross_validation"] = {
            "folds": len(errors),
            "mse": mse,
            "std_error": spread,
            "rmse": math.sqrt(mse),
        }
    return None


def _evidence(case: Case, summary: Summary, units: Floats) -> evidence.Evidence:
    settings = case.study.settings
    return evidence.maximise(summary, case.study.design.intercept, units, settings.prior_sd, settings.noise_sd)


def _by_evidence(case: Case) -> None:
    settings = case.study.settings
    evidence = _evidence(case, case.summary, case.penalty.units_of(case.summary))
    case.penalty = replace(case.penalty, ridge=evidence.ridge)
    case.sections["bayes"] = {
        "prior_sd": evidence.prior_sd,
        "noise_sd": evidence.noise_sd,
        "log_evidence": evidence.log_evidence,
        "ridge": evidence.ridge,
        "standardize": case.penalty.standardize,
        "by_evidence": [name for name in ("prior_sd", "noise_sd") if getattr(settings, name) is None],
    }
    if evidence.edge is not None:
        case.notes.append(
            Caution(
                f"the evidence is greatest as the {evidence.edge} sd tends to 0, so the intervals are too narrow. "
                f"Give --{evidence.edge}-sd."
            )
        )


def _by_validation(case: Case, name: str) -> validation.Curve:
    rule, problem = case.study.settings.cv_rule or "min", case.problem()
    if "constraints" in problem.needs:
        raise UsageError(f"--{name} cv takes only constraints on single slopes. Give --{name} a number.")
    if not case.penalty.units_of(case.summary).any():
        raise DataError(f"--{name} cv has no term to penalise.")
    curve = validation.tune(problem, case.folds, name, case.study.source.threads)
    points = [
        {"penalty": penalty, "mse": mse, "std_error": spread, "rmse": math.sqrt(mse), "nonzero": nonzero}
        for penalty, mse, spread, nonzero in zip(
            *(each.tolist() for each in (curve.grid, curve.mean, curve.standard_error)),
            np.count_nonzero(curve.slopes, axis=0).tolist(),
            strict=True,
        )
    ]
    chosen = points[curve.choice(rule)]
    strength = chosen["penalty"]
    case.penalty = replace(case.penalty, lasso=strength) if name == "lasso" else replace(case.penalty, ridge=strength)
    case.sections["cross_validation"] = {
        "folds": len(case.folds),
        **{key: chosen[key] for key in ("mse", "std_error", "rmse")},
        "parameter": name,
        "rule": rule,
        **{each: points[curve.choice(each)] for each in ("min", "1se")},
        "path": points,
    }
    if curve.choice("min") == len(points) - 1:
        note = f"the least {name} on the path did best, so a smaller one, or none, may do better. Try it with --folds."
        case.notes.append(Caution(note) if curve.mean[-1] < _STILL_FALLING * curve.mean[-10] else note)
    if not curve.settled:
        case.notes.append(Caution("some fits along the path did not settle, so its errors are approximate."))
    return curve


def _refit(case: Case, summary: Summary) -> tuple[Floats, Floats]:
    """The same objective on a training split, where more columns may be dependent."""
    intercept, penalty = case.study.design.intercept, case.penalty
    found = dependences(summary, intercept)
    gone = {each.column for each in (removable(summary, intercept, penalty.exempt, found) if case.shrunk else found)}
    kept = [column for column in range(len(case.terms)) if column not in gone]
    places, part = [0, *(column + 1 for column in kept)], summary.columns(kept)
    penalty = replace(penalty, exempt=None if penalty.exempt is None else penalty.exempt[kept])
    if case.study.settings.bayes:
        penalty = replace(penalty, ridge=_evidence(case, part, penalty.units_of(part)).ridge)
    constraints = [
        replace(each, weights=each.weights[places]) for each in case.constraints if each.weights[places].any()
    ]
    problem = QuadraticProblem(part, intercept, penalty, constraints, singular=len(gone) < len(found))
    line = np.zeros(len(case.terms) + 1)
    if problem.size and (names := registry.accepting(problem.needs)):
        start = problem.proximal(np.zeros(problem.size), 0)
        line[places] = problem.coordinates.centred(drive(problem, registry.find(names[0])[1](), Stopping(), start).w)
    return line, summary.mean[:-1] * intercept
