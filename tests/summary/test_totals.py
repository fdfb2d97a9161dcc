"""Rows of totals, subtotals and averages are left out, and rows that are only named so are kept."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import by_term

import linfit


@pytest.fixture
def firms(cli, chunked, monkeypatch):
    chunked(200)
    monkeypatch.setattr("linfit.summary.total_survey.CHUNK_BYTES", 200)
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


def with_subtotals(firms, label, above=False, **cells):
    firms = firms.assign(region=np.repeat(["east", "west", "north", "south"], 6))
    pairs = [(rows, summed(rows, label.format(name), **cells)) for name, rows in firms.groupby("region", sort=False)]
    return pd.concat([each for pair in pairs for each in (pair[::-1] if above else pair)], ignore_index=True)


@pytest.mark.parametrize("label", ["{} Total", "Total", "{}合計", "{} 集計", "소계", "Tot. {}", "Year {}", "{}", ""])
@pytest.mark.parametrize("grand", [None, "Grand Total", "World"])
@pytest.mark.parametrize("above", [False, True])
def test_subtotals_under_any_name(cli, firms, label, grand, above):
    blocks = [with_subtotals(firms, label, above), *([summed(firms, grand)] if grand else [])]
    check(cli, pd.concat(blocks), firms, 4 + bool(grand))


@pytest.mark.parametrize("label", ["{} Total", "Total"])
def test_cells_that_only_read_like_labels_do_not_hide_subtotals(cli, firms, label):
    firms.loc[[2, 8, 20], "firm"] = ["All Saints", "Total Wine", "Mean Bean"]
    firms["rating"] = np.tile(["Good", "Average", "Poor"], 8)
    check(cli, pd.concat([with_subtotals(firms, label), summed(firms, "Grand total")]), firms, 5)


def test_a_label_in_a_late_column_beside_many_ratios(cli, firms):
    frame = pd.concat([firms[:12], summed(firms[:12], "Subtotal"), firms[12:]], ignore_index=True)
    ratios = np.random.default_rng(0).uniform(2, 9, (len(frame), 5)).round(2)
    words = pd.DataFrame(dict.fromkeys(["company", "trade", "continent"], "some words"), frame.index)
    check(cli, pd.concat([words, frame, pd.DataFrame(ratios).add_prefix("r")], axis=1), firms, 1)


def test_subtotals_in_a_sorted_table(cli, firms):
    check(cli, with_subtotals(firms, "{} Total").sort_values("y"), firms, 4)


def test_subtotals_of_rows_that_were_cut_out_are_refused_with_one_remedy(cli, firms):
    frame = with_subtotals(firms, "{} Total").drop(index=[1, 8, 15, 22])
    frame.to_csv("d.csv", index=False)
    remedy = re.search("--where '.*?'", cli.error("fit d.csv -t y -x x"))[0]
    check(cli, frame, firms.drop(index=[1, 7, 13, 19]), 0, remedy)


def test_too_many_nameless_subtotals_to_check_are_refused(cli, firms, monkeypatch):
    monkeypatch.setattr("linfit.summary.subtotals.SEARCHED_ROWS", 15)
    frame = with_subtotals(firms, "{}")
    frame.to_csv("d.csv", index=False)
    assert "line 8: this row is the sum" in cli.error("fit d.csv -t y -x x")
    check(cli, frame, frame, 0, "--as-is firm")
    check(cli, with_subtotals(firms, "Total"), firms, 4)


@pytest.mark.parametrize("label", ["Ø", "Media", ""])
def test_a_last_row_of_means_under_any_name(cli, firms, label):
    check(cli, pd.concat([firms, summed(firms, label, "mean")]), firms, 1)


def test_a_block_of_statistics(cli, firms):
    described = firms[["x", "y"]].describe().round(2).rename_axis("firm").reset_index()
    check(cli, pd.concat([firms, described]), firms, 8)
    frame = pd.concat([firms, summed(firms, "Min", "min"), summed(firms, "Max", "max")])
    frame.to_csv("d.csv", index=False)
    check(cli, frame, firms, 0, re.search("--where '.*?'", cli.error("fit d.csv -t y -x x"))[0])
    firms.loc[23, "firm"] = "Max"
    check(cli, firms, firms, 0)


def test_no_table_of_small_counts_and_no_series_loses_a_row():
    random = np.random.default_rng(1)
    fibonacci = np.array([1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233])
    frames = [pd.DataFrame({"x": fibonacci[:-1], "y": fibonacci[1:]})]
    for _ in range(150):
        counts = random.poisson(random.choice([0.7, 3, 40]), (random.integers(6, 30), 2))
        rating = random.choice(["Good", "Average", "Poor"], len(counts))
        frames.append(pd.DataFrame(counts, columns=["x", "y"]).assign(rating=rating))
    for frame in frames:
        assert linfit.fit(frame, target="y", features="x").record["rows"]["used"] == len(frame)


@pytest.mark.parametrize("level", ["average", "MIN", "All Wheel Drive", "OVERALL", "All About {}"])
@pytest.mark.parametrize("seed", range(3))
def test_a_frequent_level_among_skewed_and_sorted_counts_is_data(level, seed):
    random = np.random.default_rng(seed)
    counts = np.floor(np.exp(random.normal(0, 1, (1500, 1)) + random.normal(0, 2, (1500, 8))))
    frame = pd.DataFrame(counts).add_prefix("c").sort_values(["c0", "c1"])
    frame.insert(0, "kind", [level.format(row) if random.random() < 0.3 else "other" for row in range(1500)])
    assert linfit.fit(frame, target="c0", features="c1").record["rows"]["used"] == 1500


def test_totals_of_one_kind_of_rows_in_a_long_table(cli, firms):
    firms = firms.assign(region=np.tile([2020, 2021, 2022], 8), flow=np.repeat(["in", "out"], 12))
    totals = [summed(rows, "Total", region=year, flow="in") for year, rows in firms[:12].groupby("region")]
    check(cli, pd.concat([firms, *totals]), firms, 3)
    assert 'totals or averages ("Total")' in cli("fit d.csv -t y -x x").err


def test_metrics_leave_totals_out_and_predictions_keep_their_rows(cli, firms):
    firms.to_csv("d.csv", index=False)
    cli.fit("d.csv -t y -x x --save m.json")
    clean = cli("predict m.json d.csv --metrics -").json
    text = with_subtotals(firms, "{} Total").to_csv(index=False)
    assert cli("predict m.json - --metrics -", stdin=text).json == approx(clean)
    assert cli("predict m.json - --metrics e.json", stdin=text).csv.prediction.count() == 28
    assert json.loads(Path("e.json").read_text()) == approx(clean)
