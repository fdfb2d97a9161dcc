"""`frozen` behaves as `dataclass(frozen=True)` does."""

import copy
from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from linfit.frozen import frozen


@frozen
class Ours:
    a: int
    b: tuple = field(default_factory=tuple, compare=False)


@dataclass(frozen=True)
class Standard:
    a: int
    b: tuple = field(default_factory=tuple, compare=False)


@pytest.mark.parametrize("kind", [Ours, Standard])
def test_values_compare_hash_print_and_never_change(kind):
    value = kind(1)
    assert value == kind(1, (2,)) != replace(value, a=2)
    assert value != (1,)
    assert len({value, kind(1, (2,)), kind(2)}) == 2
    assert repr(value) == f"{kind.__name__}(a=1, b=())"
    assert copy.deepcopy(value) == value
    for change in (lambda: setattr(value, "a", 2), lambda: setattr(value, "c", 2), lambda: delattr(value, "a")):
        with pytest.raises(FrozenInstanceError):
            change()
