"""Parts of a report that are shown only when they apply."""

import math
from collections.abc import Iterator

from linfit.report.document import ABSENT, Document, Facts, Figures, Paragraph, Table
from linfit.results.model import Record

_CHECKS = {
    "vif": "VIF",
    "durbin_watson": "Durbin-Watson",
    "breusch_pagan": "Breusch-Pagan",
    "jarque_bera": "Jarque-Bera",
    "loo_rmse": "Leave-one-out RMSE",
    "influential": "Cook's distance",
}

Blocks = Iterator[Table | Facts | Paragraph]


def rate(value: float | None) -> str:
    """A factor near 1, with the digits that tell it from 1."""
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{value:.{min(max(3, 2 - math.floor(math.log10(abs(1 - value) or 1))), 15)}g}"


def curvature(shape: Record, figure: Figures, detailed: bool) -> Document:
    if math.isnan(shape["largest_eigenvalue"]):
        return []
    meaning = "one minimum" if shape["convexity"] == "strictly convex" else "dependent columns leave many minima"
    verdict, scaled = f"{shape['convexity']} ({meaning})", shape["scaled"]
    if not detailed:
        numbers = f"{figure.rough(shape['condition_number'])} raw, {figure.rough(scaled['condition_number'])} scaled"
        return [Paragraph(f"The loss is {verdict}. Condition number: {numbers}.", "dim")]
    keys = ("largest_eigenvalue", "least_eigenvalue", "condition_number", "stable_learning_rate")
    rows = [[name, *(figure(each[key]) for key in keys)] for name, each in (("raw", shape), ("scaled", scaled))]
    header = ["Columns", "Largest eigenvalue", "Least eigenvalue", "Condition", "gd is stable below"]
    return [Table(f"Curvature: {verdict}", header, rows)]


def objective(record: Record, figure: Figures) -> Blocks:
    if penalty := record.get("penalty"):
        units = "standardised" if penalty["standardize"] else "raw"
        yield figure.facts(
            f"Penalty, on {units} slopes",
            *((name.capitalize(), penalty[name] or None) for name in ("ridge", "lasso")),
            ("Objective", penalty["objective"]),
            ("Non-zero slopes", penalty["nonzero"]),
            ("L1 norm", penalty["l1_norm"]),
            ("L2 norm", penalty["l2_norm"]),
            ("Effective df", penalty["effective_df"]),
        )
        if penalty["glmnet"]:
            yield figure.facts(None, ("scikit-learn", penalty["scikit_learn"]), ("glmnet", penalty["glmnet"]))
    if bayes := record.get("bayes"):
        chosen = {name: " (by evidence)" * (name in bayes["by_evidence"]) for name in ("prior_sd", "noise_sd")}
        yield figure.facts(
            f"Prior, on {'standardised' if bayes['standardize'] else 'raw'} slopes",
            (f"Prior sd τ{chosen['prior_sd']}", bayes["prior_sd"]),
            (f"Noise sd σ{chosen['noise_sd']}", bayes["noise_sd"]),
            ("Log evidence", bayes["log_evidence"]),
            ("Same MAP as --ridge σ²/τ²", bayes["ridge"]),
            ("Effective df", bayes["effective_df"]),
        )
    if validation := record.get("cross_validation"):
        yield _validation(validation, figure)
    if constraints := record.get("constraints"):
        rows = [[each["text"], "yes" if each["active"] else "no", figure(each["multiplier"])] for each in constraints]
        yield Table("Constraints", ["Constraint", "Binds", "Multiplier"], rows, labels=2)


def checks(record: Record, figure: Figures) -> Blocks:
    if anova := record.get("anova"):
        rows = [
            [name, figure(row["df"]), figure(row["sum_sq"]), figure(row["f"]), figure.p(row["p_value"])]
            for name, row in anova.items()
        ]
        yield Table("Analysis of variance, type II", ["Effect", "Df", "Sum of squares", "F", "p"], rows)
    if found := record.get("diagnostics"):
        tests = [found[key] for key in ("breusch_pagan", "jarque_bera")]
        values = [
            (found["durbin_watson"], None),
            *((t["statistic"], t["p_value"]) for t in tests),
            (found["loo_rmse"], None),
        ]
        names = list(_CHECKS.values())[1:-1]
        rows = [[name, figure(value), figure.p(p)] for name, (value, p) in zip(names, values, strict=True)]
        yield Table("Diagnostics", ["Check", "Value", "p"], rows)
        if found["vif"]:
            yield Table(None, ["Term", "VIF"], [[name, figure(value)] for name, value in found["vif"].items()])
        several = len({row["file"] for row in found["influential"]}) > 1
        rows = [
            [f"{row['file']} " * several + f"line {row['line']}"]
            + [figure(row[key]) for key in ("residual", "leverage", "cooks_distance")]
            for row in found["influential"]
        ]
        yield Table(None, ["Most influential", "Residual", "Leverage", "Cook's distance"], rows)
        yield from (Paragraph(f"{_CHECKS[check]}: {words}.", "yellow") for check, words in found["findings"].items())


def _validation(found: Record, figure: Figures) -> Table | Facts:
    title = f"Cross-validation, {found['folds']} folds"
    if "path" not in found:
        return figure.facts(
            title,
            ("Held-out RMSE", found["rmse"]),
            ("MSE", found["mse"]),
            ("Its std. error", found["std_error"]),
        )
    rows = [
        [rule + " (used)" * (rule == found["rule"])]
        + [figure(found[rule][key]) for key in ("penalty", "rmse", "mse", "std_error", "nonzero")]
        for rule in ("min", "1se")
    ]
    return Table(title, ["Rule", found["parameter"].capitalize(), "RMSE", "MSE", "Std. error", "Non-zero"], rows)
