"""The coefficients, statistics and curvature of a stack of ordinary fits, computed for all its groups at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from linfit.estimation.stacked import StackedFits
from linfit.inference.coefficients import Coefficient
from linfit.inference.covariance import Covariance
from linfit.inference.curvature import Curvature, Eigenvalues
from linfit.inference.distributions import StudentT
from linfit.inference.goodness import Statistics
from linfit.numerics.linalg import Floats
from linfit.objectives.spectrum import Spectrum


@dataclass(frozen=True)
class StackedInference:
    """Each method gives what the general steps would for the group at one place. Errors are classical."""

    fits: StackedFits
    level: float

    def coefficients(self, place: int) -> list[Coefficient]:
        return [Coefficient(*row) for row in self._coefficients[place].tolist()]

    def covariance(self, place: int) -> Covariance:
        sigma = float(self.fits.sigma[place])
        return Covariance("classical", sigma * self.fits.bread[place], StudentT(int(self.fits.df[place])), sigma)

    def statistics(self, place: int) -> Statistics:
        figures = {name: column.item(place) for name, column in self._statistics.items()}
        return Statistics(**figures, df_model=self.fits.centre.shape[1], loss=figures["sse"])

    def curvature(self, place: int) -> Curvature:
        raw, scaled = (Spectrum(*extremes) for extremes in self._spectra[place].tolist())
        rates = {"gd": scaled.plain_rate, "momentum": scaled.accelerated_rate, "cg": scaled.accelerated_rate}
        return Curvature("strictly convex", Eigenvalues.of(raw, flat=False), Eigenvalues.of(scaled, flat=False), rates)

    @cached_property
    def _coefficients(self) -> Floats:
        fits = self.fits
        values = self._uncentred(fits.centred[:, :, None])[:, :, 0]
        errors = np.linalg.norm(self._uncentred(fits.bread), axis=2) * fits.sigma[:, None]
        distinct, which = np.unique(fits.df, return_inverse=True)
        reach = errors * np.array([StudentT(df).critical_value(self.level) for df in distinct.tolist()])[which, None]
        t = values / errors
        p_values = 2 * special.stdtr(fits.df[:, None], -np.abs(t))
        return np.stack([values, errors, t, p_values, values - reach, values + reach], axis=2)

    @cached_property
    def _statistics(self) -> dict[str, Floats]:
        """By the field of `Statistics`."""
        fits = self.fits
        count = fits.summaries.count
        slopes = fits.centred[:, 1:]
        variance = fits.sse / fits.df
        likelihood = (fits.summaries.log_weight - count * (np.log(2 * np.pi * fits.sse / count) + 1)) / 2
        f = np.maximum(fits.total - fits.sse, 0) / slopes.shape[1] / variance
        return {
            "sse": fits.sse,
            "log_likelihood": likelihood,
            "sigma": fits.sigma,
            "sigma_mle": np.sqrt(fits.sse / count),
            "r_squared": 1 - fits.sse / fits.total,
            "adj_r_squared": 1 - variance / fits.total * (count - fits.intercept),
            "aic": 2 * (fits.parameters + 1) - 2 * likelihood,
            "bic": np.log(count) * (fits.parameters + 1) - 2 * likelihood,
            "f_statistic": f,
            "f_p_value": special.fdtrc(slopes.shape[1], fits.df, f),
            "df_residual": np.asarray(fits.df),
            "l1_norm": np.abs(slopes).sum(axis=1),
            "l2_norm": np.linalg.norm(slopes, axis=1),
        }

    @cached_property
    def _spectra(self) -> Floats:
        """The largest and least eigenvalue of the raw Hessian XᵀWX/Σw, and of the scaled one."""
        fits = self.fits
        root_weight = np.sqrt(fits.summaries.weight)[:, None, None]
        rows = fits.summaries.about_zero()[:, :, :-1] / root_weight
        if fits.intercept:
            rows = np.insert(rows, 0, np.eye(1, rows.shape[1]), axis=2)
        raw = [_largest(rows), 1 / _largest(self._uncentred(fits.bread) * root_weight)]
        return np.stack([np.column_stack(raw), fits.scaled_eigenvalues[:, [-1, 0]]], axis=1)

    def _uncentred(self, centred: Floats) -> Floats:
        """The rows of the coefficients as reported, from those of the centred ones."""
        if not self.fits.intercept:
            return centred[:, 1:]
        found = centred.copy()
        found[:, 0] -= np.einsum("gi,gij->gj", self.fits.centre, centred[:, 1:])
        return found


def _largest(matrices: Floats) -> Floats:
    """The largest eigenvalue of AᵀA, for each A."""
    return np.linalg.eigvalsh(matrices.mT @ matrices)[:, -1]
