"""Likelihood fits from the command line, against statsmodels and scikit-learn."""

import re
from decimal import Decimal, localcontext
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx
from records import by_term, column
from sklearn import metrics

import linfit


@pytest.fixture
def events(table):
    random = np.random.default_rng(5)
    predictor = (table.a - 50) / 12 + (table.g == "west")
    table["won"] = np.where(random.random(len(table)) < 1 / (1 + np.exp(-predictor)), "yes", "no")
    table["hit"] = (table.won == "yes") * 1
    table["trials"] = random.integers(1, 9, len(table))
    table["share"] = random.binomial(table.trials, 1 / (1 + np.exp(-predictor))) / table.trials
    table["n"] = random.poisson(table.w * np.exp(predictor / 2))
    table.to_csv("t.csv", index=False)
    return table


MODELS = {
    "classes": ("won", "--loss logistic", lambda rows: ("hit", sm.families.Binomial(), {})),
    "probit": ("won", "--loss probit", lambda rows: ("hit", sm.families.Binomial(sm.families.links.Probit()), {})),
    "shares": (
        "share",
        "--loss logistic -w trials",
        lambda rows: ("share", sm.families.Binomial(), {"var_weights": rows.trials}),
    ),
    "counts": (
        "n",
        "--loss poisson --offset 'log(w)'",
        lambda rows: ("n", sm.families.Poisson(), {"offset": np.log(rows.w)}),
    ),
}


def reference(kind, rows, terms="g + a + I(a**2)", **settings):
    target, family, more = MODELS[kind][2](rows)
    return smf.glm(f"{target} ~ {terms}", rows, family=family, **more).fit(tol=1e-13, **settings)


def line(kind):
    return f"t.csv -f '{MODELS[kind][0]} ~ g + poly(a, 2)' {MODELS[kind][1]}"


@pytest.mark.parametrize("kind", MODELS)
def test_the_report_its_tests_and_its_predictions(cli, events, chunked, kind):
    chunked(9000)
    record = cli.fit(f"{line(kind)} --anova --test 'g[south], g[west]' --save m.json --residuals r.csv")
    fit = reference(kind, events)
    for key, expected in (
        ("estimate", fit.params),
        ("std_error", fit.bse),
        ("p_value", fit.pvalues),
        ("lower", fit.conf_int()[0]),
    ):
        assert column(record, key) == approx(np.array(expected), rel=1e-6)
    statistics = record["statistics"]
    assert [statistics["deviance"], statistics["null_deviance"]] == approx([fit.deviance, fit.null_deviance])
    if kind == "probit":
        assert "ratios" not in record
    else:
        assert record["ratios"]["g[west]"]["estimate"] == approx(np.exp(fit.params["g[T.west]"]))
    assert record["anova"]["g"]["chi_squared"] == approx(reference(kind, events, "a + I(a**2)").deviance - fit.deviance)
    assert record["tests"][0]["chi_squared"] == approx(fit.wald_test(np.eye(5)[1:3], scalar=True).statistic, rel=1e-6)
    scored = cli("predict m.json t.csv --interval confidence").csv
    bounds = fit.get_prediction(events, offset=np.log(events.w) if kind == "counts" else None).summary_frame()
    assert scored.upper.tolist() == approx(bounds.mean_ci_upper.tolist(), rel=1e-6)
    residuals = np.genfromtxt("r.csv", delimiter=",", skip_header=1)[:, 2:]
    assert residuals[:, 0] == approx(np.array(fit.fittedvalues))
    assert residuals[:, 2] == approx(fit.get_influence(observed=False).hat_matrix_diag, rel=1e-6)


@pytest.mark.parametrize("kind", ["classes", "counts"])
def test_sandwich_errors_and_groups(cli, events, kind):
    assert column(cli.fit(f"{line(kind)} --se hc0"), "std_error") == approx(
        np.array(reference(kind, events, cov_type="HC0").bse), rel=1e-6
    )
    groups = {"groups": events.site.factorize()[0], "use_correction": False}
    clusters = events.site.nunique()
    expected = reference(kind, events, cov_type="cluster", cov_kwds=groups).bse * np.sqrt(clusters / (clusters - 1))
    assert column(cli.fit(f"{line(kind)} --cluster site"), "std_error") == approx(np.array(expected), rel=1e-6)
    found = cli.fit(f"{line(kind)} --by h")["groups"]["no"]
    assert column(found) == approx(np.array(reference(kind, events[events.h == "no"]).params), rel=1e-6)


