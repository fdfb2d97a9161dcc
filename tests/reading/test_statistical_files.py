"""Stata, SAS and SPSS files, and what typed sources declare."""

from datetime import date, datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from pytest import approx
from records import by_term

import linfit
from linfit.errors import DataError

WRITERS = {
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "por": pyreadstat.write_por,
    "transport 5": lambda frame, path: pyreadstat.write_xport(frame, path, file_format_version=5),
    "transport 8": pyreadstat.write_xport,
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_row_and_date_is_read(read, form):
    days = list(range(18_000, 18_020))
    frame = pd.DataFrame({"X": np.arange(20.0), "DAY": [date(1970, 1, 1) + timedelta(day) for day in days]})
    WRITERS[form](frame, "d")
    assert read(["d"], "X")[0] == list(range(20))
    assert read(["d"], "DAY")[0] == days


def test_a_stata_year_stays_a_year(read):
    pd.DataFrame({"x": [datetime(2001, 1, 1), datetime(2002, 1, 1)]}).to_stata("d", convert_dates={"x": "ty"})
    assert read(["d"])[0] == [2001, 2002]


def test_repeated_labels_spoil_no_column(read):
    labels = {"x": {1: "other", 2: "other"}, "g": {1: "no", 2: "yes"}}
    pyreadstat.write_dta(pd.DataFrame({"x": [1, 2], "g": [1, 2]}), "d", variable_value_labels=labels)
    assert read(["d"], "g")[0] == ["no", "yes"]
    assert read(["d"])[0] == ["other (1)", "other (2)"]


def test_a_labelled_code_that_lies_apart_is_refused(cli):
    frame = pd.DataFrame({"x": [1, 2, 3, 4, 90], "y": [1, 3, 2, 5, 4]})
    frame.to_stata("d", write_index=False, value_labels={"x": {90: "abroad"}})
    assert "--na x=90" in cli.error("fit d -t y")
    assert [cli.fit(f"d -t y {flag}")["rows"]["used"] for flag in ("--na x=90", "--as-is x")] == [4, 5]


@pytest.mark.parametrize("kind", [np.float32, np.float16])
def test_a_narrow_float_equals_the_number_that_it_shows(cli, kind):
    frame = pd.DataFrame({"x": np.tile([0.1, 0.2, 0.3], 4).astype(kind), "y": np.arange(12.0) % 5})
    frame.astype(kind).to_parquet("d.parquet")
    frame.astype({"x": str}).astype(np.float32).to_stata("d.dta")
    for data in (frame, "d.parquet", "d.dta"):
        assert linfit.fit(data, target="y", where=["x <= 0.2", "x >= 0.1"]).record["rows"]["used"] == 8


def test_declared_codes_decide_the_event(cli):
    frame = pd.DataFrame({"x": [0, 0, 0, 0, 1, 1, 1, 1], "y": [0, 0, 0, 1, 0, 1, 1, 1]})
    frame.to_stata("d.dta", value_labels={"y": {0: "control", 1: "case"}})
    declared = frame.assign(y=pd.Categorical.from_codes(frame.y, ["control", "case"]))
    declared.to_parquet("d.parquet")
    for data in ("d.dta", "d.parquet", declared):
        assert linfit.fit(data, target="y", loss="logistic").coefficients["x"] == approx(np.log(9))


def test_polars_tables_are_read_by_name(cli):
    frame = pl.read_csv("penguins.csv", null_values="NA").drop_nulls().cast({"sex": pl.Categorical})
    frame.write_ipc("d.feather")
    expected = by_term(cli.fit("penguins.csv -t body_mass_g -x sex,year"))
    for data in (frame, "d.feather"):
        assert linfit.fit(data, target="body_mass_g", features=["sex", "year"]).coefficients == approx(expected)
    features = frame.select("year", "bill_depth_mm")
    fitted = linfit.Regressor().fit(features, frame["body_mass_g"])
    assert fitted.predict(features.select("bill_depth_mm", "year")) == approx(fitted.predict(features))


def test_durations_in_a_workbook_that_counts_from_1904(read):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904
    for row, value in enumerate(["x", 0.25, 1.25, 70.5], 1):
        book.active.cell(row, 1, value).number_format = "h:mm"
    book.save("d.xlsx")
    assert read(["d.xlsx"])[0] == [0.25, 1.25, 70.5]


def test_a_glob_meets_the_guards_of_a_folder(read, tmp_path):
    for folder in ("t/a", "t/_temporary"):
        (tmp_path / folder).mkdir(parents=True)
        pd.DataFrame({"x": [1]}).to_parquet(f"{folder}/part.parquet")
    assert read(["t/*/*.parquet"])[0] == [1]
    (tmp_path / "t/_delta_log").mkdir()
    with pytest.raises(DataError, match="deleted rows"):
        read(["t/a/*.parquet"])


def test_labelled_codes_are_read_as_numbers_only_when_asked_and_a_model_remembers(cli):
    frame = pd.DataFrame({"x": [1, 2, 3, 1, 2, 3], "y": [1, 3, 2, 2, 4, 6]})
    frame.to_stata("d", write_index=False, value_labels={"x": {1: "low", 2: "mid", 3: "high"}})
    frame.to_csv("d.csv", index=False)
    expected = approx(np.polyval(np.polyfit(frame.x, frame.y, 1), frame.x))
    assert "--as-is x" in cli.error("fit d -t x")
    cli.fit("d -t y --as-is x --save m.json")
    assert cli("predict m.json d").csv.prediction.to_numpy() == expected
    cli.fit("d.csv -t y --save m.json")
    assert "--as-is x" in cli.error("predict m.json d")
    assert cli("predict m.json d --as-is x").csv.prediction.to_numpy() == expected


def scale(path, codes, labels):
    frame = pd.DataFrame({"x": np.array(codes, float), "y": np.arange(len(codes)) ** 1.5})
    pyreadstat.write_sav(frame, path, variable_value_labels={"x": labels})


@pytest.mark.parametrize(
    ("first", "sixth"),
    [("Declined a lot", "Weiß nicht"), ("Certainly refuse", "Prefer not to say"), ("No missing teeth", "DK")],
)
def test_a_scale_keeps_its_ends_and_loses_its_non_answers(cli, first, sixth):
    labels = {1: first, 5: "the most", 6: sixth}
    scale("a.sav", [1, 2, 3, 4, 5], labels)
    scale("b.sav", [1, 2, 3, 4, 5, 6], labels)
    assert cli.fit("b.sav -t y")["rows"]["used"] == 5
    assert cli.fit("a.sav b.sav -t y")["rows"]["used"] == 10


def test_a_labelled_code_beyond_the_end_of_a_scale_is_refused(cli):
    scale("d.sav", [1, 2, 3, 4, 5, 6], {1: "low", 5: "high", 6: "vet ej"})
    assert "--na x=6" in cli.error("fit d.sav -t y")


def test_the_advice_to_read_codes_leaves_out_non_answers(cli):
    scale("d.sav", [1, 2, 1, 3, 9], {1: "low", 2: "mid", 3: "high", 9: "Refused"})
    assert "pass --as-is x --na x=9." in cli.error("fit d.sav -t x")
    assert cli.fit("d.sav -t x --as-is x --na x=9")["rows"]["used"] == 4


def test_parts_that_hold_different_codes(cli):
    for name, y, x in [("cases", 1, [0, 1, 1, 1]), ("controls", 0, [0, 0, 0, 1])]:
        pyreadstat.write_dta(
            pd.DataFrame({"x": x, "y": y}), name, variable_value_labels={"y": {0: "control", 1: "case"}}
        )
    assert by_term(cli.fit("cases controls -t y --loss logistic"))["x"] == approx(np.log(9))
    scale("ends.sav", [1, 5, 1], {1: "low", 5: "high"})
    scale("middle.sav", [2, 3, 4, 2, 3], {1: "low", 5: "high"})
    assert "--as-is x" in cli.error("fit ends.sav middle.sav -t y")
    assert "--as-is x" in cli.error("fit middle.sav ends.sav -t y")
