"""How near predictions come to targets that the fit has not seen."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.losses.base import Loss
from linfit.summary.summary import Summary


@dataclass(frozen=True)
class Accuracy:
    """Every scored row counts equally."""

    rows: int
    rmse: float
    mae: float
    r_squared: float

    def __str__(self) -> str:
        figures = {"RMSE": self.rmse, "MAE": self.mae, "R²": self.r_squared}
        return ", ".join(f"{name} {value:.6g}" for name, value in figures.items() if not math.isnan(value))


@dataclass(frozen=True)
class ErrorSums:
    """What can be merged of the errors on some rows."""

    summary: Summary  # of [|error|, target]

    @classmethod
    def of(cls, loss: Loss, target: Floats, predictor: Floats) -> "ErrorSums | None":
        """None if no row has both a target and a prediction."""
        pairs = np.column_stack([np.abs(target - loss.inverse_link(predictor)), target])
        pairs = pairs[np.isfinite(pairs[:, 0])]
        return cls(Summary.of(pairs)) if len(pairs) else None

    def merged(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(Summary.merged([self.summary, other.summary]))

    def accuracy(self) -> Accuracy:
        mae = float(self.summary.mean[0])
        spread, variation = self.summary.deviation.tolist()
        rmse = math.hypot(mae, spread)
        return Accuracy(self.summary.count, rmse, mae, 1 - (rmse / variation) ** 2 if variation else math.nan)
