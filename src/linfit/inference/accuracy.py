"""How near predictions come to targets that the fit has not seen."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.losses import Loss, is_likelihood
from linfit.summary.summary import Summary

MOST_SCORES = 1 << 20  # distinct ones; beyond that they are rounded, so that memory stays bounded
_KEPT_BITS = 14


@dataclass(frozen=True)
class Accuracy:
    """Every scored row counts equally, except that under a likelihood its weight counts its trials."""

    rows: int
    rmse: float
    mae: float
    r_squared: float
    deviance: float | None = None
    log_loss: float | None = None
    accuracy: float | None = None  # of calling the event wherever its probability is above a half
    auc: float | None = None

    @property
    def figures(self) -> dict[str, float]:
        """Those that suit the loss, by their names in reports."""
        found: dict[str, float | None] = {"RMSE": self.rmse, "MAE": self.mae, "R²": self.r_squared}
        if self.log_loss is not None:
            found = {"log loss": self.log_loss, "accuracy": self.accuracy, "AUC": self.auc}
        elif self.deviance is not None:
            found = {"deviance": self.deviance, "mean deviance": self.deviance / self.rows, "RMSE": self.rmse}
        return {name: value for name, value in found.items() if value is not None and not math.isnan(value)}

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.6g}" for name, value in self.figures.items())


@dataclass(frozen=True, eq=False)
class ErrorSums:
    """What can be merged of the errors on some rows."""

    summary: Summary  # of [|error|, target]
    deviance: float | None = None
    classes: tuple[float, float] | None = None  # the summed log loss, and the rows that are called rightly
    ranking: tuple[Floats, ...] = ()  # tables of [linear predictor, events, other rows]

    @classmethod
    def of(cls, loss: Loss, target: Floats, predictor: Floats, trials: Floats, counts: Floats) -> "ErrorSums | None":
        """None if no row has both a prediction and a target that the loss takes."""
        errors = np.abs(target - loss.inverse_link(predictor))
        scored = np.isfinite(errors) & (counts > 0)
        if is_likelihood(loss):
            scored &= ~loss.family.invalid(target) & (trials > 0)
        if not scored.any():
            return None
        target = target[scored]
        predictor = predictor[scored]
        rows = np.column_stack([errors[scored], target])
        trials = trials[scored] * counts[scored]
        summary = replace(Summary.of(rows, trials), repeats=int(counts[scored].sum()) - len(rows))
        if not is_likelihood(loss):
            return cls(summary)
        sums = cls(summary, float(trials @ loss.at(predictor, target).deviance))
        if not loss.family.two_classes:
            return sums
        events, others = trials * target, trials * (1 - target)
        log_mean, log_complement, _ = loss.link.logs(predictor)
        log_loss = -float(events @ log_mean + others @ log_complement)
        right = float(np.where(log_mean > log_complement, events, others).sum())
        return replace(sums, classes=(log_loss, right), ranking=(np.column_stack([predictor, events, others]),))

    def merged(self, other: "ErrorSums") -> "ErrorSums":
        sums = ErrorSums(Summary.merged([self.summary, other.summary]))
        if self.deviance is not None and other.deviance is not None:
            sums = replace(sums, deviance=self.deviance + other.deviance)
        if self.classes is None or other.classes is None:
            return sums
        ranking = self.ranking + other.ranking
        if sum(map(len, ranking)) > 2 * MOST_SCORES:
            ranking = (_by_score(ranking),)
        return replace(
            sums, classes=(self.classes[0] + other.classes[0], self.classes[1] + other.classes[1]), ranking=ranking
        )

    def accuracy(self) -> Accuracy:
        count = self.summary.observations
        mae = float(self.summary.mean[0])
        spread, variation = self.summary.deviation.tolist()
        rmse = math.hypot(mae, spread)
        found = Accuracy(count, rmse, mae, 1 - (rmse / variation) ** 2 if variation else math.nan, self.deviance)
        if self.classes is None:
            return found
        _, events, others = _by_score(self.ranking).T
        outranked = float(events @ (others.cumsum() - others / 2))  # a tie counts as a half
        auc = outranked / (float(events.sum() * others.sum()) or math.nan)
        trials = self.summary.weight
        return replace(found, log_loss=self.classes[0] / trials, accuracy=self.classes[1] / trials, auc=auc)


def _by_score(tables: tuple[Floats, ...]) -> Floats:
    """One table, with a row for each distinct score in rising order."""
    table = np.vstack(tables)
    scores, places = np.unique(table[:, 0], return_inverse=True)
    if len(scores) > MOST_SCORES:
        fractions, exponents = np.frexp(table[:, 0])
        rounded = np.ldexp(np.round(np.ldexp(fractions, _KEPT_BITS)), exponents - _KEPT_BITS)
        scores, places = np.unique(rounded, return_inverse=True)
    return np.column_stack([scores, np.bincount(places, table[:, 1]), np.bincount(places, table[:, 2])])
