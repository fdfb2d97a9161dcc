"""Random numbers that depend only on a counter and a seed, so that any one can be drawn without the others."""

import numpy as np

from linfit.numerics.linalg import Integers

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def scrambled(counters: Integers, seed: int) -> Integers:
    """The outputs of the SplitMix64 generator at these positions."""
    state = counters.astype(np.uint64) * _GOLDEN + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    for shift, multiplier in _MIXERS:
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
    result: Integers = state ^ (state >> np.uint64(31))
    return result
