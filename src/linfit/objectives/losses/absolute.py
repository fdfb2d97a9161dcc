"""Absolute loss, whose minimiser is a conditional median."""

from dataclasses import dataclass

from linfit.objectives.losses.quantile import Quantile


@dataclass(frozen=True)
class Absolute(Quantile):
    """|r| is twice the check loss at the median."""

    name = "absolute"
    likelihood_name = "Laplace"
    reported_multiple = 2.0

    @property
    def title(self) -> str:
        return "Least absolute deviations"
