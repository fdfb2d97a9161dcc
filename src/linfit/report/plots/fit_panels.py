"""The pictures of a fit."""

from collections.abc import Mapping, Sequence
from functools import partial

from linfit.inference.curves import MOST_EFFECTS
from linfit.notes import Note, note
from linfit.report.plots import checks, coefficients, fitted, surfaces
from linfit.report.plots import runs as gaps
from linfit.report.plots.chart import Chart
from linfit.report.plots.runs import DrawnRun, style_of
from linfit.report.plots.selection import Drawing, Selection
from linfit.results.fit import FitResult, Result
from linfit.workflows.plot_data import Scene


def chart_of(result: Result, scenes: Mapping[str, Scene], asked: Sequence[str]) -> tuple[Chart, list[Note]]:
    """Several fits share one coefficient plot."""
    selection = Selection(asked)
    if isinstance(result, FitResult):
        (scene,) = scenes.values()
        own = {"coefficients": lambda: [coefficients.panel_of({"": result})]}
        selection.add(_drawings(result, scene) | own, _usual(result, scene))
    else:
        fits = {label: result.fitted[label] for label in scenes}
        selection.add({"coefficients": lambda: [coefficients.panel_of(fits)]}, [])
        for label, fit in fits.items():
            selection.add(_drawings(fit, scenes[label]), _usual(fit, scenes[label]), label)
    chart, notes = selection.chart()
    if any(len(scene.effects) > MOST_EFFECTS for scene in scenes.values()):
        notes.append(note(f"--panel effects draws only the first {MOST_EFFECTS} columns."))
    return chart, notes


def _drawings(result: FitResult, scene: Scene) -> dict[str, Drawing]:
    solver = result.solver
    runs = [DrawnRun(solver.name, solver.run, scene.history, style_of(solver.name))]
    return {
        "fit": partial(fitted.data_and_fit, result, scene),
        "calibration": partial(fitted.calibration, result, scene),
        "effects": partial(fitted.effects, result, scene),
        "iterations": partial(gaps.by_iteration, runs),
        "passes": partial(gaps.by_pass, runs),
        "time": partial(gaps.by_time, runs),
        "paths": partial(surfaces.paths, scene.solver_surface, runs),
        "geometry": partial(surfaces.geometry, scene.scaled_surface, result),
        "validation": partial(checks.validation, result.cross_validation, scene.path),
        "residuals": partial(checks.residuals, scene.sample),
    }


def _usual(result: FitResult, scene: Scene) -> list[str]:
    """Those of these that do not apply are left out."""
    names = ["fit"]
    solver = scene.history.choice.solver
    if result.solver.run.iterations > 2:
        names += ["iterations"] if solver.second_order else ["iterations", "paths"]
    names += ["validation", "geometry"]
    return [*names, "residuals"] if result.diagnostics else names
