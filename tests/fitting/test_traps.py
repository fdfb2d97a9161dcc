"""Models that can be fitted, but are probably not what their author meant."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx


@pytest.fixture
def panel(cli):
    random, count = np.random.default_rng(3), 400
    frame = pd.DataFrame({"f": random.integers(0, 30, count), "t": random.integers(0, 8, count)})
    frame["x"], frame["z"] = random.normal(size=(2, count))
    frame["p"] = frame.z + random.normal(size=count)
    frame["y"] = frame.x + random.normal(size=count)
    frame["people"] = random.integers(60, 200, count)
    frame["cases"] = random.poisson(frame.people / 50)
    frame.to_csv("p.csv", index=False)
    return frame


@pytest.mark.parametrize("column", ["x", "y"])
def test_effects_far_larger_than_the_noise_leave_the_slope(cli, panel, column):
    panel.assign(**{column: panel[column] + 1e9 * panel.t}).to_csv("big.csv", index=False)
    expected = smf.ols("y ~ x + C(f) + C(t)", panel).fit()
    found = cli.fit("big.csv -f 'y ~ x | f + t'")["coefficients"]["x"]
    assert (found["estimate"], found["std_error"]) == approx((expected.params.x, expected.bse.x), rel=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_an_absorbed_term_is_dropped_under_extreme_weights(cli, panel, seed):
    random = np.random.default_rng(seed)
    chain = panel.assign(t=panel.f + random.integers(0, 2, len(panel)), w=10 ** random.uniform(-6, 6, len(panel)))
    chain.assign(v=1e6 + 0.1 * chain.f + 0.7 * chain.t).to_csv("chain.csv", index=False)
    assert list(cli.fit("chain.csv -f 'y ~ x + v | f + t' -w w")["coefficients"]) == ["x"]


@pytest.mark.parametrize("flags", ["--absorb f", "--cluster f", "--absorb f --cluster f"])
def test_ids_written_in_two_ways(cli, panel, flags):
    panel.assign(f=[f"{f}.0" if row % 2 else f for row, f in enumerate(panel.f)]).to_csv("two.csv", index=False)
    assert "--as-is f" in cli.error(f"fit two.csv -t y -x x {flags}")
    cli(f"fit two.csv -t y -x x {flags} --as-is f")


@pytest.mark.parametrize(
    ("suspect", "sound", "words"),
    [
        ("-f 'y ~ x + I(p^2) | p ~ z'", "-f 'y ~ x | p + x:p ~ z + x:z'", "taken as exogenous"),
        ("-f 'y ~ x | I(2*z + x) ~ z'", "-f 'y ~ x | p ~ z'", "exactly"),
        ("-f 'y ~ x | f' --se hac --as-is t", "-f 'y ~ x | f' --se hac --time t --unit f", "one series"),
        ("-f 'y ~ C(t) * x' --means t", "-f 'y ~ C(t) + x * z' --means t", "interaction"),
        (
            "-f 'cases ~ x' --loss poisson --offset people",
            "-f 'cases ~ x' --loss poisson --offset 'log(people)'",
            "--offset 'log(people)'",
        ),
    ],
)
def test_only_the_suspect_model_is_remarked_on(cli, panel, suspect, sound, words):
    assert words in cli(f"fit p.csv {suspect}", status=None).err
    assert words not in cli(f"fit p.csv {sound}").err


def test_a_third_class_in_unfitted_rows(cli, panel):
    classes = np.where(panel.y > 0, np.where(panel.t == 7, "yes!", "yes"), "no")
    panel.assign(c=classes).to_csv("c.csv", index=False)
    line = "fit c.csv -t c -x x --loss logistic"
    assert f"line {(classes == 'yes!').argmax() + 2}:" in cli.error(f"{line} --holdout 't == 7'")
    cli(f"{line} --where 't < 7' --save m.json")
    assert f'"yes!" ({(classes == "yes!").sum()})' in cli("predict m.json c.csv").err


def test_held_out_rows_without_a_target_are_counted(cli, panel):
    panel.assign(y=panel.y.mask(panel.index >= 397), row=panel.index).to_csv("m.csv", index=False)
    assert "3 rows whose target is missing" in cli("fit m.csv -t y -x x --holdout 'row >= 390'").err


def test_a_prediction_that_overflows_says_so(cli, panel):
    cli("fit p.csv -t cases -x people --loss poisson --save m.json")
    assert "too large" in cli("predict m.json --at people=1e7").err


def test_a_loose_fit_shows_no_more_digits_of_a_test_than_of_its_terms(cli, panel):
    line = "fit p.csv -f 'y ~ x + z + p' --test 'x + z'"
    exact = cli(f"{line} --format json").json["tests"][0]["estimate"]
    shown = cli(f"{line} -s gd --tol 1e-3").out.split("Left less right")[1].split("x + z")[1].split()[0]
    assert float(shown) == approx(exact, abs=10.0 ** -len(shown.partition(".")[2]))
