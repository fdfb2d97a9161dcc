"""The Python API gives what the command gives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import by_term

import linfit
from linfit.solvers._registry import built_in


def test_paths_frames_and_the_command_agree(cli):
    frame, expected = pd.read_csv("penguins.csv"), by_term(cli.fit("penguins.csv -t body_mass_g --reference sex=male"))
    for data in (
        Path("penguins.csv"),
        frame,
        [frame[:100], frame[100:]],
        frame.convert_dtypes().astype({"sex": "category"}),
    ):
        assert linfit.fit(data, "body_mass_g", reference={"sex": "male"}).coefficients == approx(expected)


def test_a_model_predicts_on_the_frames_index_after_a_round_trip(cli):
    linfit.fit("humidity.csv", target="H").save("m.json")
    found = linfit.load("m.json").predict(pd.DataFrame({"T": [72, None]}, index=["a", "b"]), interval="confidence")
    assert list(found.columns) == ["prediction", "lower", "upper"]
    assert found.prediction.to_dict() == approx({"a": 80.85128829, "b": np.nan}, nan_ok=True)


def test_dates_and_durations_count_in_days():
    days = np.array([0.0, 1.5, 4.0, 9.25])
    frame = pd.DataFrame({"wait": pd.to_timedelta(days, "D"), "y": 2 * days + [0, 0.1, -0.1, 0]})
    frame["when"] = (pd.Timestamp("2024-03-01", tz="Europe/Paris") + frame.wait).astype("datetime64[ns, Europe/Paris]")
    for name in ("wait", "when"):
        assert linfit.fit(frame, "y", features=name).coefficients[name] == approx(np.polyfit(days, frame.y, 1)[0])


def test_options_may_be_numpy_values(cli):
    given = linfit.fit("humidity.csv", "H", ridge=np.float64(2), features=np.array(["T"]))
    assert given.coefficients == linfit.fit("humidity.csv", "H", ridge=2).coefficients


def test_a_race(cli):
    race = linfit.compare("humidity.csv", "H", solver=["qr", "gd:learning_rate=50"])
    assert [run["status"] for run in race.runs] == ["converged", "diverged"]
    assert "diverged" in str(race)
    assert "<table>" in race._repr_html_()
    assert str(linfit.Race(race.record)) == repr(race)


def test_a_race_takes_a_suite_solver_objects_and_a_sweep_of_numpy_numbers(cli):
    Path("suite.toml").write_text('[[problem]]\nname = "wet"\ndata = "humidity.csv"\ntarget = "H"\n')
    assert [run["status"] for run in linfit.compare(suite=Path("suite.toml"), solver=built_in()["qr"]()).runs] == [
        "converged"
    ]
    with pytest.raises(linfit.UsageError, match="--suite"):
        linfit.compare(pd.read_csv("humidity.csv"), suite="suite.toml")
    race = linfit.compare("humidity.csv", "H", solver="gd", sweep={"learning_rate": np.array([0.25, 0.5])})
    assert [run["options"]["learning_rate"] for run in race.runs] == [0.25, 0.5]


def test_faults_are_exceptions_and_doubts_are_warnings(cli):
    with pytest.raises(linfit.DataError, match="no column"):
        linfit.fit("humidity.csv", "RH")
    with pytest.raises(linfit.UsageError, match="--level"):
        linfit.fit("humidity.csv", "H", level=95)
    with pytest.warns(linfit.LinfitWarning, match="diverged"):
        model = linfit.fit("humidity.csv", "H", solver="gd", learning_rate=50)
    with pytest.raises(linfit.DataError, match="diverged"):
        model.save("m.json")
