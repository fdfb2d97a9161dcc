"""The page of --animate, in Chromium with the network off. Run with: pytest browser_tests"""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from pytest import approx

from linfit.cli.main import run

SAMPLES = Path(__file__).parent.parent / "sample_data"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Runs a command and opens its page, which must log no error, open no dialog and ask for nothing."""
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    faults = []

    def open_page(line, width=1280):
        assert run(shlex.split(f"{line} --animate a.html")) == 0
        page = browser.new_context(offline=True, viewport={"width": width, "height": 800}).new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.endswith("/a.html") or faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.goto((tmp_path / "a.html").as_uri())
        return page

    yield open_page
    assert faults == []


def drawn(page, view, name):
    """The points that Plotly holds for one trace."""
    script = "([view, name]) => document.getElementById(view).data.filter(t => t.meta === name).map(t => [t.x, t.y])"
    (found,) = page.evaluate(script, [view, name])
    return np.array(found, float).T


def test_play_advances_and_pause_stops_it_by_keyboard(opened):
    page = opened("fit humidity.csv -t H -s sgd")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator("tbody")).to_contain_text("epoch 2, update")
    page.keyboard.press("Enter")
    expect(page.locator("#play")).to_have_text("Play")
    place = int(page.input_value("#time"))
    page.wait_for_timeout(500)
    assert len(drawn(page, "loss", "sgd")) == place + 1
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    assert len(drawn(page, "loss", "sgd")) == place


def test_a_slider_draws_the_runs_own_numbers_and_its_divergence(opened):
    line = "compare humidity.csv -t H -s gd --textbook --max-iter 8 --sweep learning_rate=0.0001,0.0003,0.0004"
    page = opened(f"{line} --trace t.csv")
    runs = [run for _, run in pd.read_csv("t.csv").groupby("solver", sort=False)]
    for place, each in enumerate(runs):
        page.get_by_label("learning_rate").fill(str(place))
        assert drawn(page, "loss", "gd") == approx(each.filter(like="coefficient").to_numpy(), rel=1e-5)
        assert drawn(page, "gap", "gd")[:, 1] == approx(each.gap.to_numpy(), rel=1e-5)
    assert (np.diff(drawn(page, "gap", "gd")[:, 1]) > 0).all()


def test_sgd_marks_the_row_that_made_the_step(opened):
    page = opened("compare humidity.csv -t H -s sgd --learning-rate 0.3 --init 0,0")
    rows = pd.read_csv("humidity.csv")
    for place in range(1, 13):
        page.fill("#time", str(place))
        ((t, h),) = drawn(page, "data", "used")
        move = np.diff(drawn(page, "loss", "sgd")[-2:], axis=0)[0]
        assert ((rows["T"] == t) & (h == rows.H)).any()
        assert move[1] == approx(move[0] * (t - rows["T"].mean()) / rows["T"].std(ddof=0), abs=1e-3)


def test_coordinate_descent_moves_along_one_axis_under_each_swept_penalty(opened):
    page = opened("compare penguins.csv -t body_mass_g -x bill_length_mm,flipper_length_mm -s cd --sweep ridge=1,300")
    ends = []
    for place in "01":
        page.get_by_label("ridge").fill(place)
        path = drawn(page, "loss", "cd")
        assert ((np.diff(path[:12], axis=0) != 0).sum(axis=1) <= 1).all()
        ends.append(np.linalg.norm(path[-1]))
    assert ends[1] < 0.8 * ends[0]


def test_names_stay_text_and_the_page_fits_a_phone(opened):
    name = "<b>x</b></script><img src=x onerror=alert(1)>"
    pd.DataFrame({name: [1, 2, 3, 4], "y&amp;": [2, 3, 5, 4]}).to_csv("h.csv", index=False)
    page = opened("fit h.csv -t 'y&amp;' -s gd", width=360)
    expect(page.locator("#data .xtitle")).to_have_text(name)
    expect(page.locator("#data .ytitle")).to_have_text("y&amp;")
    expect(page.locator("thead")).to_contain_text(name)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize(
    ("model", "views"),
    [
        ("-t sex -x body_mass_g --loss logistic", ["data", "loss", "gap"]),
        ("-t body_mass_g -x species,sex", ["data", "gap"]),
        ("-f 'body_mass_g ~ species * C(year) * sex'", ["gap"]),
        ("-t body_mass_g -x bill_depth_mm --by species", ["data", "loss", "gap"]),
    ],
)
def test_it_shows_the_views_that_make_sense(opened, model, views):
    page = opened(f"fit penguins.csv {model} -s lbfgs")
    assert [each.get_attribute("id") for each in page.locator(".view").all()] == views
    assert drawn(page, "gap", "lbfgs")[-1, 1] < 1e-11