def test_cross_validation_is_by_deviance(cli, events):
    found = cli.fit(f"{line('classes')} --fold-column fold")["cross_validation"]
    losses = [
        metrics.log_loss(rows.hit, reference("classes", events[events.fold != fold]).predict(rows))
        for fold, rows in events.groupby("fold")
    ]
    assert (found["deviance"], found["mse"]) == (approx(2 * np.mean(losses)), None)


def test_predictions_score_themselves(cli, events, chunked, monkeypatch):
    cli(f"fit {line('classes')} --save m.json")
    chunked(2000)
    result = cli("predict m.json t.csv")
    chance = result.csv.prediction
    expected = [
        metrics.log_loss(events.hit, chance),
        ((chance > 0.5) == events.hit).mean(),
        metrics.roc_auc_score(events.hit, chance),
    ]

    def figures(text):
        return list(map(float, re.search(r"log loss (.*), accuracy (.*), AUC (.*)\.", text).groups()))

    assert figures(result.err) == approx(expected, rel=1e-5)
    monkeypatch.setattr("linfit.inference.accuracy.MOST_SCORES", 10)
    assert figures(cli("predict m.json t.csv").err) == approx(expected, rel=1e-4)
    assert "only for its means" in cli.error("predict m.json t.csv --interval prediction")


def test_the_event_is_true_the_later_level_or_the_one_named(cli, events):
    def slope(target, **options):
        return linfit.fit(
            events.assign(t=target).sort_values("t"), "t", features="a", loss="logistic", **options
        ).coefficients["a"]

    usual = slope(events.hit)
    same = [
        slope(events.won),
        slope(events.hit == 1),
        slope(np.where(events.hit, "True", "false")),
        slope(events.hit + 1.0, event="2"),
    ]
    assert same == approx([usual] * 4)
    assert slope(events.won, event="no") == approx(-usual)


@pytest.mark.parametrize(
    ("text", "flags", "status", "words"),
    [
        ("1,a\n2,b\n3,a\n4,c\n", "logistic", 1, 'line 5: column "y" holds "c", a third class'),
        ("1,0\n2,1\n3,1.5\n", "logistic", 1, 'line 4: the target "y" is 1.5'),
        ("1,0\n2,-1\n3,2\n", "poisson", 1, 'line 3: the target "y" is -1'),
        ("1,a\n2,a\n3,a\n", "logistic", 1, "both classes"),
        ("1,1\n2,1\n3,1\n", "logistic", 1, "both classes"),
        ("1,0\n2,0\n3,0\n", "poisson", 1, "some count above 0"),
        ("1,0\n2,0\n3,1\n3,0\n4,1\n", "logistic", 1, 'told exactly from "x"'),
        ("1,a\n2,b\n3,a\n", "logistic --event c", 1, 'no level "c"'),
        ("1,0\n2,1\n", "poisson --event 1", 2, "--event needs --loss logistic"),
        ("1,0\n2,1\n", "gamma", 1, "numbers above 0"),
        ("1,0\n2,1\n", "logistic --bayes", 2, "--bayes does not go with --loss"),
        ("1,no\n2,yes\n3,no\n", "squared", 1, "--loss logistic"),
    ],
)
def test_a_target_or_a_pairing_that_makes_no_sense_is_refused(cli, text, flags, status, words):
    assert words in cli.error(f"fit - -t y --loss {flags}", status=status, stdin=f"x,y\n{text}")


def test_a_separated_group_is_skipped_and_a_ridge_fits_it(cli):
    text = "g,x,y\n" + "a,1,0\na,2,0\na,3,1\na,4,1\n" + "b,1,0\nb,2,1\nb,3,0\nb,4,1\n"
    groups = cli.fit("- -t y --by g --loss logistic", stdin=text)["groups"]
    assert [group["solver"]["status"] for group in groups.values()] == ["skipped", "converged"]
    assert 0 < by_term(cli.fit("- -t y --by g --loss logistic --ridge 1", stdin=text)["groups"]["a"])["x"] < 2


def test_warnings_of_overdispersion_and_of_zeros_and_ones_under_least_squares(cli, events):
    assert "overdispersion" not in cli(f"fit {line('counts')}").err
    assert "overdispersion" in cli("fit t.csv -f 'I(5*n) ~ a' --loss poisson").err
    assert "--loss logistic" in cli("fit t.csv -t hit -x a").err


