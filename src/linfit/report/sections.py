"""Parts of a fit's report that are shown only when they apply."""

from collections.abc import Iterator

from linfit.estimation.tuning import CrossValidation, PathPoint
from linfit.inference.diagnostics import Diagnostics
from linfit.report.document import Facts, Figures, Paragraph, Table
from linfit.results.fit import FitResult

_CHECKS = {
    "vif": "VIF",
    "durbin_watson": "Durbin-Watson",
    "breusch_pagan": "Breusch-Pagan",
    "jarque_bera": "Jarque-Bera",
    "loo_rmse": "Leave-one-out RMSE",
    "influential": "Cook's distance",
}

Blocks = Iterator[Table | Facts | Paragraph]


def objective(result: FitResult, figure: Figures) -> Blocks:
    if penalty := result.penalty:
        yield figure.facts(
            f"Penalty, on {'standardised' if penalty.standardize else 'raw'} slopes",
            ("Ridge", penalty.ridge or None),
            ("Lasso", penalty.lasso or None),
            ("Objective", penalty.objective),
            ("Non-zero slopes", penalty.nonzero),
            ("L1 norm", penalty.l1_norm),
            ("L2 norm", penalty.l2_norm),
            ("Effective df", penalty.effective_df),
        )
        if penalty.glmnet:
            yield figure.facts(None, ("scikit-learn", penalty.scikit_learn), ("glmnet", penalty.glmnet))
    if prior := result.bayes:
        chosen = dict.fromkeys(prior.by_evidence, " (median)")
        yield figure.facts(
            f"Prior, on {'standardised' if prior.standardize else 'raw'} slopes",
            (f"Prior sd τ{chosen.get('prior_sd', '')}", prior.prior_sd),
            (f"Noise sd σ{chosen.get('noise_sd', '')}", prior.noise_sd),
            ("Log evidence", prior.log_evidence),
            ("Median --ridge σ²/τ²" if chosen else "Same MAP as --ridge σ²/τ²", prior.ridge),
            ("Effective df", prior.effective_df),
        )
    if result.cross_validation:
        yield _validation(result.cross_validation, figure)
    if result.constraints:
        rows = [[each.text, "yes" if each.active else "no", figure(each.multiplier)] for each in result.constraints]
        yield Table("Constraints", ["Constraint", "Binds", "Multiplier"], rows, labels=2)


def checks(result: FitResult, figure: Figures) -> Blocks:
    if result.first_stage:
        rows = [
            [f"First stage of {name}, F", figure(each.f), figure(each.df), figure.p(each.p_value)]
            for name, each in result.first_stage.items()
        ]
        for name, test in (("Sargan's test", result.sargan), ("Hansen's J", result.hansen)):
            if test:
                rows.append([name, figure(test.statistic), figure(test.df), figure.p(test.p_value)])
        yield Table("Instruments", ["Check", "Value", "Df", "p"], rows)
    if result.diagnostics:
        yield from _diagnostics(result.diagnostics, figure)


def _diagnostics(found: Diagnostics, figure: Figures) -> Blocks:
    values = {
        "durbin_watson": (found.durbin_watson, None),
        "breusch_pagan": (found.breusch_pagan.statistic, found.breusch_pagan.p_value),
        "jarque_bera": (found.jarque_bera.statistic, found.jarque_bera.p_value),
        "loo_rmse": (found.loo_rmse, None),
    }
    rows = [[_CHECKS[check], figure(value), figure.p(p_value)] for check, (value, p_value) in values.items()]
    yield Table("Diagnostics", ["Check", "Value", "p"], rows)
    if found.vif:
        yield Table(None, ["Term", "VIF"], [[name, figure(value)] for name, value in found.vif.items()])
    several = len({row.file for row in found.influential}) > 1
    rows = [
        [
            f"{row.file} line {row.line}" if several else f"line {row.line}",
            *map(figure, (row.residual, row.leverage, row.cooks_distance)),
        ]
        for row in found.influential
    ]
    yield Table(None, ["Most influential", "Residual", "Leverage", "Cook's distance"], rows)
    yield from (Paragraph(f"{_CHECKS[check]}: {words}.", "yellow") for check, words in found.findings.items())


def _validation(found: CrossValidation, figure: Figures) -> Table | Facts:
    title = f"Cross-validation, {found.folds} folds"

    def errors(point: CrossValidation | PathPoint) -> dict[str, float]:
        return {"RMSE": point.rmse, "MSE": point.mse} if point.deviance is None else {"Mean deviance": point.deviance}

    if not (found.parameter and found.min and found.one_se):
        (name, first), *others = errors(found).items()
        held_out = f"Held-out {name if others else name.lower()}"
        return figure.facts(title, (held_out, first), *others, ("Its std. error", found.std_error))
    rows = [
        [
            f"{rule} (used)" if rule == found.rule else rule,
            *map(figure, (point.penalty, *errors(point).values(), point.std_error, point.nonzero)),
        ]
        for rule, point in (("min", found.min), ("1se", found.one_se))
    ]
    return Table(title, ["Rule", found.parameter.capitalize(), *errors(found), "Std. error", "Non-zero"], rows)
