"""Errors over time, errors that rest on single clusters, and the tests of instruments under them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from records import by_term


@pytest.fixture
def panel(cli, chunked):
    chunked(3000)
    random = np.random.default_rng(8)
    frame = pd.DataFrame({"firm": np.repeat(np.arange(40), 12), "year": np.tile(np.arange(2000, 2012), 40)})
    frame[["x", "z", "v"]] = random.normal(size=(480, 3)) + random.normal(size=(40, 3))[frame.firm]
    frame["p"] = frame.z + frame.v + random.normal(size=480)
    frame["y"] = frame.x + frame.p + random.normal(size=480) + random.normal(size=40)[frame.firm]
    frame = frame.sample(400, random_state=0)
    frame.to_csv("d.csv", index=False)
    return frame


@pytest.mark.parametrize("unit", ["--unit firm", ""])
def test_newey_west_and_driscoll_kraay_by_their_definition(cli, panel, unit):
    fit = smf.ols("y ~ x", panel).fit()
    scores = fit.model.exog * fit.resid.to_numpy()[:, None]
    years, firms = panel.year.to_numpy(), panel.firm.to_numpy() * bool(unit)
    kernel = np.maximum(1 - np.abs(years - years[:, None]) / 4, 0) * (firms == firms[:, None])
    bread = fit.normalized_cov_params.to_numpy()
    expected = bread @ scores.T @ kernel @ scores @ bread * 399 / 398 * 12 / 11
    record = cli.fit(f"d.csv -t y -x x --se hac --lags 3 --time year {unit}")
    assert list(by_term(record, "std_error").values()) == approx(np.sqrt(expected.diagonal()))


def test_the_files_order_must_be_that_of_its_dates(cli, panel):
    series = panel[["x", "y"]].assign(day=pd.date_range("2020-01-01", periods=400))
    line = "- -t y -x x --se hac"
    expected = by_term(cli.fit(line, stdin=series.to_csv(index=False)), "std_error")
    assert by_term(cli.fit(line, stdin=series[::-1].to_csv(index=False)), "std_error") == approx(expected)
    shuffled = series.sort_index().to_csv(index=False)
    assert "--time day" in cli.error(f"fit {line}", stdin=shuffled)
    assert by_term(cli.fit(f"{line} --time day", stdin=shuffled), "std_error") == approx(expected)
    cli.fit(f"{line} --as-is day", stdin=shuffled)


def test_years_may_repeat_only_between_groups(cli, panel):
    text = panel.sort_values(["firm", "year"]).to_csv(index=False)
    assert "--time year" in cli.error("fit - -t y -x x --se hac", stdin=text)
    assert len(cli.fit("- -t y -x x --se hac --by firm", stdin=text)["groups"]) == 40


@pytest.mark.parametrize("formula", ["y ~ x + d", "y ~ x + d | firm + year", "y ~ x + d + C(firm) + C(year)"])
@pytest.mark.parametrize("treated", ["firm == 3", "firm != 3"])
def test_one_cluster_gives_its_term_no_error(cli, panel, formula, treated):
    condition = treated + (" and year > 2005" if "year" in formula else "")
    panel.assign(d=1 * panel.eval(condition)).to_csv("d.csv", index=False)
    record = cli.fit(f"d.csv -f '{formula}' --cluster firm --test d=0")
    assert record["coefficients"]["d"]["std_error"] is record["tests"][0]["p_value"] is None
    assert record["coefficients"]["x"]["std_error"] > 0


@pytest.mark.parametrize(("treated", "warned"), [(3, True), (20, False)])
def test_few_clusters_give_a_warning(cli, panel, treated, warned):
    result = cli(f"fit d.csv -f 'y ~ I(firm < {treated} and year > 2005) | firm + year' --cluster firm --format csv")
    assert result.csv.std_error[0] > 0
    assert ("only a few clusters" in result.err) == warned


def test_one_row_gives_its_term_no_robust_error(cli, panel):
    panel.assign(d=np.eye(400)[7]).to_csv("d.csv", index=False)
    errors = by_term(cli.fit("d.csv -t y -x x,d --se hc1"), "std_error")
    assert errors["d"] is None
    assert errors["x"] > 0


def test_a_repaired_covariance_does_not_depend_on_units(cli):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 4)), columns=list("uvwy"))
    frame["a"], frame["b"] = np.divmod(np.arange(100), 10)
    one, other = (
        cli.fit("- -t y --cluster a,b", stdin=each.to_csv(index=False)) for each in (frame, frame.eval("u = 1000 * u"))
    )
    assert "not positive definite" in " ".join(one["notes"])
    assert by_term(one, "t") == approx(by_term(other, "t"))


@pytest.mark.parametrize("flag", ["--se hc1", "--se hc3", "--cluster firm"])
def test_the_first_stage_and_hansens_test(cli, panel, flag):
    record = cli.fit(f"d.csv -f 'y ~ x | p ~ z + v' {flag}")
    first = smf.ols("p ~ x + z + v", panel)
    clustered = "cluster" in flag
    robust = (
        first.fit(cov_type="cluster", cov_kwds={"groups": panel.firm}) if clustered else first.fit(cov_type=flag[5:])
    )
    stage = record["first_stage"]["p"]
    assert [stage["f"], stage["classical_f"]] == approx([fit.f_test("z, v").fvalue for fit in (robust, first.fit())])

    z, x, y = first.exog, np.column_stack([np.ones(400), panel.x, panel.p]), panel.y.to_numpy()
    scores = pd.DataFrame(z * (y - x @ list(by_term(record).values()))[:, None])
    sums = (scores.groupby(panel.firm.to_numpy()).sum() if clustered else scores).to_numpy()
    whitened = np.linalg.solve(np.linalg.cholesky(sums.T @ sums), z.T)
    assert record["hansen"]["statistic"] == approx(np.linalg.lstsq(whitened @ x, whitened @ y)[1][0])
    assert "sargan" not in record


@pytest.mark.parametrize(
    ("formula", "flags"),
    [
        ("I(0.1 + 0.7 * I(y > 0))", "--loss logistic"),
        ("I(y > 0)", "--loss logistic -w 'I(exp(z))'"),
        ("I(y^2)", "--loss poisson"),
    ],
)
def test_counts_that_are_not_whole_get_hc1_and_no_likelihood(cli, panel, formula, flags):
    line = f"d.csv -f '{formula} ~ x' {flags}"
    found, robust, classical = (cli.fit(f"{line} {more}") for more in ("", "--se hc1", "--se classical"))
    assert found["coefficients"] == robust["coefficients"] != classical["coefficients"]
    assert found["statistics"]["aic"] is found["statistics"]["log_likelihood"] is None


def test_the_clusters_own_indicators_have_no_error_among_many_terms(cli, panel):
    panel.assign(x=panel.x + 3 * panel.firm).query("firm < 8").to_csv("d.csv", index=False)
    errors = by_term(cli.fit("d.csv -f 'y ~ x + C(firm) + C(year)' --cluster firm"), "std_error")
    assert {name for name, error in errors.items() if error is None} == {
        "Intercept",
        *(f"firm[{n}]" for n in range(1, 8)),
    }


@pytest.mark.parametrize("absorbed", ["", "| firm + year"])
def test_an_instrument_in_one_cluster_gives_no_first_stage_test(cli, panel, absorbed):
    panel.assign(z=1 * panel.eval("firm == 3 and year > 2005")).to_csv("d.csv", index=False)
    record = cli.fit(f"d.csv -f 'y ~ 1 {absorbed} | p ~ z + v' --cluster firm")
    assert record["first_stage"]["p"]["f"] is None
    assert any("no test of the first stage" in each for each in record["notes"])


def test_a_repaired_covariance_gives_no_first_stage_test(cli):
    random = np.random.default_rng(21)
    frame = pd.DataFrame({"s": np.repeat(range(12), 10), "t": np.tile(range(10), 12)})
    frame[["z1", "z2", "p", "y"]] = random.normal(size=(4, 120)).T
    record = cli.fit("- -f 'y ~ 1 | p ~ z1 + z2' --cluster s,t", stdin=frame.to_csv(index=False))
    assert record["first_stage"]["p"]["f"] is None


def test_a_year_and_its_months_are_one_time(cli, panel):
    series = panel[["x", "y"]].head(60).reset_index(drop=True)
    expected = by_term(cli.fit("- -t y -x x --se hac", stdin=series.to_csv(index=False)), "std_error")
    series = series.assign(year=2010 + series.index // 12, month=1 + series.index % 12)
    assert by_term(cli.fit("- -t y -x x --se hac", stdin=series.to_csv(index=False)), "std_error") == expected
    shuffled = series.sort_values("x").to_csv(index=False)
    remedy = "--time 'I(1000*year + month)'"
    assert remedy in cli.error("fit - -t y -x x --se hac", stdin=shuffled)
    assert by_term(cli.fit(f"- -t y -x x --se hac {remedy}", stdin=shuffled), "std_error") == approx(expected)
