"""The part of a factorial that a log-likelihood keeps."""

import numpy as np

from linfit.numerics.linalg import Floats

_LARGE = 200


def stirling_remainder(counts: Floats) -> Floats:
    """log n! − (n log n − n), for any n of 0 or more. For large n that difference cancels, so its series is used."""
    from scipy.special import gammaln, xlogy

    remainder: Floats = gammaln(counts + 1) - xlogy(counts, counts) + counts
    large = counts >= _LARGE
    reciprocal = 1 / counts[large]
    remainder[large] = np.log(2 * np.pi / reciprocal) / 2 + reciprocal / 12 - reciprocal**3 / 360
    return remainder
