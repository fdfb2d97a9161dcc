"""`fit`, `compare`, `simulate` and `load`, and what they return. Their keywords are the command's flags."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from linfit.api.arguments import Data, Path, check_keywords, file_name, inputs_of, warn
from linfit.design.design import ONLY_GROUP
from linfit.design.selection import RowReader
from linfit.errors import DataError, Note, UsageError
from linfit.fitting import steps as fitting
from linfit.fitting.result import FitSet, Result
from linfit.inference.predictor import FittedModel
from linfit.inference.questions import Answers, Questions, answer
from linfit.inference.subject import Subject
from linfit.model import model_file
from linfit.model.predict import predicting
from linfit.model.saved_fit import SavedFit, fits_by_group, reading_record, result_of, saved_fits
from linfit.numerics.linalg import Integers
from linfit.options.fit_options import FitOptions, InferenceOptions
from linfit.options.racing import CompareOptions, SimulateOptions
from linfit.options.saved_models import PredictOptions
from linfit.report.destinations import check_outputs
from linfit.report.document import Document, Figures, Paragraph
from linfit.report.record import Record, to_record

if TYPE_CHECKING:
    import pandas as pd

    from linfit.race.compare import RaceOutcome

_FIGURES = Figures(6)
_NO_COVARIANCE = (
    "this model has no valid covariance: it is penalised, under inequalities or not converged, or its errors are "
    "undefined. For one under shrinkage, fit with bayes=True."
)
_NO_DATA = ()  # as with `suite=`, which names its own
Keywords = ParamSpec("Keywords")
Options = TypeVar("Options")
Returned = TypeVar("Returned")


class _Reporting(ABC):
    """Shows the command's report, followed by what the command says on standard error."""

    def __str__(self) -> str:
        from linfit.report import terminal

        return terminal.render(self._document(), plain=True).rstrip("\n")

    def _repr_html_(self) -> str:
        from linfit.report import markup

        return markup.fragment(self._document())

    @abstractmethod
    def _document(self) -> Document: ...


def _said(notes: Iterable[Note]) -> Document:
    return [Paragraph(f"Note: {each.text}", "yellow" if each.is_warning else "dim") for each in notes]


