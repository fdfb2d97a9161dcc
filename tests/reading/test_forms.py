"""Any table, saved in any supported form and cut at any chunk size, gives the same fit."""

import bz2
import csv
import gzip
import io
import lzma
import random
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from records import by_term, column

LEVELS = ["plain", "with, comma", 'a "quote"', "two\nlines", "semi;colon|pipe", "Ünïcode", "None", "5'10\"", "#1"]
PACKERS = [
    bytes,
    bytes,
    gzip.compress,
    bz2.compress,
    lzma.compress,
    lambda data: pa.compress(data, "zstd", asbytes=True),
]


def some_table(seed):
    chance, count = np.random.default_rng(seed), 70
    frame = pd.DataFrame(
        {
            "kind": chance.choice(chance.choice(LEVELS, 4, replace=False), count),
            "size (m²)": chance.normal(0, 100, count),
            "flag": chance.random(count) < 0.5,
            "y": chance.normal(5, 1, count),
        }
    )
    frame.loc[chance.choice(count, 3), "size (m²)"] = np.nan
    return frame[chance.permutation(frame.columns)]


def expected(frame):
    used = frame.dropna()
    x = pd.get_dummies(used.drop(columns="y"), drop_first=True, prefix_sep="[").assign(Intercept=1.0)
    names = [{"flag": "flag[True]"}.get(name, name + "]" * ("[" in name)) for name in x]
    return dict(zip(names, np.linalg.lstsq(x.to_numpy(float), used.y)[0], strict=True))


def saved(frame, chance):
    separator, end = chance.choice(",;\t|"), chance.choice(["\n", "\r\n", "\r"])
    comma, missing = separator != "," and chance.random() < 0.5, chance.choice(["", "NA", "NaN", "null", "#N/A"])
    pad, trailing = chance.choice(["", "", " "]), separator * chance.choice([0, 0, 1, 2])
    always = chance.random() < 0.3

    def cell(value):
        text = (
            (missing if value != value else repr(value).replace(".", ".,"[comma]))
            if isinstance(value, float)
            else str(value)
        )
        text = unicodedata.normalize(chance.choice(["NFC", "NFD"]), text)
        quote = always or text.startswith('"') or any(mark in text for mark in (separator, "\n"))
        return pad + ('"' + text.replace('"', '""') + '"' if quote else text) + pad

    lines = chance.choice(
        [
            [],
            [],
            ["SummaryJob of 2024", ""],
            ["# made by hand", "# second, comment"],
            [f"sep={separator}"],
            ["Title" + separator * 3],
        ]
    )
    lines.append(separator.join(map(cell, frame.columns)) + chance.choice(["", trailing]))
    for row in frame.astype(object).itertuples(index=False):
        lines.append(separator.join(map(cell, row)) + trailing)
        lines += [chance.choice(["", "  ", separator * 3, separator])] * (chance.random() < 0.04)
    text = chance.choice(["", "\ufeff"]) + end.join(lines) + end * chance.choice([0, 1, 3])
    return chance.choice(PACKERS)(text.encode())


@pytest.mark.parametrize("seed", range(60))
def test_delimited_text(cli, chunked, seed):
    frame, chance = some_table(seed), random.Random(seed)
    chunked(chance.choice([17, 101, 997, 1 << 21]))
    data = saved(frame, chance)
    Path("d.csv").write_bytes(data)
    record = cli.fit(f"{chance.choice(['d.csv', '-'])} -t y", stdin=data)
    assert by_term(record) == approx(expected(frame), rel=1e-9)
    assert record["rows"]["read"] == len(frame)


