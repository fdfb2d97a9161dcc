"""A model shows its report, its table and its covariance."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import linfit

RELEASED = sorted((Path(__file__).parent.parent / "released").glob("format-*/*.json"))


def test_a_model_prints_the_commands_report_and_its_notes(cli):
    cli("fit penguins.csv -t body_mass_g -x sex --save m.json")
    printed = str(linfit.load("m.json"))
    assert printed.splitlines()[:8] == cli("fit penguins.csv -t body_mass_g -x sex").out.splitlines()[:8]
    assert "missing" in printed
    assert "\x1b" not in printed


def test_a_notebook_shows_text_as_text():
    shown = linfit.fit(pd.DataFrame({"<b>": [0, 1, 2, 3], "y": [1, 2.5, 2.5, 4]}), "y")._repr_html_()
    assert ">0.9</td>" in shown
    assert "&lt;b&gt;" in shown
    assert "<b>" not in shown


def test_rows_that_a_condition_keeps_are_indexed_as_they_were(table, chunked):
    chunked(2000)
    model = linfit.fit(table, "y", features="a")
    frame = table.set_index(table.index[::-1] * 3)
    expected = model.predict(frame)[frame.a > 55]
    pd.testing.assert_frame_equal(model.predict(frame, where="a > 55"), expected)
    assert list(model.predict("t.csv", where="a > 55").index) == list(table.index[table.a > 55] + 2)


@pytest.mark.filterwarnings("ignore::linfit.LinfitWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ poly(a, 3) + h | site", "cluster": "site"},
        {"formula": "y ~ poly(c, 2) | a ~ b", "se": "hc1"},
        {"formula": "h ~ poly(a, 2) + ns(c, 2)", "loss": "logistic"},
        {"formula": "y ~ poly(a, 2)", "loss": "huber"},
        {"formula": "y ~ g + a", "cluster": "g"},
    ],
)
def test_the_covariance_gives_the_reported_errors(table, options):
    model = linfit.fit(table, **options)
    assert np.sqrt(np.diag(model.covariance())) == approx(model.table().std_error.to_numpy(), rel=1e-9, nan_ok=True)


@pytest.mark.parametrize(
    ("formula", "theirs", "options", "errors"),
    [
        ("y ~ a + c + h", "y ~ h + a + c", {}, {}),
        ("y ~ poly(a, 3)", "y ~ a + I(a**2) + I(a**3)", {"se": "hc3"}, {"cov_type": "HC3"}),
        ("y ~ poly(a, 2) * h", "y ~ (a + I(a**2)) * h", {}, {}),
        ("y ~ 0 + g + poly(a, 2)", "y ~ 0 + g + a + I(a**2)", {}, {}),
        ("y ~ 0 + a + b", "y ~ 0 + a + b", {}, {}),
    ],
)
def test_the_table_and_the_covariance_are_those_of_statsmodels(table, formula, theirs, options, errors):
    expected = smf.wls(theirs, table, weights=table.w).fit(method="qr", use_t=True, **errors)
    fitted = linfit.fit(table, formula=formula, weights="w", **options)
    fitted.save("m.json")
    for model in (fitted, linfit.load("m.json")):
        found = model.table()
        order = [(expected.params - estimate).abs().idxmin() for estimate in found.estimate]
        assert found.p_value.to_numpy() == approx(expected.pvalues[order].to_numpy(), rel=1e-6)
        assert model.covariance().to_numpy() == approx(expected.cov_params().loc[order, order].to_numpy(), rel=1e-6)
        assert list(model.covariance().index) == list(model.covariance().columns) == list(found.index)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_models_covariance_gives_its_errors(path):
    model = linfit.load(path)
    errors = model.table().std_error
    assert errors.index.get_level_values("term")[-1] in str(model)
    if errors.isna().all():
        with pytest.raises(linfit.DataError, match="no valid covariance"):
            model.covariance()
        return
    covariance = model.covariance()
    variances = [covariance.loc[label, label[-1] if isinstance(label, tuple) else label] for label in errors.index]
    assert np.sqrt(variances) == approx(errors.to_numpy(), rel=1e-9, abs=0, nan_ok=True)


def test_groups_are_stacked(table):
    model = linfit.fit(table, "y", features="a", by="g")
    alone = linfit.fit(table[table.g == "west"], "y", features="a")
    pd.testing.assert_frame_equal(model.table().loc["west"], alone.table())
    pd.testing.assert_frame_equal(model.covariance().loc["west"], alone.covariance())


def test_a_damaged_record_is_refused_when_it_is_read(cli):
    cli("fit humidity.csv -t H --save m.json")
    document = json.loads(Path("m.json").read_text())
    del document["record"]["statistics"]
    Path("m.json").write_text(json.dumps(document))
    with pytest.raises(linfit.DataError, match="damaged"):
        linfit.load("m.json").table()


def test_a_warning_points_at_the_caller(cli):
    with pytest.warns(linfit.LinfitWarning) as caught:
        linfit.fit("humidity.csv", "H", solver="gd", max_iter=1, learning_rate=0.01).predict("humidity.csv")
    assert {each.filename for each in caught} == {__file__}
