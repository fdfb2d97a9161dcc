"""Time each loss with each feature, at one size and at ten times the rows, columns, groups or levels.

python benchmarks/scaling.py [TEXT]

It runs the cells whose names hold the text, in one process. A ratio has a ! if it is more than the job should need.
"""

import sys
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd

import linfit
from linfit.options.objective import LOSSES
from linfit.reading import threads

BASE = {"rows": 4000, "columns": 4, "groups": 4, "levels": 40}
MOST = {"rows": 15, "columns": 100, "groups": 15, "levels": 15}  # a fit's work grows as the square of its columns
TARGETS = {"logistic": "won", "probit": "won", "poisson": "visits", "negbin": "visits", "gamma": "cost"}
FEATURES = {
    "weights, offset": ({"weights": "w", "offset": "o"}, "rows columns"),
    "frequency": ({"frequency": "w"}, "rows columns"),
    "groups": ({"by": "group"}, "rows groups"),
    "absorbed effects": ({"absorb": "level,other"}, "rows columns levels"),
    "hc3": ({"se": "hc3"}, "rows columns"),
    "clusters": ({"cluster": "level"}, "rows columns levels"),
    "hac": ({"se": "hac"}, "rows columns"),
    "penalties": ({"ridge": 1, "lasso": 0.01}, "rows columns"),
    "cross-validation": ({"lasso": "cv", "folds": 3}, "rows columns"),
    "constraints": ({"constraint": "x0 + x1 <= 0.1"}, "rows columns"),
    "tests, means, holdout": ({"anova": True, "test": "x0", "means": "kind", "holdout": "o > 0.2"}, "rows columns"),
    "diagnostics": ({"diagnostics": True}, "rows columns"),
}


def table(rows, columns, groups, levels):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(rows, columns)), columns=[f"x{place}" for place in range(columns)])
    predictor = 0.3 * (frame.x0 + frame.x1).to_numpy()
    return frame.assign(
        kind=random.choice(["a", "b"], rows),
        group=random.integers(groups, size=rows),
        level=random.integers(levels, size=rows),
        other=random.integers(5, size=rows),
        w=random.integers(1, 3, rows),
        o=random.uniform(0, 0.25, rows),
        y=predictor + random.normal(size=rows),
        won=(random.logistic(size=rows) < predictor) * 1,
        visits=random.poisson(np.exp(predictor + 1) * random.gamma(2, 0.5, rows)),
        cost=np.exp(predictor) * random.gamma(3, 1, rows),
    )


def cost(loss, options, sizes):
    """Processor seconds, and the peak bytes that Python and NumPy hold."""
    frame = table(**sizes)
    features = [name for name in frame if name.startswith("x")] + ["kind"]
    tracemalloc.start()
    began = time.process_time()
    try:
        linfit.fit(frame, TARGETS.get(loss, "y"), features=features, loss=loss, **options)
        return np.array([time.process_time() - began, tracemalloc.get_traced_memory()[1]])
    finally:
        tracemalloc.stop()


def line(loss, options, grown):
    cost(loss, options, BASE)  # loads what it needs
    base = cost(loss, options, BASE)
    yield f"{base[0]:.2f} s, {base[1] / 1e6:.0f} MB"
    for size in grown.split():
        ratios = cost(loss, options, BASE | {size: 10 * BASE[size]}) / base
        yield f"{size} " + "/".join(f"{ratio:.1f}{'!' * bool(ratio > MOST[size])}" for ratio in ratios)


if __name__ == "__main__":
    warnings.simplefilter("ignore", linfit.LinfitWarning)
    threads.LARGE_BLOCK = 0  # it is never touched, so it costs no memory, but tracemalloc would count it
    print("Each ratio is of time/memory.")
    for loss in LOSSES:
        for feature, (options, grown) in FEATURES.items():
            if "".join(sys.argv[1:]) in f"{loss}, {feature}":
                try:
                    print(f"{loss}, {feature}: {'; '.join(line(loss, options, grown))}", flush=True)
                except linfit.UsageError:
                    continue
