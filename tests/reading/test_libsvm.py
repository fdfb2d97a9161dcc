import bz2
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

TEXT = "0\n3 1:1 2:1\n1 1:1\n2 2:1 # a remark\n7 1:1 2:3\n"


def estimates(result):
    return {name: row["estimate"] for name, row in result["coefficients"].items()}


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        bz2.compress(TEXT.encode()),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        ("# a long comment " * 9 + "\n" + TEXT.replace("3 1:", "+3 qid:1 1:")).encode(),
    ],
)
def test_it_is_known_by_its_content(cli, data):
    Path("heart").write_bytes(data)
    for result in (cli.fit("heart -t y"), cli.fit("- -t y", stdin=data)):
        assert estimates(result) == approx({"Intercept": 0, "x1": 1, "x2": 2}, abs=1e-12)
        assert result["rows"]["used"] == 5


@pytest.mark.parametrize("labels", [(-1, 1), (1, 2), (0, 1)])
@pytest.mark.parametrize("first", [0, 1])
def test_the_greater_of_two_labels_is_the_event(cli, labels, first):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3)) * (random.random((200, 3)) < 0.5)
    y = np.where(x[:, 0] + random.logistic(size=200) > 0, labels[1], labels[0])
    dump_svmlight_file(x, y, "t.svm", zero_based=not first)
    found = estimates(cli.fit("t.svm -t y --loss logistic"))
    expected = LogisticRegression(C=np.inf, tol=1e-10).fit(x, y).coef_[0]
    assert [found[f"x{first + place}"] for place in range(3)] == approx(expected, rel=1e-5)


def test_an_index_that_a_file_lacks_is_zero(cli):
    Path("a.svm").write_text(TEXT)
    Path("b.svm").write_text("4 1:4\n")
    assert estimates(cli.fit("b.svm a.svm -t y --save m.json")) == approx({"Intercept": 0, "x1": 1, "x2": 2}, abs=1e-12)
    assert cli("predict m.json b.svm").csv.prediction.tolist() == approx([4])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT + "1 2:1 1:1\n", 'line 6: "1 2:1 1:1"'),
        (TEXT + "\n1 1:x\n2 1:1\n", 'line 7: "1 1:x"'),
        (TEXT + "1 1355191:1\n", "1,355,191 columns"),
        ("1 40000:1\n" * 10_000, "take 3.2 GB"),
    ],
    ids=["order", "word", "columns", "size"],
)
def test_faults_have_a_line_or_a_size(cli, text, words):
    Path("t.svm").write_text(text)
    assert words in cli.error("fit t.svm -t y")


def test_a_table_with_times_is_not_taken_for_one(cli):
    Path("t.txt").write_text("1 12:30 2\n2 12:45 4\n3 13:00 7\n")
    assert cli.fit("t.txt --no-header -t 3 -x 1")["rows"]["used"] == 3
