"""What the rows determine: the rank of absorbed effects, reference levels, and new rows that are estimable."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from sklearn.metrics import log_loss, roc_auc_score

import linfit


@pytest.fixture
def panel(cli):
    random = np.random.default_rng(2)
    frame = pd.DataFrame({"unit": np.repeat(np.arange(30), 8), "year": np.tile(np.arange(1, 9), 30)})
    frame["born"] = frame.unit % 10
    frame["age"] = frame.year - frame.born + 30
    frame["treat"] = 1 * (frame.unit < 12)
    frame[["x", "y"]] = random.normal(size=(240, 2))
    frame.to_csv("d.csv", index=False)
    return frame


@pytest.mark.parametrize("seed", range(12))
def test_absorbed_effects_use_the_rank_of_their_indicators(seed):
    random = np.random.default_rng(seed)
    a, b, c = random.integers(random.integers(3, 9, 3), size=(60, 3)).T
    pool = [a, b, c, a + b, a // 2, 10 * a + c, 10 * b + c, 10 * a + b, 10 * (a // 2) + b, a - c + 10]
    factors = {f"f{j}": np.tile(pool[j], 2) for j in random.choice(len(pool), random.integers(3, 6), replace=False)}
    frame = pd.DataFrame({**factors, "x": random.normal(size=120), "y": random.normal(size=120)})
    indicators = pd.get_dummies(frame[list(factors)].astype(str)).to_numpy(float)
    model = linfit.fit(frame, target="y", absorb=list(factors))
    assert model.record["statistics"]["df_residual"] == 119 - np.linalg.matrix_rank(indicators)

    new = frame.apply(lambda column: np.append(column[:10], random.choice(column, 40)))
    rows = pd.get_dummies(pd.concat([frame, new])[list(factors)].astype(str)).to_numpy(float)[120:]
    estimable = np.abs(rows - rows @ np.linalg.pinv(indicators) @ indicators).max(axis=1) < 1e-9
    assert model.predict(new).prediction.notna().tolist() == estimable.tolist()


@pytest.mark.parametrize("terms", ["x | age + year + born", "x + age + year + born", "x + age | year + born"])
def test_a_row_that_breaks_a_dependence_gets_no_prediction(cli, panel, terms):
    cli(f"fit d.csv -f 'y ~ {terms}' --save m.json")
    text = "x,year,born,age\n0,4,2,32\n0,4,2,31\n"
    assert cli("predict m.json -", stdin=text).csv.prediction.isna().tolist() == [False, True]
    assert "line 3" in cli.error("predict m.json - --missing error", stdin=text)


def test_a_penalty_settles_a_constant_term(cli, panel):
    cli("fit d.csv -t y -x x,treat --where 'treat == 0' --ridge 1 --save m.json")
    assert cli("predict m.json d.csv").csv.prediction.notna().all()


@pytest.mark.parametrize("terms", ["treat:C(year) | unit + year", "treat:C(year) + C(unit) + C(year)"])
def test_an_event_study_is_measured_from_its_reference(cli, panel, terms):
    expected = smf.ols("y ~ treat * C(year, Treatment(4))", panel).fit().params.filter(like="treat:")
    record = cli.fit(f"d.csv -f 'y ~ {terms}' --reference year=4")
    found = {name: row for name, row in record["coefficients"].items() if "treat" in name}
    assert [row["estimate"] for row in found.values()] == approx(expected.tolist())
    assert all(row["estimable"] for row in found.values())


def test_a_table_keeps_different_references_apart(cli, panel):
    for name, level in (("a", 1), ("b", 2)):
        cli(f"fit d.csv -f 'y ~ x + C(year)' --reference year={level} --save {name}.json")
    found = cli("table a.json b.json --format csv").csv.query("statistic == 'estimate'").set_index("term")
    assert found.loc[["year[3] vs 1", "year[3] vs 2", "x"], ["a", "b"]].notna().to_numpy().tolist() == [
        [True, False],
        [False, True],
        [True, True],
    ]


@pytest.mark.parametrize("levels", [2, 4])
def test_separation_names_a_reference_level_with_no_events(cli, panel, levels):
    group = panel.unit % levels
    panel.assign(g=[f"g{each}" for each in group], y=1 * (panel.y > 0) * (group > 0)).to_csv("d.csv", index=False)
    message = cli.error("fit d.csv -t y -x x,g --loss logistic")
    assert "g[g0]" in message
    assert "g[g1]" not in message


def test_an_effect_for_each_small_level_is_not_advised_under_logistic_loss(cli, panel):
    assert "C(unit)" not in cli.error("fit d.csv -f 'I(y > 0) ~ x | unit' --loss logistic", status=2)
    panel.assign(y=panel.year % 2).to_csv("d.csv", index=False)
    assert "biased" in cli("fit d.csv -f 'y ~ x + C(unit)' --loss logistic").err


def test_held_out_trials_each_count(cli, panel):
    panel = panel.assign(k=np.minimum(panel.born, panel.year))
    panel.to_csv("d.csv", index=False)
    record = cli.fit("d.csv -f 'I(k / year) ~ x + born' -w year --loss logistic --holdout 'treat == 1' --save m.json")
    rows = cli("predict m.json d.csv").csv.query("treat == 1")
    both = (np.repeat([1, 0], len(rows)), np.tile(rows.prediction, 2))
    trials = np.append(rows.k, rows.year - rows.k)
    assert record["holdout"]["auc"] == approx(roc_auc_score(*both, sample_weight=trials))
    assert record["holdout"]["log_loss"] == approx(log_loss(*both, sample_weight=trials))


def test_means_of_a_rate_give_their_exposure(cli, panel):
    assert (
        "an exposure of 4.5."
        in cli("fit d.csv -f 'born ~ C(treat)' --loss poisson --offset 'log(year)' --means treat").out
    )


def test_a_slope_beside_its_product_is_measured_from_the_reference_too(cli, table):
    table.query("h == 'no' or g != 'north'").to_csv("part.csv", index=False)
    groups = cli.fit("part.csv -f 'y ~ a*g + b' --by h --test a=1")["groups"]
    assert {name for name, row in groups["yes"]["coefficients"].items() if row["estimable"]} == {"b"}
    assert "tests" in groups["no"] and "tests" not in groups["yes"]
    cli("fit t.csv -f 'y ~ a*g + b' --save one.json")
    cli("fit t.csv -f 'y ~ a*g + b' --reference g=west --save two.json")
    shown = cli("table one.json two.json --format markdown").out
    assert "a vs north" in shown and "a vs west" in shown and "b vs" not in shown
