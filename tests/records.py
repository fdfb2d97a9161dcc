"""Read figures out of linfit's records."""

import re

import numpy as np


def column(record, key="estimate"):
    return np.array([row[key] for row in record["coefficients"].values()], float)


def by_term(record, key="estimate"):
    return {name: row[key] for name, row in record["coefficients"].items()}


def renamed(series):
    """A statsmodels result under linfit's names for the terms."""
    return {
        re.sub(r"\[T\.|np\.", lambda found: "[" * (found[0] != "np."), name): value for name, value in series.items()
    }
