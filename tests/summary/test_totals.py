"""Rows of totals, subtotals and averages are left out, and rows that are only named so are kept."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import by_term

import linfit


@pytest.fixture
def firms(cli, chunked):
    chunked(200)
    random = np.random.default_rng(5)
    frame = pd.DataFrame({"firm": [f"firm {row}" for row in range(24)], "region": np.repeat(["east", "west"], 12)})
    frame["x"] = random.integers(10, 90, 24)
    frame["y"] = (2 * frame.x + random.normal(0, 9, 24)).round(1)
    return frame


def summed(frame, label, how="sum", **cells):
    return pd.DataFrame([{"firm": label, **cells, **frame[["x", "y"]].agg(how).round(2)}])


def check(cli, frame, clean, totals, options=""):
    frame.to_csv("d.csv", index=False)
    found = cli.fit(f"d.csv -t y -x x {options}")
    assert found["rows"].get("totals", 0) == totals
    assert list(by_term(found).values()) == approx(np.polyfit(clean.x, clean.y, 1)[::-1])


@pytest.mark.parametrize("place", [0, 7, 24])
@pytest.mark.parametrize(("label", "how"), [("Total", "sum"), ("All firms", "sum"), ("Summe", "sum"), ("Mean", "mean")])
def test_one_row_anywhere(cli, firms, place, label, how):
    check(cli, pd.concat([firms[:place], summed(firms, label, how), firms[place:]]), firms, 1)


def test_subtotals_under_a_condition(cli, firms):
    blocks = [pd.concat([rows, summed(rows, "Subtotal", region=name)]) for name, rows in firms.groupby("region")]
    frame = pd.concat([*blocks, summed(firms, "Grand total")])
    check(cli, frame, firms, 3)
    check(cli, frame, firms[12:], 3, "--where \"region == 'west'\"")


def test_a_total_for_each_year_of_a_long_table(cli, firms):
    firms = firms.assign(region=np.tile([2020, 2021, 2022], 8))
    totals = [summed(rows, "Total", region=year) for year, rows in firms.groupby("region")]
    check(cli, pd.concat([firms, *totals]), firms, 3)


@pytest.mark.parametrize("name", ["Total", "Total SA", "Mean Bean", "All Saints"])
def test_a_firm_of_such_a_name_is_data(cli, firms, name):
    firms.loc[23, "firm"] = name
    check(cli, firms, firms, 0)


def test_as_is_and_a_condition_keep_a_total(cli, firms):
    frame = pd.concat([firms, summed(firms, "Total")])
    check(cli, frame, frame, 0, "--as-is firm")
    check(cli, frame, frame, 0, "--where \"firm == 'Total' or x > 0\"")


def test_a_total_that_does_not_add_up_is_refused(cli, firms):
    frame = pd.concat([firms[2:], summed(firms, "Total")])
    frame.to_csv("d.csv", index=False)
    assert """--where 'firm != "Total"'""" in cli.error("fit d.csv -t y -x x")
    check(cli, frame, firms[2:], 0, """--where 'firm != "Total"'""")


def test_in_a_pipe_a_frame_and_several_files(cli, firms):
    frame = pd.concat([firms, summed(firms, "Total")])
    assert cli.fit("- -t y -x x", stdin=frame.to_csv(index=False))["rows"]["used"] == 24
    assert linfit.fit(frame, target="y", features="x").record["rows"]["used"] == 24
    for name, rows in firms.groupby("region"):
        pd.concat([rows, summed(rows, "Total")]).to_parquet(f"{name}.parquet", index=False)
    assert cli.fit("east.parquet west.parquet -t y -x x")["rows"]["totals"] == 2


def test_no_random_table_loses_a_row():
    random = np.random.default_rng(0)
    for _ in range(150):
        shape = random.integers(5, 9), random.integers(2, 5)
        frame = pd.DataFrame(random.normal(random.choice([0, 3]), 2, shape).round(random.choice([1, 3, 15])))
        assert linfit.fit(frame.add_prefix("c"), target="c0").record["rows"]["used"] == len(frame)
