"""HC0 to HC3: errors that allow each row its own variance."""

from dataclasses import dataclass

import numpy as np

from linfit.design.block import Block
from linfit.estimation.estimate import Estimate, slack
from linfit.inference.covariance import Uncertainty
from linfit.inference.sandwiches.base import Sandwich
from linfit.notes import warning
from linfit.numerics.linalg import Floats, lengths, square_root

_POWERS = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}


@dataclass(frozen=True)
class Heteroskedastic(Sandwich[Floats]):
    """The meat is Σ sᵢsᵢᵀ, with each score divided by a power of 1 − hᵢ."""

    kind: str

    def map(self, block: Block) -> Floats:
        """The meat, and the projection on the directions that single rows determine."""
        whitened = self.estimate.whitened(block)
        scores, left = adjusted_scores(self.estimate, self.kind, block, whitened)
        alone = whitened[np.isnan(left)]
        alone /= lengths(alone, axis=1)[:, None]
        return np.array([scores.T @ scores, alone.T @ alone])

    def root(self, meat: Floats) -> Floats:
        inflation = self.inflation(self.estimate.count) if self.kind == "hc1" else 1
        return square_root(np.expand_dims(inflation, (-2, -1)) * meat)

    def merge(self, first: Floats, second: Floats) -> Floats:
        return first + second

    def uncertainty(self, sums: Floats) -> Uncertainty:
        if not np.isfinite(sums).all():
            text = f"{self.kind} errors are undefined, because a row has leverage 1. Use --se hc1."
            return Uncertainty(None, [warning(text)])
        meat, alone = sums
        shares, directions = np.linalg.eigh(alone)
        return Uncertainty(self.covariance(self.kind, self.root(meat), directions[:, shares > 0.5]))


def adjusted_scores(estimate: Estimate, kind: str, block: Block, whitened: Floats) -> tuple[Floats, Floats]:
    """Also each row's 1 − h."""
    scores = estimate.scores(block, whitened)
    left = slack(estimate.leverage(block, whitened))
    if power := _POWERS[kind]:
        scores /= left[:, None] ** power
    return scores, left
