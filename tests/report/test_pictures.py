"""What pictures show, and the HTML page."""

import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy.interpolate import RegularGridInterpolator

from linfit.report.plots.chart import Band, Contours

TWO = "penguins.csv -t body_mass_g -x bill_length_mm,flipper_length_mm"


@pytest.fixture
def panels(cli, monkeypatch):
    """Runs a command, and gives the panels that it would draw."""
    charts = []
    monkeypatch.setattr("linfit.race.timing.REPEAT_SECONDS", 0)
    monkeypatch.setattr("linfit.report.plots.braille.show", lambda chart, stderr: charts.append(chart))

    def drawn(line):
        cli(f"{line} --plot -", status=None)
        return charts.pop().panels

    return drawn


def marked(panel, label):
    return next(mark for mark in panel.marks if mark.label == label)


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_pictures_take_the_format_of_their_name(cli, suffix, magic):
    cli(f"compare humidity.csv -t H -s gd:learning_rate=50 -s cd -s sgd --panel paths --plot race.{suffix}")
    assert Path(f"race.{suffix}").read_bytes().startswith(magic)


@pytest.mark.parametrize(
    ("line", "titles"),
    [
        ("compare humidity.csv -t H -s qr,gd,sgd", ["Gap by iteration", "Gap by time", "Paths over the loss"]),
        ("fit t.csv -t y -x a,b --diagnostics", ["Observed against fitted", "Normal Q-Q", "against leverage"]),
        ("fit t.csv -t y -x a,b --lasso cv", ["Path of the slopes", "Held-out error", "The L1 ball"]),
        ("fit t.csv -t y --poly a=2 -x a --by h", ["no: Data and fit", "yes: Data and fit"]),
        ("fit t.csv -t y -x a,g --panel coefficients,effects", ["Coefficients", "Effect of a", "Effect of g"]),
    ],
)
def test_the_terminal_and_files_show_the_same_panels(cli, table, line, titles):
    out = cli(f"{line} --plot -").out
    cli(f"{line} --plot p.svg")
    assert any("\u2800" < mark <= "\u28ff" for mark in out)
    assert max(map(len, out.splitlines())) <= 80
    assert all(title in out and title in Path("p.svg").read_text(encoding="utf-8") for title in titles)


def test_a_terminal_plot_stays_out_of_json(cli):
    result = cli("fit humidity.csv -t H --plot - --format json")
    assert result.json["target"] == "H"
    assert "Data and fit" in result.err


def test_a_panel_that_cannot_be_drawn_is_named(cli):
    assert "Choose from fit, coefficients" in cli.error("fit humidity.csv -t H --plot - --panel pie", 2)
    assert "needs --plot or --report" in cli.error("fit humidity.csv -t H --panel fit", 2)
    assert "--panel paths needs" in cli.error("fit humidity.csv -t H --plot - --panel paths", 2)
    assert "warning: --panel calibration needs" in cli("fit humidity.csv -t H --plot - --panel fit,calibration").err


def test_theory_runs_beside_linear_convergence_and_a_diverged_run_leaves_the_frame(panels):
    (panel,) = panels(f"compare {TWO} -s gd,gd:learning_rate=5 --panel iterations")
    run = marked(panel, "gd")
    theory = next(mark for mark in panel.marks if mark.kind == "theory" and len(mark.x))
    assert not panel.x.log
    assert np.polyfit(theory.x, np.log(theory.y), 1)[0] == approx(np.log(run.y[-1] / run.y[-2]), rel=1e-3)
    assert panel.y.limits[1] < 1e5 < marked(panel, "gd:learning_rate=5 (diverged)").y[-1]


def test_a_solver_keeps_its_colour(panels):
    (race,) = panels(f"compare {TWO} -s gd,cd,cg --panel time")
    (alone,) = panels(f"fit {TWO} -s cd --panel iterations")
    assert marked(race, "cd").style.colour == marked(alone, "cd").style.colour != marked(race, "cg").style.colour


