"""How a variable becomes columns of the model matrix: one file for each kind."""

from collections.abc import Mapping
from typing import Any

from linfit.design.encodings.base import Encoding, NumericEncoding, Part, ValueSample
from linfit.design.encodings.categorical import Categorical
from linfit.design.encodings.polynomial import Polynomial
from linfit.design.encodings.spline import BSpline, NaturalSpline

__all__ = ["Categorical", "Encoding", "NumericEncoding", "Part", "Polynomial", "ValueSample"]

_KINDS: tuple[type[Encoding], ...] = (Categorical, Polynomial, NaturalSpline, BSpline)
BY_FUNCTION = {function: kind for kind in _KINDS for function in kind.functions}


def restore(saved: Mapping[str, Any]) -> Encoding:
    """From a model file. Raises ValueError, TypeError or KeyError if it is damaged."""
    return {kind.kind: kind for kind in _KINDS}[saved["encoding"]].restore(saved)