@pytest.mark.parametrize("seed", range(12))
def test_predict_copies_every_cell_and_keeps_every_row(cli, chunked, seed):
    frame, chance = some_table(seed), random.Random(seed)
    chunked(chance.choice([17, 997, 1 << 21]))
    frame.to_csv("d.csv", index=False, sep=chance.choice(",;"), lineterminator=chance.choice(["\n", "\r\n"]))
    cli("fit d.csv -t y --save m.json")
    rows = [row[:-1] for row in csv.reader(io.StringIO(cli("predict m.json d.csv").out))]
    assert rows == list(csv.reader(io.StringIO(frame.to_csv(index=False))))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_typed_files(cli, chunked, seed, suffix):
    chunked(500)
    frame = some_table(seed)
    frame.to_parquet("d.parquet", row_group_size=30) if suffix == "parquet" else frame.to_excel(
        "d.xlsx", index=False, startrow=2, startcol=1
    )
    for name in (f"d.{suffix}", "-"):
        found = by_term(cli.fit(f"{name} -t y", stdin=Path(f"d.{suffix}").read_bytes()))
        assert {name.replace("TRUE", "True"): value for name, value in found.items()} == approx(expected(frame))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("  x   y\n 1   2\n 2   3\n10   5\n", ""),
        ("x y\n1,0 2,0\n2,0 3,0\n10,0 5,0\n", ""),
        ("x  town name  y\n1  New York   2\n2  Le Havre   3\n10 \tRio  5\n", ""),
        ('"x" "y"\n"1" 1 2\n"2" 2 3\n"3" 10 5\n', ""),
        ("x,\ty\n1,\t2\n2,\t3\n10,\t5\n", ""),
        ("flag,x,y\nY,NA,NA\nN,1,2\nY,2,3\nN,10,5\n", "-x x"),
        ("# x y\n1 2\n2 3\n10 5\n", ""),
        ("Station,12\nHeight,340\n\nx,y\n1,2\n2,3\n10,5\n", ""),
        ("x,y\r\r\n1,2\r\r\n2,3\r\r\n10,5\r\r\n", ""),
        ("x,y\n1,2\r2,3\r\n10,5\n\x1a", ""),
        (" X , Y \n+1,2\n2.,3e0\n1E1,5\n", ""),
        ('x,y\n"1,0","2,0"\n"2,0","3,0"\n"10,0","5,0"\n', ""),
        ("x,y\n1,2\n-999,7\n2,3\n10,5\n?,1\n4,-999.0\n", "--na -999 --na ?"),
        ("junk\n1,2\nx:y\n1:2\n2:3\n10:5\n", "--skip-rows 2 --delimiter :"),
        (",x,id,blank,y\n0,1,ann,,2\n1,2,bob,,3\n2,10,cy,,5\n", ""),
    ],
)
def test_other_habits(cli, text, options):
    assert column(cli.fit(f"- -t y {options}", stdin=text)) == approx(np.polyfit([1, 2, 10], [2, 3, 5], 1)[::-1])


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (b'x,y\n"1,000",2\n"2,000.0",3\n"10,000",5\n', "-t y --thousands ,"),
        (b"x;y\n1.000;2\n2.000,0;3\n10.000;5\n", "-t y --thousands ."),
        ("x,y\n1\u00a0000,2\n2 000,3\n10\u202f000,5\n".encode(), "-t y --thousands ' '"),
        (b"#f00,1000,2\na,2000,3\nb,10000,5\n", "-t 3 -x 2 --no-header"),
        (b"1000,2\n2000,3\n10000,5\n", "-t 2 --no-header"),
        ("°C,y\n1000,2\n2000,3\n10000,5\n".encode("cp1252"), "-t y --encoding cp1252"),
        ("°C\ty\r\n1000\t2\r\n2000\t3\r\n10000\t5\r\n".encode("utf-16"), "-t y --encoding utf-16"),
    ],
)
def test_flags_settle_what_is_ambiguous(cli, data, options):
    assert column(cli.fit(f"- {options}", stdin=data)) == approx(np.polyfit([1e3, 2e3, 1e4], [2, 3, 5], 1)[::-1])


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"),
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S+00:00", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S"),
        *(
            "%Y-%m-%d %H:%M:%S.%f UTC",
            "%Y-%m-%d %H:%M:%S,%f",
            "%Y%m%dT%H%M%SZ",
            "%a %b %d %H:%M:%S %Y",
            "%d%b%Y:%H:%M:%S",
        ),
    ],
)
def test_dates_count_in_days_even_if_only_the_last_shows_their_order(cli, chunked, pattern):
    chunked(20)
    moments = pd.to_datetime(["2024-01-02 03:00", "2024-03-04 18:30", "2024-05-06 00:00", "2024-07-28 12:00"])
    moments = moments if "%M" in pattern else moments.normalize()
    pd.DataFrame({"day": moments.strftime(pattern), "y": [1, 3, 2, 6]}).to_csv("d.csv", index=False)
    days = (moments - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert column(cli.fit("d.csv -t y")) == approx(np.polyfit(days, [1, 3, 2, 6], 1)[::-1])


def test_a_name_with_a_comma_is_not_split_and_takes_the_users_spelling(cli):
    record = cli.fit("- -t Y -x 'mass, kg,AGE'", stdin='"mass, kg",age,z,y\n1,2,0,3\n2,1,1,5\n4,4,0,4\n7,1,5,9\n')
    assert list(record["coefficients"]) == ["Intercept", "mass, kg", "AGE"]


def test_a_sheet_is_chosen_by_name_or_number(cli):
    with pd.ExcelWriter("d.xlsx") as book:
        for name, slope in (("first", 1), ("second", 2)):
            pd.DataFrame({"x": [1, 2, 3], "y": [slope, 2 * slope, 3 * slope]}).to_excel(
                book, sheet_name=name, index=False
            )
    slopes = [column(cli.fit(f"d.xlsx -t y {more}"))[1] for more in ("", "--sheet second", "--sheet 2")]
    assert slopes == approx([1, 2, 2])
    assert '"second"' in cli.error("fit d.xlsx -t y --sheet secnd")


def test_numbers_stored_as_text_in_a_workbook_follow_the_flags(cli):
    pd.DataFrame({"x": ["1.000", 2000.0, "10.000,0"], "y": [2.5, 3.5, 5.5]}).to_excel("d.xlsx", index=False)
    assert column(cli.fit("d.xlsx -t y --thousands .")) == approx(np.polyfit([1e3, 2e3, 1e4], [2.5, 3.5, 5.5], 1)[::-1])
