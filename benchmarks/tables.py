"""Write one seeded benchmark table: python tables.py KIND ROWS COLUMNS PATH."""

import gzip
import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

BLOCK_CELLS = 4_000_000


def blocks(kind, rows, columns):
    """Neighbouring columns correlate at 0.6, and scales run from 0.1 to 100. At most 25 slopes are not 0."""
    random = np.random.default_rng([rows, columns])
    scale, centre = 10 ** random.uniform(-1, 2, columns), random.normal(0, 2, columns)
    slopes = random.normal(0, 1, columns) * (random.permutation(columns) < 25) / scale
    effects = random.normal(0, 1, 500)
    for first in range(0, rows, BLOCK_CELLS // columns):
        count = min(BLOCK_CELLS // columns, rows - first)
        x = random.standard_normal((columns, count))
        for column in range(1, columns):
            x[column] = 0.6 * x[column - 1] + 0.8 * x[column]
        x = (x.T + centre) * scale
        y = 3 + x @ slopes + 2 * random.standard_normal(count)
        table = pl.DataFrame({f"x{column}": x[:, column] for column in range(columns)})
        if kind == "mixed":
            shop = random.integers(0, 500, count)
            y += effects[shop]
            table = table.with_columns(
                x0=pl.Series(np.where(random.random(count) < 0.02, np.nan, x[:, 0])).fill_nan(None),
                shop=pl.Series([f"shop {each:03}" for each in shop]),
                size=pl.Series(random.choice(["small", "medium", "large", "NA"], count, p=[0.4, 0.3, 0.29, 0.01])),
            )
        if kind == "groups":
            table = table.with_columns(
                group=pl.Series([f"g{each % (rows // 100)}" for each in range(first, first + count)])
            )
        table = table.with_columns(y=pl.Series(y))
        yield table


def write(kind, rows, columns, path):
    draft = path.with_name(f"draft-{path.name}")
    if path.suffix == ".parquet":
        pl.concat(blocks(kind, rows, columns)).with_columns(pl.all().round(6)).write_parquet(draft)
    elif path.suffix == ".gz":
        with open(path.with_suffix(""), "rb") as plain, gzip.open(draft, "wb", compresslevel=4) as packed:
            shutil.copyfileobj(plain, packed)
    else:
        with open(draft, "wb") as stream:
            for number, table in enumerate(blocks(kind, rows, columns)):
                table.write_csv(stream, include_header=not number, float_precision=6)
    draft.replace(path)


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