@pytest.mark.parametrize("most_rows", [2000, 60])
@pytest.mark.parametrize(
    "model", [TWO, f"{TWO} --loss huber", "penguins.csv -t sex -x bill_depth_mm,body_mass_g --loss logistic"]
)
def test_contours_centre_on_the_minimum(panels, monkeypatch, model, most_rows):
    monkeypatch.setattr("linfit.inference.surface.MOST_ROWS", most_rows)
    (panel,) = panels(f"fit {model} -s lbfgs --panel paths")
    contours = panel.marks[0]
    row, column = np.unravel_index(contours.z.argmin(), contours.z.shape)
    star = marked(panel, "minimum")
    width = np.ptp(panel.x.limits)
    assert "unequal" not in panel.title
    assert np.ptp(panel.y.limits) == approx(width)
    assert [contours.x[column], contours.y[row]] == approx([star.x[0], star.y[0]], abs=width / 25)


@pytest.mark.parametrize(
    ("flags", "region"),
    [("--lasso 300", "L1 ball"), ("--ridge 300", "L2 ball"), ("--constraint 'flipper_length_mm <= 30'", "feasible")],
)
def test_the_loss_touches_the_region_at_the_solution(panels, flags, region):
    (panel,) = panels(f"fit {TWO} {flags} --panel geometry")
    shape = marked(panel, region)
    touching = next(mark for mark in panel.marks if isinstance(mark, Contours) and "contour" in (mark.label or ""))
    every = (len(shape.x) - 1) // (len(touching.x) - 1)
    least_inside = touching.z[shape.z[::every, ::every] <= shape.levels[0]].min()
    assert touching.levels[0] <= least_inside < 1.03 * touching.levels[0]


def test_an_unconverged_line_is_not_called_a_fit(panels):
    (panel,) = panels("fit humidity.csv -t H -s gd --textbook --max-iter 2 --panel fit")
    assert [mark.label for mark in panel.marks if mark.label] == ["not converged (max_iter)"]


def test_an_effect_is_the_prediction_with_the_other_columns_typical(panels, table):
    curve, _ = panels("fit t.csv -f 'h ~ a + c' --loss logistic --panel effects")
    line = marked(curve, "fit")
    band = next(mark for mark in curve.marks if isinstance(mark, Band))
    model = smf.logit("event ~ a + c", table.assign(event=(table.h == "yes") * 1)).fit(disp=0)
    expected = model.get_prediction(pd.DataFrame({"a": line.x, "c": table.c.mean()})).summary_frame()
    assert line.y == approx(expected.predicted)
    assert band.lower == approx(expected.ci_lower)


def test_absorbed_effects_leave_only_changes_to_draw(cli, panels, table):
    slope = cli.fit("t.csv -f 'y ~ a | site'")["coefficients"]["a"]["estimate"]
    data, effect = panels("fit t.csv -f 'y ~ a | site' --panel fit,effects")
    points = next(mark for mark in data.marks if getattr(mark, "kind", "") == "points")
    line = marked(effect, "fit")
    assert "less its absorbed effects" in data.x.label
    assert np.polyfit(points.x, points.y, 1)[0] == approx(slope)
    assert line.y == approx(slope * (line.x - table.a.min()))


@pytest.mark.parametrize("command", ["fit", "compare -s gd --sweep learning_rate=0.5,1 --panel sweep"])
def test_a_report_is_one_page_in_which_text_stays_text(cli, monkeypatch, command):
    name = "<script>alert(1)</script>"
    Path("h.csv").write_text(f"{name},y\n1,2\n2,3\n3,5\n4,4\n")
    monkeypatch.setattr(sys, "argv", ["linfit", "<b>", "https://me:secret@example.org/a.csv?token=secret"])
    page = cli(f"{command} h.csv -t y --report -").out
    tags = []
    texts = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(page)
    assert name in texts
    assert "linfit '<b>' https://example.org/a.csv" in texts
    assert not {tag for tag, _ in tags} & {"script", "link", "b"}
    assert [attributes["src"][:18] for _, attributes in tags if "src" in attributes] == ["data:image/svg+xml"]


