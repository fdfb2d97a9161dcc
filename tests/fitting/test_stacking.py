"""Groups that are fitted in stacks get what the general steps would give them."""

import csv
import io
import json
import math

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import linfit
from linfit.estimation import refinement
from linfit.fitting import stacking
from linfit.report.tidy import as_csv

AWKWARD = ["few", "saturated", "dependent", "collinear", "exact", "flat", "no reference", "unused", "tiny", "binary"]


@pytest.fixture
def table(cli, chunked, monkeypatch):
    """A dozen ordinary groups, and one of each awkward kind. They count as too many to refine."""
    chunked(2000)
    monkeypatch.setattr(refinement, "GROUP_CELLS", 1e8)
    monkeypatch.setattr(stacking, "STACK_CELLS", 100)
    monkeypatch.setattr("linfit.summary.typical.FEW_GROUPS", 0)
    random = np.random.default_rng(0)
    groups = {}
    for label in [*map(str, range(12)), *AWKWARD]:
        rows = {"few": 2, "saturated": 3}.get(label, random.integers(12, 30))
        x, z, y = random.normal(size=(3, rows))
        level = np.resize(["u", "v", "w"], rows)
        groups[label] = pd.DataFrame({"g": label, "x": x + 3, "z": 50 * z, "c": level, "y": y + x, "w": np.exp(z)})
    groups["dependent"]["z"] = 2 * groups["dependent"].x
    groups["collinear"]["z"] = groups["collinear"].eval("x + z / 1e4")
    groups["exact"]["y"] = groups["exact"].eval("x - z")
    groups["flat"]["y"] = 0.1
    groups["no reference"]["c"] = groups["no reference"].c.replace("u", "v")
    groups["unused"]["y"] = np.nan
    groups["tiny"]["x"] *= 1e-150
    groups["binary"]["y"] = (groups["binary"].x > 3) * 1.0
    groups["3"].loc[0, "y"] = np.nan
    groups["4"].loc[0, "w"] = 0
    frame = pd.concat(groups.values()).sample(frac=1, random_state=0)
    frame.to_csv("d.csv", index=False)
    return frame


def assert_alike(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for key in expected.keys() - {"seconds"}:
            assert_alike(found[key], expected[key])
    else:
        assert found == (pytest.approx(expected, rel=1e-9, abs=1e-13) if isinstance(expected, float) else expected)


@pytest.mark.parametrize(
    "model", ["-f 'y ~ x + z'", "-f 'y ~ x + z + c' -w w --level 0.8", "-f 'y ~ x + z - 1' -w w --where 'x > 2'"]
)
@pytest.mark.parametrize("errors", ["", "--se hc1", "--se hc3"])
def test_stacks_give_the_results_and_predictions_of_single_fits(cli, table, model, errors):
    """A trace needs each group's own run. The groups of a stack share their seconds."""
    command = f"d.csv {model} --by g {errors}"
    found = cli.fit(f"{command} --save stacked.json")
    expected = cli.fit(f"{command} --save general.json --trace t.csv")
    assert len({found["groups"][str(label)]["solver"]["seconds"] for label in range(12)}) == 1
    assert_alike(found, expected)
    pd.testing.assert_frame_equal(*(cli(f"fit {command} --format csv {more}").csv for more in ("", "--trace t.csv")))
    table[table.g.str.isdigit()].assign(x=lambda rows: rows.x + 1).to_csv("new.csv", index=False)
    first, second = (cli(f"predict {name}.json new.csv --interval prediction") for name in ("stacked", "general"))
    pd.testing.assert_frame_equal(first.csv, second.csv, rtol=1e-9)
    assert first.err == second.err


def test_stacks_agree_with_statsmodels(cli, table):
    found = cli("fit d.csv -f 'y ~ x + z' --by g --format csv").csv
    for label in "012345":
        expected = smf.ols("y ~ x + z", table[table.g == label]).fit()
        figures = found[found.group == label][["estimate", "std_error", "p_value"]].to_numpy()
        assert figures == pytest.approx(np.column_stack([expected.params, expected.bse, expected.pvalues]), rel=1e-10)


def test_each_group_counts_its_own_rows(cli, table):
    table.loc[table.index == 5, "g"] = None
    table.loc[table.g == "7", "z"] = -99
    table.to_csv("d.csv", index=False)
    record = cli.fit("d.csv -f 'y ~ x' -w w --by g --where 'z > -40' --holdout 'x > 4'")
    assert "7" not in record["groups"]
    for label in "0345":
        rows = table[table.g == label]
        passed = rows[rows.z > -40]
        kept = passed[passed.x <= 4]
        assert record["groups"][label]["rows"] == {
            "read": len(rows),
            "used": (kept.y.notna() & (kept.w > 0)).sum(),
            "missing": kept.y.isna().sum(),
            "zero_weight": (kept.w == 0).sum(),
            "filtered": len(rows) - len(passed),
            "held_out": len(passed) - len(kept),
        }


def test_every_group_has_its_trace(cli, table):
    cli.fit("d.csv -f 'y ~ x + z' --by g --trace t.csv")
    assert set(pd.read_csv("t.csv").group) >= set(map(str, range(12)))


def test_csv_written_by_columns_is_what_the_csv_module_writes():
    random = np.random.default_rng(0)
    numbers = (random.normal(size=9000) * 10.0 ** random.integers(-12, 20, 9000)).tolist()
    numbers += [0.0, -0.0, 3.0, 1e-4, 0.1, math.nan, math.inf]
    texts = ["a", 'say "b"', "c,d", "e\nf", "", " é "]
    rows = [[texts[row % 6], number, row if row % 2 else None] for row, number in enumerate(numbers)]
    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows([a, b if math.isfinite(b) else "", c] for a, b, c in rows)
    assert b"".join(as_csv(rows)).decode() == expected.getvalue()


def test_the_json_of_many_groups_is_that_of_their_records(cli):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"g": [f'"{each}" é' for each in range(150)] * 6, "x": random.normal(size=900)})
    frame.assign(y=random.normal(size=900) * 1e-5).iloc[:-2].to_csv("d.csv", index=False)
    found = cli.fit("d.csv -t y --by g --save m.json")
    assert json.dumps(found) == json.dumps(linfit.load("m.json").record)


@pytest.mark.parametrize("digits", ["", "--digits 9"])
def test_the_csv_of_many_groups_has_each_ones_own_fit(cli, monkeypatch, digits):
    monkeypatch.setattr(refinement, "GROUP_CELLS", 1e8)
    monkeypatch.setattr("linfit.fitting.fit_csv.MOST_GROUPS", 64)
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.repeat(np.arange(300), 8), "x": random.normal(size=2400)})
    frame["y"] = frame.g * frame.x + random.normal(size=2400)
    frame.drop(index=range(81, 88)).to_csv("d.csv", index=False)
    found = cli(f"fit d.csv -t y --by g --format csv {digits}").csv
    assert list(found.group.unique()) == list(range(300))
    assert list(found[found.term.isna()].group) == [10]
    for label, rows in found.dropna(subset="term").groupby("group"):
        assert list(rows.term) == ["Intercept", "x"]
        own = frame[frame.g == label]
        assert list(rows.estimate) == pytest.approx(np.polyfit(own.x, own.y, 1)[::-1], rel=1e-8, abs=1e-9)
