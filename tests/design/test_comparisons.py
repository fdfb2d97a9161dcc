"""A condition keeps the rows that its author means, however the column stores its values."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(params=["d.csv", "d.parquet"])
def file(cli, request):
    rows = np.arange(40)
    frame = pd.DataFrame(
        {"y": rows**0.5, "x": rows % 7, "id": 2**60 + rows % 4, "share": (rows % 10 / 10 - 0.5).round(1).astype("f4")}
    )
    frame.to_csv("d.csv", index=False)
    frame.to_parquet("d.parquet")
    return request.param


def used(cli, line):
    return cli.fit(f"{line} -t y -x x")["rows"]["used"]


def test_a_long_id_is_compared_digit_by_digit(cli, file):
    assert used(cli, f"""{file} --where "id == '{2**60 + 1}'" """) == 10
    assert "in quotes" in cli.error(f"fit {file} -t y -x x --where 'id in (1, {2**60 + 1})'", status=2)


@pytest.mark.parametrize(("condition", "rows"), [("<= 0.3", 36), ("== -0.3", 4), ("in (0.1, 0.2)", 8), ("> 0.1", 12)])
def test_single_precision_meets_its_boundary(cli, file, condition, rows):
    assert used(cli, f"{file} --where 'share {condition}'") == rows


def test_codes_are_compared_as_text_once_they_are_categorical(cli):
    pd.DataFrame({"y": np.arange(60) ** 0.5, "x": np.arange(60), "code": [1, 2, 3] * 19 + ["X1"] * 3}).to_csv("c.csv")
    line = """c.csv --where "code != 'X1'" """
    assert "--categorical code" in cli.error(f"fit {line} -t y -x x")
    assert used(cli, f"{line} --categorical code") == 57