def test_squares_are_square_and_as_tall_as_the_residuals(panels):
    (panel,) = panels("fit humidity.csv -t H --panel squares")
    shapes = marked(panel, "squared residuals")
    widths, heights = (np.ptp(values.reshape(-1, 6)[:, :5], axis=1) for values in (shapes.x, shapes.y))
    assert sorted(heights) == approx(sorted(smf.ols("H ~ T", pd.read_csv("humidity.csv")).fit().resid.abs()))
    assert widths / np.ptp(panel.x.limits) == approx(heights / np.ptp(panel.y.limits))


def test_the_likelihood_is_profiled_along_the_first_slope(panels):
    _, logs, sse = (panel.marks[1] for panel in panels(f"fit {TWO} --panel likelihood"))
    rows = pd.read_csv("penguins.csv")
    for place in (0, 30, 47):
        held = smf.ols(f"I(body_mass_g - {logs.x[place]} * bill_length_mm) ~ flipper_length_mm", rows).fit()
        assert (logs.y[place], sse.y[place]) == approx((held.llf, held.ssr))
    assert logs.y.argmax() == sse.y.argmin()


@pytest.mark.parametrize(
    "model",
    [
        "-t y -w w",
        "-t y --lasso 2 --textbook",
        "-t h --loss logistic",
        "-t y --loss huber -w w",
        "-t y --loss absolute",
    ],
)
def test_the_tangent_touches_the_loss_from_below(panels, table, model):
    (panel,) = panels(f"fit t.csv -x a,c {model} --panel convexity")
    loss, chord, tangent = panel.marks[:3]
    inside = (chord.x[0] <= loss.x) & (loss.x <= chord.x[1])
    assert (np.interp(loss.x, chord.x, chord.y) >= loss.y)[inside].all()
    assert (loss.y - tangent.y).min() == approx(0, abs=1e-9)


@pytest.mark.parametrize("scales", ["", "--noise-sd 10 --prior-sd 3"])
def test_the_posteriors_density_has_the_reported_mean_and_interval(cli, panels, scales):
    *lines, slope = panels(f"fit humidity.csv -t H --bayes {scales} --panel posterior")
    row, density = cli.fit(f"humidity.csv -t H --bayes {scales}")["coefficients"]["T"], marked(slope, "posterior")
    inside = (row["lower"] < density.x) & (density.x < row["upper"])
    assert np.trapezoid(density.y[inside], density.x[inside]) == approx(0.95, abs=0.01)
    assert np.trapezoid(density.x * density.y, density.x) == approx(row["estimate"], abs=0.01)
    assert density.x[marked(slope, "least squares").y.argmax()] == approx(0.7716, abs=0.02)
    ends = lines[1].marks[0].y.reshape(30, -1)[:, [0, -2]]
    assert np.diff(ends).mean() / 21 == approx(row["estimate"], abs=row["std_error"] / 2)


def test_the_textbook_bowl_has_closed_contours_and_says_that_its_axes_differ(panels):
    (panel,) = panels("fit humidity.csv -t H -s gd --textbook --max-iter 50 --panel paths")
    contours = panel.marks[0]
    rim = min(contours.z[[0, -1]].min(), contours.z[:, [0, -1]].min())
    assert sum(level < rim for level in contours.levels) >= 3
    assert "unequal axes" in panel.title


@pytest.mark.parametrize("flags", ["", "--textbook", "--loss poisson", "--no-intercept"])
def test_dependent_columns_make_a_flat_valley(cli, panels, flags):
    rows = pd.read_csv("humidity.csv")
    rows.assign(C=-rows["T"] / 1.8).to_csv("t.csv", index=False)
    (panel,) = panels(f"fit t.csv -t H {flags} --panel paths")
    contours, floor = panel.marks[0], marked(panel, "all minima")
    along = np.linspace([floor.y[0], floor.x[0]], [floor.y[1], floor.x[1]], 500)
    heights = RegularGridInterpolator((contours.y, contours.x), contours.z, bounds_error=False)(along)
    assert np.isfinite(heights).sum() > 20
    assert np.nanmax(heights) - contours.z.min() < 1e-3 * np.ptp(contours.z)


