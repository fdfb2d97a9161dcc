"""Estimators that follow scikit-learn's conventions. Only scikit-learn's own calls ever import it."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from linfit.api.arguments import as_pandas, check_keywords, warn
from linfit.api.functions import Model, fit
from linfit.design.design import INTERCEPT, distinct
from linfit.errors import DataError, Separation, UsageError, counted, warning
from linfit.numerics.linalg import Floats
from linfit.options.fit_options import FitOptions


class _Estimator:
    """Its parameters are the keywords of `linfit.fit`, except `target`. A formula has only its right side."""

    _defaults: ClassVar[dict[str, Any]] = {"missing": "error"}

    model_: Model
    n_features_in_: int
    feature_names_in_: NDArray[np.object_]

    def __init__(self, **options: Any) -> None:
        self._options: dict[str, Any] = {}
        self.set_params(**options)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
        return f"{type(self).__name__}({options})"

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self._options)

    def set_params(self, **options: Any) -> Self:
        check_keywords(FitOptions, options)
        if "target" in options:
            raise UsageError("an estimator takes its target as y, in fit(X, y).")
        self._options = self._options | options
        return self

    @property
    def _slopes(self) -> Floats:
        """One for each column of X, with 0 for one that was left out. If there are other terms, one for each term."""
        slopes = self.model_.coefficients
        if self.model_.record["model"]["intercept"]:
            del slopes[INTERCEPT]
        names = self._columns if set(slopes) <= set(self._columns) else list(slopes)
        return np.array([slopes.get(name, 0.0) for name in names], float)

    @property
    def _intercept(self) -> float:
        coefficients = self.model_.coefficients
        return coefficients[INTERCEPT] if self.model_.record["model"]["intercept"] else 0.0

    def _fit(self, features: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> Self:
        frame = _frame(features)
        columns = list(frame.columns)
        target, weights = distinct(["y", "sample_weight"], columns)
        options = self._defaults | self._options
        frame[target] = _column(y, "y", len(frame))
        if sample_weight is not None:
            if options.get("weights") is not None:
                raise UsageError("sample_weight does not go with weights=. Give one of the two.")
            frame[weights] = _column(sample_weight, "sample_weight", len(frame))
            if not frame[weights].any():
                raise InvalidData("every weight is zero.")
            options["weights"] = weights
        if isinstance(options.get("formula"), str):
            options["formula"] = _with_target(options["formula"], target)
        else:
            options["target"] = target

        with _as_value_error():
            self.model_ = self._fitted(frame, options)
        self._columns = columns
        self.n_features_in_ = len(columns)
        vars(self).pop("feature_names_in_", None)
        if _has_names(features):
            self.feature_names_in_ = np.array(columns, object)
        return self

    def _fitted(self, frame: pd.DataFrame, options: dict[str, Any]) -> Model:
        return fit(frame, **options)

    def _predictions(self, features: Any) -> Floats:
        """Columns go by name if they had names in both calls, and otherwise by place."""
        if not hasattr(self, "model_"):
            kind = type("NotFitted", (UsageError, _of_scikit_learn("NotFittedError", ValueError)), {})
            raise kind(f"this {type(self).__name__} is not fitted yet. Call fit(X, y) first.")
        frame = _frame(features)
        if not (_has_names(features) and hasattr(self, "feature_names_in_")):
            if frame.shape[1] != self.n_features_in_:
                raise InvalidData(
                    f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                    "features as input."
                )
            frame.columns = pd.Index(self._columns)
        missing = (self._defaults | self._options)["missing"]
        extrapolating = self.model_._extrapolating()  # a search must be able to score every fold
        with _as_value_error():
            found = (extrapolating or self.model_).predict(frame, missing=missing).iloc[:, 0]
        if extrapolating:
            with warnings.catch_warnings(action="ignore"):
                unknown = int(self.model_.predict(frame).iloc[:, 0].isna().sum() - found.isna().sum())
            text = "cannot be estimated, and take 0 for each term that was dropped. ridge= makes them estimable."
            warn([warning(f"the predictions of {counted(unknown, 'row')} {text}")] if unknown else [])
        return found.to_numpy(float, copy=True)


class Regressor(_Estimator):
    """A linear model for pipelines and searches: `Regressor(lasso=0.1).fit(X, y).predict(X)`.

    It takes the keywords of `linfit.fit`. The fitted `Model` is `model_`.
    """

    @property
    def coef_(self) -> Floats:
        return self._slopes

    @property
    def intercept_(self) -> float:
        return self._intercept

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit(X, y, sample_weight)

    def predict(self, X: Any) -> Floats:
        return self._predictions(X)

    def score(self, X: Any, y: ArrayLike, sample_weight: Any = None) -> float:
        """R² on these rows. As in scikit-learn, it is 1 or 0 if y is constant."""
        predicted = self.predict(X)
        observed = _column(y, "y", len(predicted)).astype(float)
        error = np.average((observed - predicted) ** 2, weights=sample_weight)
        variance = np.average((observed - np.average(observed, weights=sample_weight)) ** 2, weights=sample_weight)
        return float(1 - error / variance) if variance else float(error == 0)

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")
        tags = utils.Tags("regressor", utils.TargetTags(required=True), regressor_tags=utils.RegressorTags())
        return _with_inputs(tags)


class Classifier(_Estimator):
    """Logistic regression on two classes, for pipelines and searches: `Classifier().fit(X, y).predict_proba(X)`.

    It takes the keywords of `linfit.fit`. The fitted `Model` is `model_`, and its event is `classes_[1]`.
    """

    _defaults: ClassVar[dict[str, Any]] = {"missing": "error", "loss": "logistic"}

    classes_: NDArray[Any]

    @property
    def coef_(self) -> Floats:
        """A matrix of one row, as in scikit-learn."""
        return self._slopes[None]

    @property
    def intercept_(self) -> Floats:
        return np.array([self._intercept])

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        if self._options.get("loss", "logistic") != "logistic" or self._options.get("event") is not None:
            raise UsageError("a Classifier takes neither loss= nor event=: it is logistic, for the later class.")
        labels = _column(y, "y", len(_frame(X)))
        if pd.isna(labels).any():
            raise InvalidData("y has missing values. Drop those rows first.")
        classes, events = np.unique(labels, return_inverse=True)
        if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
            raise InvalidData("y holds continuous values, and not classes. Use Regressor.")
        if len(classes) != 2:
            raise InvalidData(
                f"Only binary classification is supported. y must have two classes, not {len(classes):,} "
                f"class{'es. For more, use OneVsRestClassifier' * (len(classes) > 1)}."
            )
        self._fit(X, events, sample_weight)
        self.classes_ = classes
        return self

    def _fitted(self, frame: pd.DataFrame, options: dict[str, Any]) -> Model:
        """Separated classes have no estimates, but they have a boundary, which is what a classifier is for."""
        try:
            return fit(frame, **options)
        except Separation:
            if options.keys() & {"ridge", "lasso"}:
                raise
        text = (
            "the classes are separated, so this is the fit at ridge=1. The sizes of its slopes come from that penalty."
        )
        warn([warning(text)])
        return fit(frame, ridge=1, **options)

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        event = self._predictions(X)
        return np.column_stack([1 - event, event])

    def predict(self, X: Any) -> NDArray[Any]:
        event = self._predictions(X)
        if unknown := int(np.isnan(event).sum()):
            raise InvalidData(f"no class can be given to {counted(unknown, 'row')} with a missing or unknown value.")
        return self.classes_.take((event > 0.5).astype(int))

    def score(self, X: Any, y: ArrayLike, sample_weight: Any = None) -> float:
        """The share of these rows that is classed rightly."""
        predicted = self.predict(X)
        return float(np.average(predicted == _column(y, "y", len(predicted)), weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        utils = import_module("sklearn.utils")
        binary = utils.ClassifierTags(multi_class=False)
        return _with_inputs(utils.Tags("classifier", utils.TargetTags(required=True), classifier_tags=binary))


class InvalidData(DataError, ValueError):
    """scikit-learn expects a ValueError, and some of its own words in the message."""


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise InvalidData(str(error).replace("has no value.", "has no value (NaN).")) from None


def _of_scikit_learn(name: str, otherwise: type) -> Any:
    """One of its exceptions, if the caller uses it."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)


