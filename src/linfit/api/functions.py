"""The Python API. Its keyword options are the command's flags, with `_` for `-`."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeAlias, TypeVar

import numpy as np

from linfit.errors import DataError, LinfitWarning, UsageError
from linfit.notes import Note
from linfit.options.fitting import FitOptions
from linfit.options.predicting import PredictOptions
from linfit.options.racing import CompareOptions
from linfit.reading.streams import expand
from linfit.results import model_file
from linfit.results.model import FittedModel
from linfit.results.record import Record, to_record
from linfit.workflows import compare as comparing
from linfit.workflows import fit as fitting
from linfit.workflows.predict import predicting

if TYPE_CHECKING:
    import pandas as pd

Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "Path | pd.DataFrame | Sequence[Path | pd.DataFrame]"
Keywords = ParamSpec("Keywords")
Options = TypeVar("Options")
Result = TypeVar("Result")


def _taking(
    kind: Callable[Keywords, Options],
) -> Callable[[Callable[[Data, Options], Result]], Callable[Concatenate[Data, Keywords], Result]]:
    """Give a function the parameters of an options class, so that they are declared and typed once."""

    def decorate(
        function: Callable[[Data, Options], Result],
    ) -> Callable[Concatenate[Data, Keywords], Result]:
        def call(data: Data, /, *args: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return function(data, kind(*args, **keywords))

        call.__name__, call.__qualname__, call.__doc__ = (
            function.__name__,
            function.__qualname__,
            function.__doc__,
        )
        return call

    return decorate


class Model:
    """A fitted model, from `fit` or `load`."""

    def __init__(self, record: Record, fitted: FittedModel | None) -> None:
        self.record: Record = to_record(record)
        """What `linfit fit --format json` prints."""
        self._fitted = fitted

    def __repr__(self) -> str:
        shown = f"{len(self.record['groups'])} groups" if "groups" in self.record else self.coefficients
        return f"<linfit.Model {shown}>"

    @property
    def coefficients(self) -> dict[str, float]:
        """Each term's estimate."""
        if "groups" in self.record:
            raise UsageError('this model has one fit for each group. See model.record["groups"].')
        return {name: row["estimate"] for name, row in self.record["coefficients"].items()}

    def predict(self, data: Data, /, **options: Any) -> "pd.DataFrame":
        """One row for each input row: `prediction`, and with `interval=`, `lower` and `upper`."""
        import pandas as pd

        settings = PredictOptions(**options)
        if settings.scheduler:
            raise UsageError("predict returns a DataFrame, so it runs locally. On a cluster, use linfit predict.")
        with predicting(self._usable(), _inputs(data), settings, copy="none") as run:
            scores = np.vstack([np.zeros((0, len(run.names))), *run.stream(lambda _, scores: scores)])
            _warn(run.notes(), 3)
        return pd.DataFrame(scores, data.index if isinstance(data, pd.DataFrame) else None, run.names)

    def save(self, path: Path) -> None:
        model_file.save(model_file.SavedModel(self._usable(), self.record), os.fspath(path))

    def _usable(self) -> FittedModel:
        if self._fitted is None:
            raise DataError("the fit diverged, so it can neither predict nor be saved.")
        return self._fitted


class Race:
    """The result of `compare`."""

    def __init__(self, record: Record) -> None:
        self.record: Record = to_record(record)
        """What `linfit compare --format json` prints."""

    def __repr__(self) -> str:
        return f"<linfit.Race of {len(self.runs)} runs>"

    @property
    def runs(self) -> list[Record]:
        return list(self.record["runs"])


@_taking(FitOptions)
def fit(data: Data, options: FitOptions) -> Model:
    """Fit a model to paths or DataFrames: `fit("data.csv", target="H", solver="sgd")`."""
    outcome = fitting.fit(_inputs(data), options)
    _warn(outcome.result.notes, 4)
    return Model(to_record(outcome.result), outcome.model)


@_taking(CompareOptions)
def compare(data: Data, options: CompareOptions) -> Race:
    """Race solvers: `compare("data.csv", target="H", solver=["gd", "sgd:learning_rate=0.1"])`."""
    record = comparing.compare(_inputs(data), options).record
    _warn(record["notes"], 4)
    return Race(record)


def load(path: Path) -> Model:
    """Open a model that `--save` or `Model.save` wrote."""
    saved = model_file.load(os.fspath(path))
    return Model(saved.record, saved.model)


def _inputs(data: Data) -> list[Any]:
    found: list[Any] = []
    for each in data if isinstance(data, list | tuple) else [data]:
        if isinstance(each, str | os.PathLike):
            found += expand([os.fspath(each)])
        elif hasattr(each, "iloc") and hasattr(each, "columns"):
            found.append(each)
        else:
            raise UsageError(f"data must be paths or pandas DataFrames, not {type(each).__name__}.")
    if not found:
        raise UsageError("no data was given.")
    return found


def _warn(notes: Iterable[Note], depth: int) -> None:
    for note in notes:
        if note.is_warning:
            warnings.warn(note.text, LinfitWarning, stacklevel=depth)
