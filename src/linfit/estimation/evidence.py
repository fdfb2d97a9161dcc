"""Choose the prior and noise scales of Bayesian regression by their evidence."""

import math
from typing import NamedTuple

import numpy as np

from linfit.errors import DataError
from linfit.numerics.linalg import Floats, triangle
from linfit.summary.summary import Summary

_REACH = 30.0  # the search covers log(σ²/τ²) this far beyond the data's eigenvalues
_HALVINGS = 55


class Evidence(NamedTuple):
    prior_sd: float
    noise_sd: float
    log_evidence: float
    edge: str | None  # "prior" or "noise", if the evidence is greatest as that scale tends to zero

    @property
    def ridge(self) -> float:
        return (self.noise_sd / self.prior_sd) ** 2


def maximise(
    summary: Summary, intercept: bool, units: Floats, prior_sd: float | None, noise_sd: float | None
) -> Evidence:
    """Slopes times `units` are N(0, τ²); the intercept and slopes of unit 0 are flat, with density 1.

    Integrating the flat ones out leaves m rows, singular values s and projections c of the target. With
    λ = σ²/τ², −2·log evidence is m·log 2πσ² + Σ log(1 + s²/λ) + (rest + Σ c²/(1 + s²/λ))/σ², plus a constant.
    """
    flat, shrunk = np.flatnonzero(units == 0), np.flatnonzero(units)
    rows = summary.factor if intercept else summary.about(0 * summary.mean)
    upper = triangle(rows[:, [*flat, *shrunk, -1]])
    freedom = summary.count - intercept - len(flat)
    target = upper[len(flat) :, -1]
    if not len(shrunk) or freedom < 1 or not target.any():
        raise DataError("--bayes needs a slope to put its prior on, and a target that still varies.")
    left, values, _ = np.linalg.svd(upper[len(flat) :, len(flat) : -1] / units[shrunk], full_matrices=False)
    squares, shares = values**2, (target @ left) ** 2
    rest = float(np.sum((target - left @ (target @ left)) ** 2))
    constant = 2 * np.log(np.abs(upper.diagonal()[: len(flat)])).sum() + intercept * math.log(summary.weight)

    def at(logs: Floats) -> tuple[Floats, Floats, Floats]:
        """The log evidence, its slope and σ², at each log λ."""
        ratios = squares / np.exp(logs)[:, None]
        misfit = rest + (shares / (1 + ratios)).sum(axis=1)
        variance = misfit / freedom if prior_sd is None else prior_sd**2 * np.exp(logs)
        variance = variance if noise_sd is None else np.full(len(logs), noise_sd**2)
        twice = freedom * np.log(2 * math.pi * variance) + np.log1p(ratios).sum(axis=1) + misfit / variance
        slope = (ratios / (1 + ratios) * (1 - shares / (1 + ratios) / variance[:, None])).sum(axis=1)
        if prior_sd and not noise_sd:  # then σ² moves with λ
            slope += misfit / variance - freedom
        return (summary.log_weight - constant - twice) / 2, slope / 2, variance

    edge = None
    if prior_sd and noise_sd:
        logs = np.array([2 * (math.log(noise_sd) - math.log(prior_sd))])
    else:
        marks = np.log(squares[squares > 1e-24 * squares[0]]).tolist()
        marks += [] if prior_sd is None else [math.log(float(target @ target) / freedom) - 2 * math.log(prior_sd)]
        logs = np.linspace(min(marks) - _REACH, max(marks) + _REACH / 2, 500)
        scores = at(logs)[0]
        near = scores >= scores.max() - 1e-9
        edge = "prior" if near[-1] else "noise" if near[0] else None
        best = int(scores.argmax())
        low, high = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
        for _ in range(_HALVINGS):  # on the slope, because the height of a flat peak places it to only 8 digits
            logs = np.array([(low + high) / 2])
            low, high = (logs[0], high) if at(logs)[1][0] > 0 else (low, logs[0])
    scores, variances = at(logs)[::2]
    noise = noise_sd or math.sqrt(variances[0])
    return Evidence(prior_sd or noise * math.exp(-logs[0] / 2), noise, float(scores[0]), edge)
