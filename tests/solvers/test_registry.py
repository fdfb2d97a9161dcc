"""Finding solvers without importing them all."""

import subprocess
import sys
from itertools import combinations

from linfit.solvers import _registry as registry


def test_the_default_is_the_first_able_solver():
    losses = set().union(*(kind.accepts for kind in registry.built_in().values()))
    extras = {"ridge", "lasso", "bounds", "constraints"}
    for loss in losses - extras:
        for chosen in (each for count in range(5) for each in combinations(extras, count)):
            needs = frozenset([loss, *chosen])
            assert registry.default_for(needs) == next(iter(registry.accepting(needs)), None)


def test_a_default_lasso_imports_neither_other_solvers_nor_numba():
    script = """
import sys
from linfit.solvers import _registry as registry
registry.build(registry.default_for(frozenset({"squared", "lasso"})), {})[1].prepare(None)
print(*sorted(name for name in sys.modules if name == "numba" or "linfit.solvers." in name and "._" not in name))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["linfit.solvers.active_set", "linfit.solvers.qr"]
