"""Write one seeded benchmark table: python tables.py PATH. The file's name says which."""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

ROWS = 2_000_000
SHAPES = {"small": (200, 2), "tall": (ROWS, 20), "wide": (50_000, 500)}


def table(x, y, **keys):
    return pl.DataFrame({**keys, **{f"x{place}": column for place, column in enumerate(x.T)}, "y": y})


def features(random, rows, columns):
    """Each column takes half of its left neighbour."""
    x = random.normal(size=(rows, columns))
    x[:, 1:] += 0.5 * x[:, :-1]
    return x


def scales(random, columns):
    return 10 ** random.uniform(-1, 2, columns)


def plain(name):
    rows, columns = SHAPES[name]
    random = np.random.default_rng(0)
    x = features(random, rows, columns) * scales(random, columns)
    return table(x, x @ random.normal(size=columns) + 3 + random.normal(size=rows) * 50)


def fat(_):
    random = np.random.default_rng(3)
    x = features(random, 200, 4000)
    return table(x, x[:, ::400] @ random.normal(size=10) + random.normal(size=200))


def groups(_):
    random = np.random.default_rng(4)
    x = features(random, ROWS, 2)
    group = random.integers(0, 100_000, ROWS)
    return table(x, x @ [1, 2] + group % 7 + random.normal(size=ROWS), g=group)


def binary(_):
    random = np.random.default_rng(1)
    x = features(random, ROWS, 20)
    chance = 1 / (1 + np.exp(1 - x @ random.normal(size=20) * 0.3))
    return table(x * scales(random, 20), (random.random(ROWS) < chance).astype(int))


def panel(name):
    """Ten years of each worker: at any firm, or in the chain moving seldom, and only to a firm nearby."""
    workers, firms, years = 200_000, 10_000, 10
    random = np.random.default_rng(2)
    worker, year = np.divmod(np.arange(ROWS), years)
    if name == "panel":
        firm = random.integers(0, firms, ROWS)
    else:
        moves = (random.random((workers, years)) < 0.1) * random.integers(-3, 4, (workers, years))
        firm = (worker * firms // workers + moves.cumsum(axis=1).ravel()) % firms
    skill = random.normal(size=workers)[worker]
    premium = random.normal(size=firms)[firm]
    x = random.normal(size=(ROWS, 5)) + (0.5 * skill + 0.3 * premium + firm / firms)[:, None]
    y = x @ np.arange(1, 6) + skill + premium + 0.1 * year + random.normal(size=ROWS)
    return table(x, y, worker=worker, firm=firm, year=2010 + year)


def for_a_logistic_lasso(name):
    random = np.random.default_rng(5)
    x = features(random, 100_000, 20)
    short = table(x, (random.random(len(x)) < 1 / (1 + np.exp(-x @ random.normal(size=20) * 0.3))).astype(int))
    x = features(random, 200, 4000)
    fat = table(x, (x[:, ::400] @ random.normal(size=10) + random.normal(size=200) > 0).astype(int))
    return short if name == "binary-short" else fat


def counts(_):
    random = np.random.default_rng(6)
    worker, year = np.divmod(np.arange(ROWS), 10)
    firm = random.integers(0, 10_000, ROWS)
    skill, premium = random.normal(size=200_000)[worker], random.normal(size=10_000)[firm]
    x = random.normal(size=(ROWS, 5)) + (0.5 * skill + 0.3 * premium)[:, None]
    y = random.poisson(np.exp(x @ [0.1, -0.1, 0.2, 0.05, 0] + 0.5 * skill + 0.5 * premium))
    return table(x, y, worker=worker, firm=firm, year=2010 + year)


def mixed(_):
    """The tall table with missing values and two columns of text."""
    random = np.random.default_rng(5)
    tall = plain("tall")
    return tall.with_columns(
        x0=pl.Series(np.where(random.random(ROWS) < 0.02, np.nan, tall["x0"])).fill_nan(None),
        shop=pl.Series([f"shop {each:03}" for each in random.integers(0, 500, ROWS)]),
        size=pl.Series(random.choice(["small", "medium", "large", "NA"], ROWS, p=[0.4, 0.3, 0.29, 0.01])),
    )


MAKERS = {**dict.fromkeys(SHAPES, plain), "panel-chain": panel}
MAKERS |= {maker.__name__: maker for maker in (fat, groups, binary, panel, counts, mixed)}
MAKERS |= dict.fromkeys(["binary-short", "binary-fat"], for_a_logistic_lasso)


def write(path):
    name = path.name.partition(".")[0]
    draft = path.with_name(f"draft-{path.name}")
    if name == "tenfold":
        tall = plain("tall")
        with open(draft, "wb") as stream:
            for copy in range(10):
                tall.write_csv(stream, include_header=not copy, float_precision=6)
    elif path.suffix == ".parquet":
        MAKERS[name](name).with_columns(pl.all().round(6)).write_parquet(draft)
    elif path.suffix == ".gz":
        with open(path.with_suffix(""), "rb") as text, gzip.open(draft, "wb", compresslevel=4) as packed:
            shutil.copyfileobj(text, packed)
    else:
        MAKERS[name](name).write_csv(draft, float_precision=6)
    draft.replace(path)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
