"""Simulate each kind of interval and test from a design that suits it, and count how often it errs.

    python benchmarks/calibration.py [--draws 500] [TEXT]

An interval errs if it misses the truth, and a test if it rejects a true hypothesis. Both should do so in 5% of draws.
TEXT chooses the cases whose names hold it.
"""

import argparse
import multiprocessing
import warnings
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import linfit

SLOPE = 0.5


def misses(row, truth=SLOPE):
    return not row["lower"] <= truth <= row["upper"]


def rejects(test, key="p_value"):
    return test[key] < 0.05


def fitted(columns, formula="y ~ x", **options):
    return linfit.fit(pd.DataFrame(columns), formula=formula, **options)


def slope(draw, truth=SLOPE, **options):
    return lambda random: misses(fitted(draw(random), **options).record["coefficients"]["x"], truth)


def plain(random, rows=30, noise=lambda random, x: random.normal(size=len(x)), truth=SLOPE):
    x, z, v = random.normal(size=(3, rows))
    return {"x": x, "z": z, "v": v, "g": np.resize(list("abcd"), rows), "y": truth * x + noise(random, x)}


def unequal(random, x):
    return random.normal(size=len(x)) * np.sqrt(0.5 + x**2 / 2)


def heavy(random, x):
    return random.standard_t(3, len(x))


def weighted(random):
    found = plain(random, noise=unequal)
    return {**found, "w": 1 / (0.5 + found["x"] ** 2 / 2)}


def panel(random, units=50, times=10, by_unit=0.0, by_time=0.0, memory=0.0):
    """x and the noise each have a part for the unit, a part for the time, and a part that remembers its past."""

    def series(count):
        values = random.normal(size=(count, times))
        for time in range(1, times):
            values[:, time] = memory * values[:, time - 1] + np.sqrt(1 - memory**2) * values[:, time]
        return values

    x, noise = (
        (series(units) + by_unit * random.normal(size=(units, 1)) + by_time * series(1)).ravel() for _ in range(2)
    )
    unit, time = np.divmod(np.arange(units * times), times)
    return {"x": x, "y": SLOPE * x + noise, "unit": unit, "when": time}


def three_factors(random):
    age, year = random.integers(12, size=(2, 80))
    return {**plain(random, 80), "age": age, "year": year, "cohort": year - age + 20}


def treatment(random):
    found = panel(random, by_unit=1, memory=0.5)
    x = 1.0 * ((found["unit"] < 15) & (found["when"] >= 5))
    return {**found, "y": found["y"] + SLOPE * (x - found["x"]), "x": x}