class Model(_Reporting):
    """A fitted model, from `fit` or `load`. Print it for its report."""

    def __init__(self, record: Record | Result, fitted: FittedModel | None, reader: RowReader | None = None) -> None:
        self.record: Record = to_record(record)
        """What `linfit fit --format json` prints."""
        self._typed = record if isinstance(record, Result) else None
        self._fitted = fitted
        self._reader = reader

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps no data."""
        return {**vars(self), "_reader": None}

    def __repr__(self) -> str:
        shown = f"{len(self.record['groups'])} groups" if "groups" in self.record else self.coefficients
        return f"<linfit.Model {shown}>"

    @property
    def coefficients(self) -> dict[str, float]:
        """Each term's estimate."""
        if "groups" in self.record:
            raise UsageError('this model has one fit for each group. See model.table() or model.record["groups"].')
        return {name: row["estimate"] for name, row in self.record["coefficients"].items()}

    def table(self) -> "pd.DataFrame":
        """Each term's estimate, standard error, test and interval. With `by=`, the index is the group and the term."""
        rows = {group: fit.coefficients for group, fit in fits_by_group(self._result).items()}
        return self._frame(rows, "term").drop(columns="error_bound")

    def covariance(self) -> "pd.DataFrame":
        """Of the coefficients, under the fit's kind of errors. With `by=`, each group's matrix is below the last."""
        import pandas as pd

        result = self._result
        with reading_record("this model"):
            fits = saved_fits(result, self._usable()) if self._fitted else {}
        matrices = {group: matrix for group, fit in fits.items() if (matrix := _covariance(fit)) is not None}
        if not matrices:
            raise DataError(_NO_COVARIANCE)
        return pd.concat(matrices, names=["group"]) if isinstance(result, FitSet) else matrices[ONLY_GROUP]

    def predict(self, data: Data, /, **options: Any) -> "pd.DataFrame":
        """One row for each input row: `prediction`, and with `interval=`, `lower` and `upper`.

        Rows keep the index of a DataFrame. Those that `where=` keeps of files are indexed by their lines.
        """
        import pandas as pd

        check_keywords(PredictOptions, options)
        settings = PredictOptions(**options)
        if settings.scheduler:
            raise UsageError("predict returns a DataFrame, so it runs locally. On a cluster, use linfit predict.")
        kept: list[Integers] = []
        with predicting(self._usable(), inputs_of(data), settings, copy="none") as run:
            chunks = run.stream(lambda _, scores: scores, on_lines=kept.append if settings.where else None)
            scores = np.vstack([np.zeros((0, len(run.names))), *chunks])
            warn(run.notes())
        index = data.index if isinstance(data, pd.DataFrame) else None
        if kept:
            lines = np.concatenate(kept)
            index = pd.Index(lines, name="line") if index is None else index[lines - 1]
        return pd.DataFrame(scores, index, run.names)

    def _extrapolating(self) -> "Model | None":
        """The same, but taking 0 for each term that was dropped. None if no row can lack an estimable prediction."""
        fitted = self._usable()
        if not any(each.relations for each in fitted.predictors.values()):
            return None
        predictors = {label: replace(each, relations=[]) for label, each in fitted.predictors.items()}
        return Model(self.record, replace(fitted, predictors=predictors))

    def metrics(self, data: Data, /, **options: Any) -> Record:
        """How near its predictions come to the targets of these rows: what `predict --metrics` writes."""
        check_keywords(PredictOptions, options)
        with predicting(self._usable(), inputs_of(data), PredictOptions(**options), "none", measured=True) as run:
            run.measure()
            warn(run.notes())
            found: Record = to_record(run.accuracy())
            return found

    def test(self, *hypotheses: str, level: float | None = None) -> "pd.DataFrame":
        """A row for each, as from --test: `test("a / b", "a = 0, b = 0")`."""
        found = self._ask(level, test=hypotheses)
        rows = {group: {each.text: each for each in own.tests or ()} for group, own in found.items()}
        return self._frame(rows, "hypothesis").drop(columns="text")

    def means(self, factor: str, *, pairs: bool = False, level: float | None = None) -> "pd.DataFrame":
        """The marginal means of a factor, or of `"a:b"`. With `pairs`, their differences."""
        found = {group: list((own.means or {}).values()) for group, own in self._ask(level, means=factor).items()}
        if any(len(own) > 1 for own in found.values()):
            raise UsageError('means takes one factor, or one combination such as "a:b".')
        rows = {group: own[0].pairs if pairs else own[0].levels for group, own in found.items() if own}
        return self._frame(rows, "pair" if pairs else factor)

    def margins(self, *columns: str, level: float | None = None) -> "pd.DataFrame":
        """Average marginal effects. It reads the fit's data again."""
        if self._reader is None:
            raise UsageError("margins average over the fit's rows, which a saved model lacks. Fit with margins=.")
        with self._reader.source:
            found = self._ask(level, margins=columns)
        return self._frame({group: own.margins or {} for group, own in found.items()}, "column")

    def _ask(self, level: float | None, **given: Any) -> dict[str, Answers]:
        model = self._usable()
        ((name, values),) = given.items()
        if not isinstance(values, str) and len(values) == 1:
            given = {name: values[0]}  # which may be a list
        options = InferenceOptions(level=model.level if level is None else level, **given)
        if not options.given(name):
            raise UsageError(f"{name} needs an argument.")
        with reading_record("this model"):
            fits = saved_fits(self._result, model)
        if name != "margins" and any(fit.result.bayes for fit in fits.values()):
            raise UsageError("a posterior has intervals, but no tests.")
        subjects = {
            label: Subject(model, label, fit.estimates(), [row.estimable for row in fit.result.coefficients.values()])
            for label, fit in fits.items()
            if fit.predictor.covariance is not None
        }
        if not subjects:
            raise DataError(_NO_COVARIANCE)
        asked = Questions(options.test, options.means, options.margins, options.level)
        found = answer(model.design, subjects, asked, self._reader)
        warn(each for own in found.values() for each in own.notes)
        return found

    def _frame(self, rows: Mapping[str, Mapping[str, Any]], title: str) -> "pd.DataFrame":
        """With `by=`, the index has the group too."""
        import pandas as pd

        labels = pd.MultiIndex.from_tuples(
            [(group, name) for group in rows for name in rows[group]], names=["group", title]
        )
        table = pd.DataFrame([asdict(row) for own in rows.values() for row in own.values()], labels)
        return table if isinstance(self._result, FitSet) else table.droplevel("group")

    def save(self, path: Path) -> None:
        check_outputs({"--save": file_name(path)}, [])
        model_file.save(model_file.SavedModel(self._usable(), self.record), file_name(path))

    @property
    def _result(self) -> Result:
        if self._typed is None:
            with reading_record("this model"):
                self._typed = result_of(self.record)
        return self._typed

    def _document(self) -> Document:
        from linfit.fitting.groups_report import report

        return [*report(self._result, _FIGURES), *_said(self._result.notes)]

    def _usable(self) -> FittedModel:
        if self._fitted is None:
            raise DataError("the fit diverged, so it can neither predict nor be saved.")
        return self._fitted


