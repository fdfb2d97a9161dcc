"""What has been released keeps working."""

import json
import shlex
from pathlib import Path

import interface
import pandas as pd
import pytest

import linfit

MODELS = sorted((Path(__file__).parent / "released").glob("format-*/*.json"))


def test_no_released_name_is_removed_and_every_new_one_is_recorded():
    released, present = interface.recorded(), set(interface.names())
    assert released - present == set()
    assert present - released == set(), "run: python tests/interface.py"


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_model_opens_whole_and_predicts_the_same(cli, path):
    expected = pd.read_csv(path.with_suffix(".csv"))
    interval = (
        "confidence"
        if path.stem in ("huber", "quantile", "logistic", "poisson", "probit", "negbin", "gamma")
        else "prediction"
    )
    options = f"--interval {interval}" * ("lower" in expected)
    linfit.load(path).save("again.json")
    for model in (path, "again.json"):
        found = cli(f"predict {shlex.join(map(str, [model, path.parent / 'rows.csv']))} --no-inputs {options}").csv
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
        assert linfit.load(model).record == json.loads(path.read_text())["record"]


def test_a_released_model_answers_questions():
    model = linfit.load(Path(__file__).parent / "released/format-3/derived.json")
    saved = model.record["means"]["region"]["levels"]
    assert model.means("region").std_error.to_dict() == pytest.approx({key: saved[key]["std_error"] for key in saved})
    assert model.test("share / a").std_error.item() == pytest.approx(model.record["tests"][0]["std_error"])


def test_every_model_format_has_fixtures():
    from linfit.model.model_file import VERSION

    assert {path.parent.name for path in MODELS} == {f"format-{number}" for number in range(1, VERSION + 1)}
