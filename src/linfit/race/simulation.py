"""Problems made to order: columns of a chosen condition number, and a target drawn from a known model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import BinaryIO

import numpy as np

from linfit import limits
from linfit.design.design import INTERCEPT
from linfit.errors import DataError, Note, listed, note
from linfit.numerics.linalg import Floats
from linfit.objectives.build import loss_named
from linfit.objectives.losses import is_likelihood
from linfit.options.racing import SimulateOptions
from linfit.reading.streams import Origin
from linfit.report.sheets import Sheet

_CONDITION = 10.0
_BLOCK_CELLS = 200_000
_MOST_NOTED = 200  # slopes
_LOG_SPREAD = 0.5  # the standard deviation of the linear predictor, where the mean is its exponential
_OUTLIERS, _OUTLYING = 0.05, 10  # their share, and their spread as a multiple of the others'
_EIGENVECTORS, _SLOPES, _ROWS = range(3)  # streams of random numbers


@dataclass(frozen=True)
class Simulation:
    options: SimulateOptions

    @property
    def name(self) -> str:
        """The command that writes it."""
        options = self.options
        words = (f"{flag} {getattr(options, flag[2:])}".removesuffix(".0") for flag in options.given(*vars(options)))
        return " ".join(["simulate", *words])

    @property
    def columns(self) -> list[str]:
        return [*(f"x{number}" for number in range(1, self.options.columns + 1)), "y"]

    @property
    def coefficients(self) -> dict[str, float]:
        """The true ones."""
        return dict(zip([INTERCEPT, *self.columns[:-1]], [self._intercept, *self._slopes.tolist()], strict=True))

    def notes(self) -> list[Note]:
        options = self.options
        pairs = [f"{name} {value:g}" for name, value in self.coefficients.items() if value or name == INTERCEPT]
        shown = ", ".join(pairs) if len(pairs) <= _MOST_NOTED else listed(pairs)
        zeros = " The other slopes are 0." if len(pairs) <= options.columns else ""
        notes = [note(f"the true coefficients are {shown}.{zeros}")]
        if options.rows <= options.columns:
            notes.append(note("with so few rows, the condition number is that of the population that they come from."))
        return notes

    def blocks(self) -> Iterator[Floats]:
        """Tables [x, y]. In each, the columns' means are exactly 0 and their covariances exactly the chosen ones."""
        rows, columns = self.options.rows, self.options.columns
        count = max(rows // max(_BLOCK_CELLS // columns, 2 * columns), 1)
        random = self._random(_ROWS)
        for block in range(count):
            z = random.standard_normal((rows * (block + 1) // count - rows * block // count, columns))
            if len(z) > columns:
                basis, upper = np.linalg.qr(z - z.mean(axis=0))
                z = basis * np.copysign(math.sqrt(len(z)), upper.diagonal())
            x = z @ self._factor
            yield np.column_stack([x, self._targets(self._intercept + x @ self._slopes, random)])

    def write(self, stream: BinaryIO) -> None:
        sheet = Sheet("csv", None, [], self.columns)
        sheet.write(stream, (sheet.rendered([], list(block.T)) for block in self.blocks()))

    def in_memory(self) -> Origin:
        if self.options.rows * self.options.columns > limits.SIMULATED_CELLS:
            raise DataError(f'it is too large to hold in memory. Write it with "linfit {self.name} -o FILE" instead.')
        self.write(stream := BytesIO())
        return Origin(self.name, stream.getvalue())

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, stream])

    @cached_property
    def _factor(self) -> Floats:
        """U such that UᵀU is a random correlation matrix, whose eigenvalues are spaced by equal ratios."""
        columns, condition = self.options.columns, self.options.condition or _CONDITION
        if columns == 1 or condition == 1:
            return np.eye(columns)
        from scipy.stats import random_correlation

        values = np.geomspace(1, condition, columns)
        correlations = random_correlation.rvs(values / values.mean(), self._random(_EIGENVECTORS), tol=1e-8)
        return np.linalg.cholesky(correlations).T

    @property
    def _intercept(self) -> float:
        loss = loss_named(self.options.loss)
        return 0.0 if is_likelihood(loss) and loss.family.two_classes else 1.0

    @cached_property
    def _slopes(self) -> Floats:
        """To two digits. Where the mean fixes the variance, more noise means smaller slopes."""
        options, random = self.options, self._random(_SLOPES)
        slopes = random.uniform(0.5, 2, options.columns) * random.choice([-1, 1], options.columns)
        slopes[
            random.permutation(options.columns)[options.columns if options.nonzero is None else options.nonzero :]
        ] = 0
        loss = loss_named(options.loss)
        if is_likelihood(loss) and slopes.any():
            family = loss.family
            spread = 1.0 if family.two_classes else _LOG_SPREAD
            if not family.dispersed and family.shape is None:
                spread /= options.noise
            slopes *= spread / np.linalg.norm(self._factor @ slopes)
        return np.array([float(f"{slope:.2g}") for slope in slopes])

    def _targets(self, predictor: Floats, random: np.random.Generator) -> Floats:
        loss, noise, count = loss_named(self.options.loss), self.options.noise, len(predictor)
        if is_likelihood(loss):
            return loss.family.draw(loss.inverse_link(predictor), noise, random)
        errors = random.standard_normal(count) if loss.smooth else random.laplace(0, math.sqrt(0.5), count)
        if loss.name == "huber":
            errors[random.random(count) < _OUTLIERS] *= _OUTLYING
        return predictor + noise * errors