def _covariance(fit: SavedFit) -> "pd.DataFrame | None":
    import pandas as pd

    covariance = fit.estimates().covariance
    undefined = np.isnan([row.std_error for row in fit.result.coefficients.values()])
    if covariance is None or undefined.all():
        return None
    terms = list(fit.result.coefficients)
    root = covariance.root.copy()
    root[undefined] = np.nan
    return pd.DataFrame(root @ root.T, pd.Index(terms, name="term"), terms)


class Race(_Reporting):
    """The result of `compare`. Print it for its report."""

    def __init__(self, record: Record, outcome: "RaceOutcome | None" = None) -> None:
        self.record: Record = to_record(record)
        """What `linfit compare --format json` prints."""
        self._outcome = outcome

    def __repr__(self) -> str:
        return f"<linfit.Race of {len(self.runs)} runs>"

    @property
    def runs(self) -> list[Record]:
        return list(self.record["runs"])

    def _document(self) -> Document:
        """The report needs each run's history, which a record alone lacks."""
        from linfit.race.race_report import report

        if self._outcome is None:
            return [Paragraph(repr(self))]
        result = self._outcome.result
        return [*report(result, self._outcome.histories, _FIGURES), *_said(result.notes)]


def _taking(
    kind: Callable[Keywords, Options],
) -> Callable[[Callable[[Data, Options], Returned]], Callable[Concatenate[Data, Keywords], Returned]]:
    """Give a function the parameters of an options class, so that they are declared and typed once."""

    def decorate(function: Callable[[Data, Options], Returned]) -> Callable[Concatenate[Data, Keywords], Returned]:
        def call(data: Data = _NO_DATA, /, *args: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
            check_keywords(kind, keywords)
            return function(data, kind(*args, **keywords))

        call.__name__ = function.__name__
        call.__qualname__ = function.__qualname__
        call.__doc__ = function.__doc__
        return call

    return decorate


@_taking(FitOptions)
def fit(data: Data, options: FitOptions) -> Model:
    """Fit a model to paths or DataFrames: `fit("data.csv", target="H", solver="sgd")`."""
    outcome = fitting.fit(list(map(_snapshot, inputs_of(data))), options, kept=True)
    warn(outcome.result.notes)
    return Model(outcome.result, outcome.model, outcome.reader)


def _snapshot(data: Any) -> Any:
    """A DataFrame that later edits do not reach. From pandas 3, it is copied only when one is made."""
    return data if isinstance(data, str) else data.copy(deep=sys.modules["pandas"].__version__.startswith("2."))


@_taking(CompareOptions)
def compare(data: Data, options: CompareOptions) -> Race:
    """Race solvers: `compare("data.csv", target="H", solver=["gd", "sgd:learning_rate=0.1"])`."""
    from linfit.race import compare as comparing

    from_suite = options.suite is not None and data is _NO_DATA
    outcome = comparing.compare([] if from_suite else inputs_of(data), options)
    warn(outcome.result.notes)
    return Race(to_record(outcome.result), outcome)


def simulate(**options: Any) -> "pd.DataFrame":
    """The problem that `linfit simulate` writes. Its `attrs["coefficients"]` are the true ones."""
    import pandas as pd

    from linfit.race.simulation import Simulation

    check_keywords(SimulateOptions, options)
    simulation = Simulation(SimulateOptions(**options))
    frame = pd.DataFrame(np.vstack(list(simulation.blocks())), columns=simulation.columns)
    frame.attrs["coefficients"] = simulation.coefficients
    return frame


def load(path: Path) -> Model:
    """Open a model that `--save` or `Model.save` wrote."""
    saved = model_file.load(file_name(path))
    return Model(saved.record, saved.model)
