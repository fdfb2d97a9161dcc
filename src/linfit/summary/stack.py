"""Many summaries on the same columns, held in arrays whose first axis is the group."""

from dataclasses import dataclass

import numpy as np

from linfit.numerics.linalg import Floats, Integers
from linfit.summary.summary import Summary


@dataclass(frozen=True)
class SummaryStack:
    """The fields of `Summary`. Factors are padded with rows of zeros to one height."""

    count: Integers
    weight: Floats
    log_weight: Floats
    mean: Floats
    factor: Floats

    def __len__(self) -> int:
        return len(self.count)

    def __getitem__(self, place: int) -> Summary:
        totals = (int(self.count[place]), float(self.weight[place]), float(self.log_weight[place]))
        return Summary(*totals, self.mean[place], self.factor[place])

    def take(self, places: Integers) -> "SummaryStack":
        totals = (self.count[places], self.weight[places], self.log_weight[places])
        return SummaryStack(*totals, self.mean[places], self.factor[places])

    def about_zero(self) -> Floats:
        """Factors of the sums of squares and products about zero instead of the mean."""
        first = np.sqrt(self.weight)[:, None] * self.mean
        return np.concatenate([first[:, None], self.factor], axis=1)
