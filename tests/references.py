"""A fit under any loss, by statsmodels, SciPy or its definition."""

import math
from functools import cached_property

import numpy as np
import statsmodels.api as sm
from scipy import optimize, stats

FAMILIES = {
    "squared": lambda _: sm.families.Gaussian(),
    "logistic": lambda _: sm.families.Binomial(),
    "probit": lambda _: sm.families.Binomial(sm.families.links.Probit()),
    "poisson": lambda _: sm.families.Poisson(),
    "gamma": lambda _: sm.families.Gamma(sm.families.links.Log()),
    "negbin": lambda theta: sm.families.NegativeBinomial(alpha=1 / theta),
}
QUANTILES = {"absolute": 0.5, "quantile": 0.7071}


def matrix(rows):
    return np.column_stack([np.ones(len(rows)), rows.a, rows.b, rows.g == "v", rows.g == "w"])


class Fit:
    """Each row's `scores` and `information` are with respect to its linear predictor."""

    def __init__(self, loss, x, y, weights=None, offset=None, theta=None, coefficients=None):
        self.loss, self.x, self.y, self.theta = loss, x, y, theta
        self.w = np.ones(len(y)) if weights is None else weights
        self.offset = np.zeros(len(y)) if offset is None else offset
        self.df = len(y) - x.shape[1]
        self.statistics = {}
        self.dispersion = 1.0
        self.mean = lambda predictor: predictor
        if loss in FAMILIES:
            self._likelihood(coefficients)
        elif coefficients is not None:
            self.coefficients = coefficients
        else:
            self._huber() if loss == "huber" else self._quantile(QUANTILES[loss])

    @property
    def predictor(self):
        return self.x @ self.coefficients + self.offset

    @property
    def fitted(self):
        return self.mean(self.predictor)

    @cached_property
    def bread(self):
        return np.linalg.inv(self.x.T * self.information @ self.x)

    @property
    def leverage(self):
        return self.information * (self.x @ self.bread * self.x).sum(axis=1)

    @property
    def upper_ends(self):
        known = self.loss in FAMILIES and self.loss not in ("squared", "gamma")
        reach = stats.norm.ppf(0.975) if known else stats.t.ppf(0.975, self.df)
        return self.mean(self.predictor + reach * np.sqrt((self.x @ self.covariance * self.x).sum(axis=1)))

    def sandwich(self, kernel=None):
        """Standard errors, where the kernel weighs the product of each two rows' scores."""
        moves = self.x @ self.bread * self.scores[:, None]
        return np.sqrt((moves.T @ (moves if kernel is None else kernel @ moves)).diagonal())

    def _glm(self, x, theta):
        model = sm.GLM(self.y, x, FAMILIES[self.loss](theta), offset=self.offset, var_weights=self.w)
        return model.fit(tol=1e-10, tol_criterion="params").params

    def _negbin_likelihood(self, theta, mean):
        return self.w @ stats.nbinom.logpmf(self.y, theta, theta / (theta + mean))

    def _likelihood(self, coefficients):
        y, w = self.y, self.w
        if self.loss == "negbin" and self.theta is None:
            self.theta = 1.0
            for _ in range(6):
                mean = np.exp(self.x @ self._glm(self.x, self.theta) + self.offset)
                self.theta = optimize.brentq(
                    lambda t, mean=mean: (
                        self._negbin_likelihood(t + 1e-4, mean) - self._negbin_likelihood(t - 1e-4, mean)
                    ),
                    0.1,
                    100,
                )
        family = FAMILIES[self.loss](self.theta)
        self.coefficients = self._glm(self.x, self.theta) if coefficients is None else coefficients
        self.mean = family.fitted
        mean = self.fitted
        slope = family.link.inverse_deriv(self.predictor)
        self.scores = w * (y - mean) * slope / family.variance(mean)
        self.information = w * slope**2 / family.variance(mean)
        self.pearson = (y - mean) * np.sqrt(w / family.variance(mean))
        self.deviance_residuals = family.resid_dev(y, mean, w)
        deviance = family.deviance(y, mean, w)
        self.mean_deviance = deviance / w.sum()
        if self.loss in ("squared", "gamma"):
            self.dispersion = self.pearson @ self.pearson / self.df
        self.covariance = self.dispersion * self.bread
        self.statistics = {"loss": deviance, "df_residual": self.df}
        if self.loss == "gamma":
            likelihood = w @ stats.gamma.logpdf(y, 1 / self.mean_deviance, scale=mean * self.mean_deviance)
            self.statistics |= {"dispersion": self.dispersion, "aic": 2 * (self.x.shape[1] + 1 - likelihood)}
        if self.loss == "negbin":
            aic = 2 * (self.x.shape[1] + 1 - self._negbin_likelihood(self.theta, mean))
            self.statistics |= {"theta": self.theta, "aic": aic}
        if self.loss != "squared" and coefficients is None:
            level = self._glm(self.x[:, :1], self.theta)
            self.statistics["null_deviance"] = family.deviance(y, family.fitted(level + self.offset), w)

    def _huber(self):
        root = np.sqrt(self.w)
        x, y = self.x * root[:, None], (self.y - self.offset) * root
        shares = np.ones(len(y))
        for _ in range(300):
            self.coefficients = np.linalg.solve(x.T * shares @ x, x.T * shares @ y)
            residuals = y - x @ self.coefficients
            edge = 1.345 * np.median(np.abs(residuals)) / 0.6745
            shares = edge / np.maximum(np.abs(residuals), edge)
        inside = np.abs(residuals) <= edge
        self.scores, self.information = root * residuals * shares, self.w * inside
        kappa = 1 + x.shape[1] * inside.var(ddof=1) / (len(y) * inside.mean() ** 2)
        variance = np.square(residuals * shares).sum() / self.df * (kappa / inside.mean()) ** 2
        self.covariance = variance * np.linalg.inv(x.T @ x)

    def _quantile(self, tau):
        x, y = self.x * self.w[:, None], (self.y - self.offset) * self.w

        def at(q):
            dual = optimize.linprog(-y, A_eq=x.T, b_eq=np.zeros(x.shape[1]), bounds=(q - 1, q))
            return -dual.eqlin.marginals

        self.coefficients = at(tau)
        z = stats.norm.ppf(tau)
        width = math.cbrt(stats.norm.ppf(0.975) ** 2 * 1.5 * stats.norm.pdf(z) ** 2 / (2 * z * z + 1) / len(y))
        spacing = x @ (at(tau + width) - at(tau - width))
        residuals = y - x @ self.coefficients
        self.scores = np.where(np.abs(residuals) < 1e-7, 0, self.w * (tau - (residuals < 0)))
        self.information = np.where(spacing > 1e-7, 2 * width * self.w**2 / np.maximum(spacing, 1e-7), 0)
        self.covariance = tau * (1 - tau) * self.bread @ x.T @ x @ self.bread