def _with_inputs(tags: Any) -> Any:
    tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.categorical = True
    return tags


def _has_names(features: Any) -> bool:
    if isinstance(features, pd.DataFrame):
        return all(isinstance(name, str) for name in features.columns)
    return hasattr(features, "__arrow_c_stream__") and len(getattr(features, "shape", ())) == 2


def _frame(features: Any) -> pd.DataFrame:
    """A frame of its own, to which columns may be added. Columns with no names are x0, x1, ..."""
    if hasattr(features, "toarray"):
        features = features.toarray()
    elif _has_names(features) and not isinstance(features, pd.DataFrame):
        features = as_pandas(features)
    elif not isinstance(features, pd.DataFrame | list):
        features = np.asarray(features)
    if np.ndim(features) != 2:
        raise InvalidData(
            "X must be a table, with a row for each case. Reshape your data: for one feature, X.reshape(-1, 1)."
        )
    frame = pd.DataFrame(features).infer_objects()
    if not frame.shape[1]:
        raise InvalidData(f"X has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.")
    if any(kind.kind == "c" for kind in frame.dtypes):
        raise InvalidData("Complex data not supported.")
    if not _has_names(features):
        frame.columns = pd.Index([f"x{place}" for place in range(frame.shape[1])])
    return frame


def _column(values: ArrayLike, name: str, rows: int) -> NDArray[Any]:
    """Matched to the rows of X by place, whatever the index."""
    if values is None:
        raise InvalidData("this estimator requires y to be passed, but the target y is None.")
    column = np.asarray(values)
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise InvalidData(f"{name} holds an infinity. Drop those rows first.")
    if column.shape == (rows, 1) and name == "y":
        text = "A column-vector y was passed when a 1d array was expected. It is read as one."
        warnings.warn(text, _of_scikit_learn("DataConversionWarning", UserWarning), stacklevel=4)
    if column.shape not in ((rows,), (rows, 1)):
        raise InvalidData(f"{name} must hold one value for each of the {rows:,} rows of X, not shape {column.shape}.")
    return column.reshape(rows)


def _with_target(formula: str, target: str) -> str:
    terms = formula.strip().removeprefix("~")
    if "~" in terms.partition("|")[0]:
        raise UsageError("an estimator's target is y, so its formula has only a right side, such as 'a * b'.")
    return f"{target} ~ {terms}"