def instrumented(random, rows=600, size=1, strength=0.5, varying=False):
    """Rows share their instruments and half of their noise in groups of this size."""
    group = np.arange(rows) // size
    z1, z2, z3, shared, own = random.normal(size=(5, rows))
    z1, z2, z3 = (each[group] for each in (z1, z2, z3))
    noise = (shared[group] + own) * (np.sqrt(0.5 + z1**2 / 2) if varying else 1)
    x = strength * (z1 + z2 + z3) + noise / 2 + random.normal(size=rows)
    return {"x": x, "y": SLOPE * x + noise, "z1": z1, "z2": z2, "z3": z3, "group": group, "pair": np.arange(rows) // 2}


def events(random, kind, rows=300):
    found = plain(random, rows)
    mean = np.exp(SLOPE * found["x"])
    chance = mean / (1 + mean)
    group = np.arange(rows) // 5
    y = {
        "binary": random.binomial(1, chance),
        "trials": random.binomial(20, chance) / 20,
        "shares": random.beta(5 * chance, 5 - 5 * chance),
        "counts": random.poisson(mean),
        "overdispersed": random.poisson(mean * random.gamma(2, 0.5, rows)),
        "clustered": random.poisson(mean * random.gamma(4, 0.25, rows)[group]),
        "normal": 1 * (random.normal(size=rows) < SLOPE * found["x"]),
        "amounts": mean * random.gamma(2, 1, rows),
    }[kind]
    return {**found, "y": y, "trials": 20, "survey": random.uniform(100, 900, rows), "group": group}


def test(draw, find, formula, **options):
    return lambda random: find(fitted(draw(random), formula, **options).record)


def new_row(interval, **options):
    def errs(random):
        row = fitted(plain(random, 20), **options).predict(pd.DataFrame({"x": [1.0]}), interval=interval).iloc[0]
        return misses(row, SLOPE + random.normal() * (interval == "prediction"))

    return errs


def any_pair(record):
    return any(map(rejects, record["means"]["g"]["pairs"].values()))


def rows(count, **settings):
    return partial(plain, rows=count, **settings)


def glm(kind):
    return partial(events, kind=kind)


IV = "y ~ 1 | x ~ z1 + z2 + z3"
WITHIN = "y ~ x | unit + when"
CASES = {
    "t interval, 12 rows": slope(rows(12)),
    "t interval under weights, 30 rows": slope(weighted, weights="w"),
    "t interval under an equality, 30 rows": slope(plain, formula="y ~ x + z", constraint="z = 0"),
    **{f"{se}, unequal noise, 200 rows": slope(rows(200, noise=unequal), se=se) for se in ("hc0", "hc1", "hc2", "hc3")},
    "Clustered, 50 clusters": slope(partial(panel, by_unit=1), cluster="unit"),
    "Clustered two ways, 50 by 40": slope(partial(panel, times=40, by_unit=1, by_time=1), cluster="unit,when"),
    "Clustered, 15 of 50 treated, absorbed effects": slope(treatment, formula=WITHIN, cluster="unit"),
    "Newey-West, 500 times, autocorrelation 0.5": slope(partial(panel, units=1, times=500, memory=0.5), se="hac"),
    "Newey-West in 20 units, 100 times": slope(
        partial(panel, units=20, times=100, memory=0.5), se="hac", time="when", unit="unit"
    ),
    "Driscoll-Kraay, 200 times": slope(
        partial(panel, units=10, times=200, by_time=1, memory=0.5), se="hac", time="when"
    ),
    "Absorbed age, year and cohort, 80 rows": slope(three_factors, formula="y ~ x | age + year + cohort"),
    "Two-stage least squares, 600 rows": slope(instrumented, formula=IV),
    "Two-stage least squares, 120 clusters": slope(partial(instrumented, size=5), formula=IV, cluster="group"),
    "Logistic, 300 rows": slope(glm("binary"), loss="logistic"),
    "Logistic, 20 trials in each row": slope(glm("trials"), loss="logistic", weights="trials"),
    "Logistic, shares with no trials": slope(glm("shares"), loss="logistic"),
    "Logistic, survey weights": slope(glm("binary"), loss="logistic", weights="survey"),
    "Poisson, 300 rows": slope(glm("counts"), loss="poisson"),
    "Poisson with hc1, overdispersed": slope(glm("overdispersed"), loss="poisson", se="hc1"),
    "Poisson, 60 clusters": slope(glm("clustered"), loss="poisson", cluster="group"),
    "Probit, 300 rows": slope(glm("normal"), loss="probit"),
    "Gamma, 300 rows": slope(glm("amounts"), loss="gamma"),
    "Negative binomial, 300 rows": slope(glm("overdispersed"), loss="negbin"),
    "Poisson, 60 absorbed levels, clustered": slope(
        glm("clustered"), formula="y ~ x | group", loss="poisson", cluster="group"
    ),
    "Huber, 50 clusters": slope(partial(panel, by_unit=1), loss="huber", cluster="unit"),
    "Median, 50 clusters": slope(partial(panel, by_unit=1), loss="absolute", cluster="unit"),
    "Huber, heavy tails, 100 rows": slope(rows(100, noise=heavy), loss="huber"),
    "Median, heavy tails, 300 rows": slope(rows(300, noise=heavy), loss="absolute"),
    "Quantile 0.9, 1,000 rows": slope(rows(1000), loss="quantile", quantile=0.9),
    **{f"Bayes, slope {b}, 12 rows": slope(rows(12, truth=b), b, bayes=True) for b in (0.3, 5)},
    "Bayes, slope 0.3, 200 rows": slope(rows(200, truth=0.3), 0.3, bayes=True),
    "Confidence interval of a prediction, 20 rows": new_row("confidence"),
    "Prediction interval, 20 rows": new_row("prediction"),
    "Bayesian prediction interval, 20 rows": new_row("prediction", bayes=True),
    "Marginal mean, 30 rows": test(plain, lambda r: misses(r["means"]["g"]["levels"]["a"], 0), "y ~ g", means="g"),
    "Tukey's pairs, any of six": test(plain, any_pair, "y ~ x + g", means="g"),
    "Overall F": test(plain, lambda r: rejects(r["statistics"], "f_p_value"), "y ~ z + v"),
    "Analysis of variance": test(plain, lambda r: rejects(r["anova"]["g"]), "y ~ x + g", anova=True),
    "Wald test with hc3, 200 rows": test(
        rows(200, noise=unequal), lambda r: rejects(r["tests"][0]), "y ~ x + z", test=f"x = {SLOPE}, z = 0", se="hc3"
    ),
    "Analysis of deviance": test(
        glm("binary"), lambda r: rejects(r["anova"]["g"]), "y ~ x + g", anova=True, loss="logistic"
    ),
    "First-stage F, 120 clusters": test(
        partial(instrumented, size=5, strength=0), lambda r: rejects(r["first_stage"]["x"]), IV, cluster="group"
    ),
    "Sargan, absorbed pairs": test(instrumented, lambda r: rejects(r["sargan"]), "y ~ 1 | pair | x ~ z1 + z2 + z3"),
    "Hansen, unequal noise": test(partial(instrumented, varying=True), lambda r: rejects(r["hansen"]), IV, se="hc1"),
    "Hansen, absorbed pairs": test(
        instrumented, lambda r: rejects(r["hansen"]), "y ~ 1 | pair | x ~ z1 + z2 + z3", se="hc1"
    ),
    "Hansen, 120 clusters": test(partial(instrumented, size=5), lambda r: rejects(r["hansen"]), IV, cluster="group"),
    **{
        f"{name}, 200 rows": test(
            rows(200), lambda r, key=key: rejects(r["diagnostics"][key]), "y ~ x", diagnostics=True
        )
        for name, key in (("Breusch-Pagan", "breusch_pagan"), ("Jarque-Bera", "jarque_bera"))
    },
}


def error_rate(draws, name):
    random = np.random.default_rng(list(name.encode()))
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        return np.mean([CASES[name](random) for _ in range(draws)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("text", nargs="?", default="")
    parser.add_argument("--draws", type=int, default=500)
    arguments = parser.parse_args()
    names = [name for name in CASES if arguments.text in name]
    print("| Interval or test, and design | Errs |\n|---|---|")
    with multiprocessing.Pool() as pool:
        for name, rate in zip(names, pool.imap(partial(error_rate, arguments.draws), names), strict=True):
            print(f"| {name} | {rate:.1%} |", flush=True)
