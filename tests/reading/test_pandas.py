"""A table that pandas wrote, in any of its usual dialects and types, gives the fit of the DataFrame itself."""

import csv

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import linfit

pytestmark = pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")

WRITERS = {
    "index": lambda frame, path: frame.to_csv(path),
    "european": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
    "tabs": lambda frame, path: frame.to_csv(path, sep="\t", index=False, na_rep="NA", lineterminator="\r\n"),
    "quoted": lambda frame, path: frame.to_csv(path, index=False, quoting=csv.QUOTE_ALL, encoding="utf-8-sig"),
    "packed": lambda frame, path: frame.to_csv(path, quoting=csv.QUOTE_NONNUMERIC, compression="xz"),
    "parquet": lambda frame, path: frame.rename_axis("case").to_parquet(path, index=True, row_group_size=25),
    "folder": lambda frame, path: frame.to_parquet(path, partition_cols=["site"]),
    "feather": lambda frame, path: frame.to_feather(path, chunksize=25),
    "stata": lambda frame, path: frame.to_stata(path, version=118),
    "excel": lambda frame, path: frame.to_excel(path),
}


def some_frame(seed):
    chance = np.random.default_rng(seed)
    count = 60
    size = pd.Series(chance.normal(0, 1000, count)).mask(chance.random(count) < 0.1)
    moments = pd.Timestamp("2020-01-01") + pd.to_timedelta(chance.integers(0, 9000, count), "h")
    return pd.DataFrame(
        {
            "size": size.astype(chance.choice(["float64", "Float64"])),
            "visits": pd.Series(chance.integers(0, 99, count)).astype(chance.choice(["int8", "Int32", "float32"])),
            "site": pd.Series(chance.choice(["a, b", "Zürich", "None"], count)).astype(
                chance.choice(["object", "category"])
            ),
            "day": moments if seed % 2 else moments.normalize(),
            "y": chance.normal(5, 1, count),
        }
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("writer", WRITERS)
def test_the_fit_is_the_dataframes(tmp_path, writer, seed):
    frame = some_frame(seed)
    WRITERS[writer](frame, tmp_path / "d.xlsx")  # formats are told by their content
    expected = linfit.fit(frame, target="y").coefficients
    assert len(expected) == 6
    assert linfit.fit(tmp_path / "d.xlsx", target="y").coefficients == approx(expected, rel=1e-8)