@pytest.mark.parametrize("absorbed", ["", "--absorb h"])
def test_counts_that_vary_little_have_an_infinite_theta(cli, events, absorbed):
    events.assign(n=np.random.default_rng(0).binomial(8, 0.5, len(events))).to_csv("t.csv", index=False)
    line = f"t.csv -t n -x a {absorbed} --loss"
    found, poisson = cli.fit(f"{line} negbin --save m.json"), cli.fit(f"{line} poisson")
    assert found["statistics"]["theta"] is None and any("infinite" in each for each in found["notes"])
    assert column(found, "std_error") == approx(column(poisson, "std_error"))
    assert found["statistics"]["log_likelihood"] == approx(poisson["statistics"]["log_likelihood"])
    assert "Negative binomial" in str(linfit.load("m.json"))
    assert "deviance" in cli("predict m.json t.csv").err


@pytest.mark.parametrize("loss", ["negbin", "gamma"])
def test_nested_fits_are_tested_by_wald_or_by_their_dispersion(cli, events, loss):
    random = np.random.default_rng(0)
    events.assign(n=1 + random.poisson(events.w * random.gamma(1, 4, len(events)))).to_csv("t.csv", index=False)
    small, large = (cli.fit(f"t.csv -t n -x {x} --loss {loss} --save {x}.json") for x in ("a", "a,w"))
    (test,) = cli("table a.json a,w.json --format json").json["tests"]
    if loss == "negbin":
        assert test["chi_squared"] == approx(by_term(large, "t")["w"] ** 2)
    else:
        small, large = small["statistics"], large["statistics"]
        assert test["f"] == approx((small["deviance"] - large["deviance"]) / large["dispersion"])


def test_a_table_of_a_billion_observations_is_fitted_from_its_rows(cli):
    text = "e,y,n\n0,0,4e8\n0,1,1e8\n1,0,2e8\n1,1,3e8\n"
    line = "- -t y --frequency n --loss logistic"
    record = cli.fit(line, stdin=text)
    assert record["rows"]["observations"] == 10**9
    assert by_term(record)["e"] == approx(np.log(6))
    assert by_term(record, "std_error")["e"] == approx(np.sqrt((1 / 4 + 1 + 1 / 2 + 1 / 3) / 1e8))
    assert "too many to write out" in cli.error(f"fit {line} --diagnostics", stdin=text)
    assert re.search(r"line 3.*whole number", cli.error(f"fit {line}", stdin=text.replace("1e8", "0.5")))


@pytest.mark.parametrize("mean", [1_000, 100_000])
def test_theta_is_exact_for_large_counts_that_are_nearly_poisson(cli, mean):
    counts = (mean + np.sqrt(1.05 * mean) * np.resize([-1, 1], 20)).round().astype(int).tolist()
    record = cli.fit("- -f 'y ~ 1' --loss negbin", stdin="y\n" + "\n".join(map(str, counts)))

    def score(theta):
        with localcontext(prec=40):
            theta = Decimal(theta)
            total = sum(counts.count(y) * sum(1 / (theta + k) for k in range(y)) for y in set(counts))
            return total - len(counts) * (1 + mean / theta).ln()

    theta = record["statistics"]["theta"]
    assert score(theta * (1 - 1e-6)) > 0 > score(theta * (1 + 1e-6))


TALLY = "x,y,n\n0,0,30\n0,1,10\n1,0,15\n1,1,25\n2,0,0\n"


def test_a_table_of_counts_is_scored_folded_and_diagnosed_by_observation(cli):
    Path("t.csv").write_text(TALLY)
    line = "t.csv -t y --frequency n --loss probit"
    record = cli.fit(f"{line} --save m.json --diagnostics")
    assert sorted(row["line"] for row in record["diagnostics"]["influential"]) == [2, 3, 4, 5]
    assert "durbin_watson" not in record["diagnostics"]["findings"]
    assert f"log loss {record['statistics']['deviance'] / 160:.6g}, accuracy 0.6875" in cli("predict m.json t.csv").err
    report = cli(f"fit {line} --folds 5")
    assert "80 observations in 4 rows" in report.out and "1 row of frequency 0" in report.err


def test_nested_tables_of_counts_compare_as_their_rows_do(cli):
    Path("t.csv").write_text(TALLY)
    small, large = (
        cli.fit(f"t.csv -f '{formula}' --frequency n --save {name}.json")["statistics"]["sse"]
        for name, formula in (("a", "y ~ x - 1"), ("b", "y ~ x"))
    )
    (test,) = cli("table a.json b.json --format json").json["tests"]
    assert test["f"] == approx((small - large) / (large / 78))


def test_a_row_with_no_frequency_does_not_move_the_knots(cli):
    rows = "x,y,n\n" + "".join(f"{x},{x**2 % 7},{1 + x % 3}\n" for x in range(12))
    found, expected = (cli.fit("- -f 'y ~ ns(x, 3)' --frequency n", stdin=rows + more) for more in ("20,1,\n", ""))
    assert by_term(found) == approx(by_term(expected))
