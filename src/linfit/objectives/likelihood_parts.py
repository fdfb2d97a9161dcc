"""A likelihood's fit to a sample of the rows, from which to start."""

import numpy as np

from linfit.numerics.linalg import Floats
from linfit.objectives.certificate import NoMinimum
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.meter import count_passes
from linfit.objectives.row_store import RowStore, SpillStore

_STRIDE = 20
_LEAST_SAMPLE = 5000
_ROWS_PER_TERM = 100
_MOST_SAMPLE_BYTES = 32 << 20
_SAMPLE_GAP = 1e-5


def sample_fit(problem: LikelihoodProblem) -> Floats | None:
    """The fit to every twentieth row or fewer, if the rows are at hand and so many that this saves passes."""
    if not problem.has_rows or problem.singular:
        return None
    count = problem.summary.count
    stride = max(_STRIDE, count * problem.rows.width * 8 // _MOST_SAMPLE_BYTES + 1)
    if count // stride < max(_LEAST_SAMPLE, _ROWS_PER_TERM * problem.size):
        return None
    store = RowStore(SpillStore(2 * _MOST_SAMPLE_BYTES), mixed=False)
    store.append(np.concatenate([table[::stride].copy() for table in problem.rows.segments()]))
    store.seal()
    count_passes(1 / stride)
    try:
        w, settled = problem.on_sample(store).minimum(gap=_SAMPLE_GAP)
    except NoMinimum:  # a rare level can be separated in the sample alone
        return None
    return w if settled else None
