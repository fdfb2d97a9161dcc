"""No figure is more certain than the numbers allow."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import by_term, column

import linfit


@pytest.mark.parametrize("more", ["", "-s sgd", "-w w", "--loss poisson"])
@pytest.mark.parametrize("level", [0, 1e9])
def test_errors_that_are_zero_by_construction_are_null(cli, table, more, level):
    table.assign(y=table.y + (0 if "poisson" in more else level)).to_csv("t.csv", index=False)
    result = cli(
        f"fit t.csv -t y -x g --cluster g --anova --test 'g[west] = 0' --means g {more} --format json --save m.json"
    )
    record = result.json
    assert np.isnan([column(record, key) for key in ("std_error", "t", "p_value", "lower")]).all()
    assert record["anova"]["g"]["p_value"] is record["tests"][0]["p_value"] is record["statistics"]["f_p_value"] is None
    assert record["means"]["g"]["levels"]["west"]["std_error"] is None
    assert "zero by construction" in result.err
    assert cli("predict m.json --at g=west --interval confidence").csv.lower.isna().all()


def test_a_joint_test_on_too_few_clusters_is_null_and_other_errors_stay(cli, table):
    result = cli("fit t.csv -t y -x a,site --cluster site --anova --format json")
    assert result.json["anova"]["site"]["f"] is None
    assert result.json["anova"]["a"]["f"] == approx(by_term(result.json, "t")["a"] ** 2)
    assert re.search(r'errors of .*"site\[s1\]".* are undefined', result.err)


def test_a_level_of_one_row_has_no_robust_error(cli):
    record = cli.fit("- -t y --se hc1", stdin="g,y\na,1\nb,2\nb,5\nb,3\n")
    assert by_term(record, "std_error")["Intercept"] is None
    assert by_term(record, "std_error")["g[b]"] is None


def test_the_report_names_the_cluster_column_and_clusters_of_one_row(cli, table):
    table.rename_axis("person").to_csv("t.csv")
    result = cli("fit t.csv -t y -x a --cluster person")
    assert "clustered by person (240)" in result.out
    assert 'every cluster of "person" is one row' in result.err


@pytest.mark.parametrize("seed", range(8))
def test_a_term_is_estimable_exactly_if_no_change_of_the_others_makes_up_for_it(cli, seed):
    random = np.random.default_rng(seed)
    x = random.integers(-9, 9, (30, 4)) + 1000 * (seed % 2)
    dependent = x @ (random.integers(-2, 3, 4) * (random.random(4) < 0.6)) + 3 * (seed % 3 == 0)
    frame = pd.DataFrame(np.column_stack([x, dependent]), columns=list("abcde")).assign(y=random.normal(size=30))
    record = cli.fit("- -t y", stdin=frame.to_csv(index=False))
    full = np.column_stack([np.ones(30), x, dependent])
    expected = [np.linalg.matrix_rank(np.delete(full, j, axis=1)) < 5 for j in range(5)]
    assert list(by_term(record, "estimable").values()) == expected


def test_tables_mark_what_is_not_estimable_and_tests_refuse_it(cli, table):
    table.assign(size=table.g.map({"north": 1, "south": 4, "west": 6})).to_csv("t.csv", index=False)
    line = "fit t.csv -f 'y ~ size + g + a'"
    result = cli(line)
    assert "size †" in result.out and "\na †" not in result.out
    assert 'not estimable: "Intercept", "size"' in result.err
    assert "not estimable" in cli.error(f"{line} --test size")
    found = cli(f"{line} --test '5*size + g[west]' --format json").json["tests"][0]["estimate"]
    assert found == approx(by_term(cli.fit("t.csv -f 'y ~ g + a'"))["g[west]"])
    assert cli(f"{line} --anova --se hc1 --format json").json["anova"]["size"]["f"] is None


@pytest.mark.parametrize(
    "options",
    [
        "-s sgd",
        "-s gd --tol 1e-4",
        "-s adam --tol 1e-9 --ridge 5",
        "-s cd --lasso 0.1 --tol 1e-5",
        "-s sgd --loss poisson",
        "-s gd --loss huber --tol 1e-5",
    ],
)
def test_every_digit_that_an_iterative_fit_shows_is_right(cli, table, options):
    line = "fit t.csv -t y -x a,b,c"
    exact = by_term(cli(f"{line} {re.sub(r'-s [a-z]+|--tol [^ ]+', '', options)} --format json").json)
    out = cli(f"{line} {options}").out
    assert "gap certifies" in out
    for name, value in exact.items():
        mantissa, _, exponent = (shown := re.search(rf"(?m)^{name} +(\S+)", out)[1]).partition("e")
        unit = 10.0 ** (int(exponent or 0) - len(mantissa.partition(".")[2]))
        assert abs(float(shown) - value) <= unit or float(shown) == 0
    own = by_term(cli(f"{line} {options} --format json").json)["a"]
    assert f"{own:.6g}" in cli(f"{line} {options} --digits 6").out


def test_the_warning_and_the_table_give_one_variance_inflation(cli, table):
    table.assign(twin=table.a + 1e-6 * table.c).to_csv("t.csv", index=False)
    result = cli("fit t.csv -f 'y ~ poly(a, 2) + twin' --diagnostics")
    assert re.search(r"inflated up to (\S+) times", result.err)[1] in result.out.partition("VIF")[2].split()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ cell + x | id + t", {"se": "hc1"}),
        ("y ~ cell + x | id + t", {"se": "hac", "time": "t", "unit": "id"}),
        ("y ~ cell + x | id + t", {"se": "hc1", "loss": "poisson"}),
        ("y ~ shock + x | id", {"se": "hac", "time": "t"}),
        ("y ~ half + x | id + t", {"se": "hac", "time": "t"}),
        ("y ~ half + x | id + t", {"se": "hac", "time": "t", "loss": "poisson"}),
        ("y ~ half + x + C(id) + C(t)", {"se": "hac", "time": "t"}),
    ],
)
@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
def test_a_term_that_rests_on_one_row_or_time_has_no_error_beside_effects(formula, options):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"id": np.repeat(range(10), 12), "t": np.tile(range(12), 10), "x": random.normal(size=120)})
    frame = frame.assign(y=random.poisson(9, 120), shock=frame.t == 11).drop(index=[3, 17, 40])
    frame = frame.assign(cell=frame.shock & (frame.id == 0), half=frame.shock & (frame.id < 5)).astype(float)
    errors = linfit.fit(frame, formula=formula, **options).table().std_error
    assert np.isnan(errors[formula.split()[2]])
    assert errors["x"] > 0


def test_a_trend_that_is_out_of_order_is_no_series(cli, table):
    table.assign(t=table.a.rank().astype(int)).to_csv("t.csv", index=False)
    assert "--time t" in cli.error("fit t.csv -t y -x b,t --se hac")


def test_a_rate_with_its_exposure_as_the_weight_claims_no_likelihood(cli, table):
    counts = table.assign(n=np.random.default_rng(0).poisson(table.fold * 3))
    counts.to_csv("t.csv", index=False)
    exact = cli.fit("t.csv -f 'n ~ g' --loss poisson --offset 'log(fold)'")
    for loss in ("poisson", "negbin"):
        rate = cli.fit(f"t.csv -f 'I(n/fold) ~ g' --loss {loss} -w fold")
        assert rate["statistics"]["log_likelihood"] is rate["statistics"]["aic"] is None
        assert by_term(rate) == approx(by_term(exact))
        assert rate["model"]["std_errors"] == {"poisson": "classical", "negbin": "hc1"}[loss]