def test_a_path_lies_on_the_surface(panels):
    (panel,) = panels("fit humidity.csv -t H -s gd --learning-rate 0.3 --panel surface")
    path, least = marked(panel, "gd"), marked(panel, "minimum")
    assert path.z == approx(least.z + ((path.x - least.x) ** 2 + (path.y - least.y) ** 2) / 2)


def test_a_name_that_no_font_has_is_told_of(cli):
    Path("t.csv").write_text("x\U0010fffd,é\n1,2\n2,3\n3,5\n", encoding="utf-8")
    assert 'no installed font has "\U0010fffd"' in cli("fit t.csv -t é --plot a.png").err


def test_long_names_do_not_break_a_table_in_two(cli):
    lines = cli("fit penguins.csv -f 'body_mass_g ~ flipper_length_mm * species'").out.splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("Term")] == ["97.5%"]
    assert lines[lines.index("flipper_length_mm:species[Gentoo]") + 1].split()[0] == "21.7908"
    assert max(map(len, lines)) <= 80


def test_an_effect_carries_the_columns_that_are_derived_from_it(panels, table):
    (effect,) = panels("fit t.csv --let a2=a^2 -f 'y ~ a + a2' --panel effects")
    line = marked(effect, "fit")
    assert line.y == approx(np.polyval(np.polyfit(table.a, table.y, 2), line.x))


def test_under_a_given_noise_the_posterior_is_the_prior_times_least_squares(panels):
    *_, slope = panels("fit humidity.csv -t H --bayes --noise-sd 30 --prior-sd 5 --panel posterior")
    prior, likelihood, posterior = (marked(slope, name) for name in ("prior", "least squares", "posterior"))
    product = prior.y * likelihood.y
    assert posterior.y == approx(product / np.trapezoid(product, prior.x), rel=2e-3)


def test_a_run_that_flies_off_shows_its_first_swings(panels):
    Path("five.csv").write_text("x,y\n1,2\n2,4\n3,5\n4,4\n5,5\n")
    (panel,) = panels("fit five.csv -t y -s gd --textbook --learning-rate 0.2 --panel paths")
    path = marked(panel, "gd (diverged)")
    assert ((panel.y.limits[0] < path.y[:4]) & (path.y[:4] < panel.y.limits[1])).all()
    assert 4 < len(path.y) < 10


def test_each_objective_has_its_own_panel_of_condition_numbers(panels):
    problem = "[[problem]]\nsimulate = {{ rows = 60, columns = 3, condition = {} }}\n{}\n"
    Path("s.toml").write_text("".join(problem.format(each, own) for own in ("", "ridge = 0.1") for each in (3, 30)))
    drawn = panels("compare --suite s.toml -s gd,scipy,scipy:method=CG --rank iterations --panel condition")
    assert [panel.title.partition(":")[0] for panel in drawn] == ["squared", "squared, ridge"]
    assert [len(marked(panel, "gd").x) for panel in drawn] == [2, 2]
    assert marked(drawn[0], "scipy").style.colour != marked(drawn[0], "scipy:method=CG").style.colour


def test_the_convex_slice_stars_the_fit_under_bounds(panels, table):
    (panel,) = panels("fit t.csv -t y -x b,a --nonnegative --panel convexity")
    assert marked(panel, "minimum within the constraints").x == approx([0])


def test_instruments_have_no_likelihood_to_draw(cli, table):
    assert "instrument" in cli("fit t.csv -f 'y ~ 1 | a ~ b' --panel likelihood --plot -", status=None).err
