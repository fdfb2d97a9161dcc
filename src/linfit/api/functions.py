"""`fit`, `compare` and `load`. Their keyword options are the command's flags, with `_` for `-`."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from linfit.api.arguments import Data, Path, check_keywords, file_name, inputs_of, warn
from linfit.api.results import Model, Race
from linfit.options.fitting import FitOptions
from linfit.options.racing import CompareOptions
from linfit.results import model_file
from linfit.results.record import to_record
from linfit.workflows import fit as fitting

_NO_DATA = ()  # as with `suite=`, which names its own

Keywords = ParamSpec("Keywords")
Options = TypeVar("Options")
Result = TypeVar("Result")


def _taking(
    kind: Callable[Keywords, Options],
) -> Callable[[Callable[[Data, Options], Result]], Callable[Concatenate[Data, Keywords], Result]]:
    """Give a function the parameters of an options class, so that they are declared and typed once."""

    def decorate(function: Callable[[Data, Options], Result]) -> Callable[Concatenate[Data, Keywords], Result]:
        def call(data: Data = _NO_DATA, /, *args: Keywords.args, **keywords: Keywords.kwargs) -> Result:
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
    outcome = fitting.fit(inputs_of(data), options)
    warn(outcome.result.notes)
    return Model(outcome.result, outcome.model)


@_taking(CompareOptions)
def compare(data: Data, options: CompareOptions) -> Race:
    """Race solvers: `compare("data.csv", target="H", solver=["gd", "sgd:learning_rate=0.1"])`."""
    from linfit.workflows import compare as comparing

    from_suite = options.suite is not None and data is _NO_DATA
    outcome = comparing.compare([] if from_suite else inputs_of(data), options)
    warn(outcome.result.notes)
    return Race(to_record(outcome.result), outcome)


def load(path: Path) -> Model:
    """Open a model that `--save` or `Model.save` wrote."""
    saved = model_file.load(file_name(path))
    return Model(saved.record, saved.model)
