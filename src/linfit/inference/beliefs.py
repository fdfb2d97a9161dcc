"""What shrinkage did to a fit, as curves: least squares beside it, and lines and densities of a prior and posterior."""

import math
from dataclasses import dataclass

import numpy as np

from linfit.estimation.solving import GroupFit
from linfit.inference.mixture import posterior_density, posterior_draws
from linfit.numerics.linalg import Floats
from linfit.objectives.quadratic import QuadraticProblem

MOST_DENSITIES = 6
_LINES = 30
_POINTS = 200


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The same terms under no penalty or prior."""

    centred: Floats
    root: Floats  # of its covariance
    df: float

    @classmethod
    def of(cls, fit: GroupFit) -> "LeastSquares | None":
        """None unless the fit is shrunk, and least squares has one solution that leaves residuals."""
        terms = fit.terms
        df = fit.estimate.count - fit.estimate.absorbed - fit.problem.size
        if not terms.shrunk or fit.problem.loss.rowwise or terms.singular or df < 1:
            return None
        problem = QuadraticProblem(terms.summary, terms.intercept)
        w = problem.inverse_factor @ problem.triangular[1]
        centred, posterior = problem.coordinates.centred(w), fit.tuning.posterior
        if posterior is not None and posterior.noise_given:
            return cls(centred, problem.bread * posterior.noise_sd, math.inf)
        return cls(centred, problem.bread * math.sqrt(problem.least_sse / df), df)


@dataclass(frozen=True, eq=False)
class Densities:
    """Of one slope. The prior's is at the noise's posterior median."""

    name: str
    x: Floats
    posterior: Floats
    prior: Floats | None
    least_squares: Floats | None


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Draws are centred coefficients, in a column for each. A flat prior has no draws, so its posterior's stand in."""

    prior_draws: Floats
    posterior_draws: Floats
    densities: list[Densities]

    @classmethod
    def of(cls, fit: GroupFit, plain: LeastSquares | None) -> "Beliefs | None":
        from scipy.stats import halfcauchy, norm, t

        posterior = fit.tuning.posterior
        if posterior is None:
            return None
        random, mean = np.random.default_rng(0), fit.estimate.centred
        units = np.append(0.0, fit.group.penalty.units_of(fit.terms.summary))
        scales = np.array([posterior.prior_sd])
        if posterior.cauchy_scale is not None:
            quantiles = halfcauchy.ppf((np.arange(_POINTS) + 0.5) / _POINTS, scale=posterior.cauchy_scale)
            scales = posterior.noise_sd * quantiles
        spreads = np.outer(np.divide(1, units, out=np.zeros(len(units)), where=units > 0), scales)
        drawn = random.choice(spreads, _LINES, axis=1) * random.standard_normal((len(mean), _LINES))
        moves = posterior_draws(posterior, 10 * _LINES, random)
        densities = []
        for place, name in enumerate(fit.terms.names[:MOST_DENSITIES], 1):
            centres, sizes = [mean[place]], [moves[place].std()]
            if plain is not None:
                centres.append(plain.centred[place])
                sizes.append(np.linalg.norm(plain.root[place]))
            ends = np.array(centres) + np.outer([-3.5, 3.5], sizes)
            x = np.union1d(*np.linspace([ends.min(), ends[0, 0]], [ends.max(), ends[1, 0]], _POINTS).T)
            densities.append(
                Densities(
                    name,
                    x,
                    posterior_density(posterior, np.eye(1, len(mean), place)[0], x - mean[place]),
                    norm.pdf(x[:, None], 0, spreads[place]).mean(axis=1) if units[place] else None,
                    t.pdf(x, plain.df, centres[1], sizes[1]) if plain is not None and sizes[1] else None,
                )
            )
        lines = mean[:, None] + moves[:, :_LINES]
        return cls(np.where(units[:, None] == 0, lines, drawn), lines, densities)
