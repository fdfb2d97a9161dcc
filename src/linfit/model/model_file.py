"""Read and write the model file: versioned JSON that holds data only."""

import json
import math
import sys
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from linfit import __version__, limits
from linfit.design import encodings, expression
from linfit.design.derived import Derived, rebound
from linfit.design.design import ONLY_GROUP, Design, Term
from linfit.design.variable import Variable
from linfit.errors import DataError, UsageError
from linfit.estimation.absorption.fixed_effects import ConnectedSets, FixedEffects
from linfit.files import replacing
from linfit.inference.distributions import Distribution, Normal, StudentT
from linfit.inference.mixture import Mixture
from linfit.inference.predictor import FittedModel, Predictor, Relation
from linfit.inference.wald import Covariance
from linfit.numerics.linalg import Floats
from linfit.objectives.build import loss_named
from linfit.options.flag import flags_of
from linfit.options.objective import ObjectiveOptions
from linfit.reading.values import Column
from linfit.report.record import Record, as_json
from linfit.solvers._driver import Status
from linfit.summary.levels import LevelIndex
from linfit.summary.typical import Grid, Values, columns_of_grid

FORMAT = "linfit-model"
VERSION = 3
_PLAIN = {"encoding": "polynomial", "powers": [1], "shift": 0}


@dataclass(frozen=True, eq=False)
class SavedModel:
    model: FittedModel
    record: Record  # what `fit --format json` printed


def save(saved: SavedModel, path: str) -> None:
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    data = as_json({**header, **describe(saved.model), "record": saved.record}).encode()
    if len(data) > limits.MODEL_BYTES:
        raise DataError(f"the model is larger than the limit of {limits.MODEL_BYTES >> 30} GB, so it was not saved.")
    with replacing(path) as stream:
        stream.write(data)


def load(path: str) -> SavedModel:
    name = "standard input" if path == "-" else path
    if path == "-" and sys.stdin.isatty():
        raise UsageError("- reads the model from standard input, but nothing is piped in.")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            data = _bounded(stream, name)
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror}.") from None
    try:
        document = json.loads(data, parse_int=_whole_number)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise DataError(f"{name} is not a linfit model. Write one with: linfit fit ... --save FILE")
        if typed(document["version"], int) > VERSION:
            raise DataError(
                f"{name} is in model format {document['version']}, "
                f"and this linfit reads up to {VERSION}. Upgrade linfit."
            )
        for migrate in MIGRATIONS[max(document["version"], 1) - 1 :]:
            document = migrate(document)
        return SavedModel(restore(document), document["record"])
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError) as error:
        detail = "it is empty" if not data.strip() else f"{error} is absent" if isinstance(error, KeyError) else error
        raise DataError(f"{name} is damaged, or is not a linfit model ({detail}). Fit and save it again.") from None


def _bounded(stream: Any, name: str) -> bytes:
    """Stops at once if the text cannot be JSON, as when the data was named in the model's place."""
    too_large = DataError(f"{name} is larger than a model file's limit of {limits.MODEL_BYTES >> 30} GB.")
    if stream.seekable():
        start = stream.tell()
        if stream.seek(0, 2) > limits.MODEL_BYTES:
            raise too_large
        stream.seek(start)
    data = bytearray(stream.read(4096))
    if data.strip() and b"{" not in data:
        raise DataError(
            f"{name} is not a linfit model. Save one with linfit fit --save; in predict, the model comes first."
        )
    while more := stream.read(1 << 20):
        data += more
        if len(data) > limits.MODEL_BYTES:
            raise too_large
    return bytes(data)


def _whole_number(digits: str) -> int:
    if math.isinf(float(digits)):
        raise ValueError("a number is too large")
    return int(digits)


def describe(model: FittedModel) -> Record:
    design = model.design
    return {
        "design": {
            "columns": [_describe_column(column) for column in design.columns.values()],
            "response": _describe_variable(design.response),
            "variables": [_describe_variable(variable) for variable in design.variables],
            "effects": design.effects,
            "intercept": design.intercept,
            "references": design.references,
            "by": design.by,
            "weighting": _describe_variable(design.weights) if design.weights else None,
            "offset": _describe_variable(design.offset) if design.offset else None,
            "classes": design.classes,
            "absorbed": design.absorbed,
            **({"frequency": _describe_variable(design.frequency)} if design.frequency else {}),
        },
        "level": model.level,
        "fits": {label: _describe_predictor(predictor) for label, predictor in model.predictors.items()},
    }


def restore(document: Record) -> FittedModel:
    """Raises ValueError, TypeError, KeyError or their like if the document is damaged."""
    design = _design(document["design"])
    _require(0 < document["level"] < 1, "the level is not a probability")
    _require(document["fits"] and (design.by is not None or list(document["fits"]) == [ONLY_GROUP]), "it holds no fit")
    record = typed(document["record"], dict)
    records = {label: record.get("groups", {ONLY_GROUP: record})[label] for label in document["fits"]}
    predictors = {label: _predictor(each, design, records[label]) for label, each in document["fits"].items()}
    name = next(iter(records.values()))["model"]["loss"]
    _require(name in flags_of(ObjectiveOptions)["loss"].choices, "the loss is unknown")
    statuses = [typed(each["solver"]["status"], str) for each in records.values()]
    return FittedModel(design, loss_named(name), predictors, document["level"], set(statuses) == {Status.CONVERGED})


def _from_format_1(document: Record) -> Record:
    """Format 2 only adds keys. This gives them the values that a model of format 1 implies."""

    def encoded(variable: Record) -> Record:
        return {**variable, "encoding": "polynomial" if variable["powers"] else "categorical"}

    design = document["design"]
    weights = design["weights"]
    added = {
        "response": encoded(design["response"]),
        "variables": [encoded(variable) for variable in design["variables"]],
        "weighting": None if weights is None else _describe_variable(Variable.of_column(weights)),
        "offset": None,
        "classes": [],
        "absorbed": [],
    }
    fits = {label: {**fit, "floor": None, "absorbed": None} for label, fit in document["fits"].items()}
    return {**document, "design": {**design, **added}, "fits": fits}


def _from_format_2(document: Record) -> Record:
    """Format 2 has one set of markers, and one mark between groups of digits, for all columns.

    It also has relations for the constant terms of a penalised fit, which a new row may break.
    """
    design = document["design"]
    group = design["thousands"]
    marks = {"group_mark": group, "decimal_mark": {".": ",", ",": "."}.get(group)} if group else {}
    columns = [
        {**column, "na": design["na"], "not_na": design["not_na"], **(marks if column["kind"] == "number" else {})}
        for column in design["columns"]
    ]
    fits = {}
    for label, fit in document["fits"].items():
        record = document["record"].get("groups", {ONLY_GROUP: document["record"]})[label]
        shrunk = "penalty" in record or "bayes" in record
        relations = [{**each, "effects": []} for each in fit["relations"] if len(each["terms"]) > 1 or not shrunk]
        fits[label] = {**fit, "mixture": None, "relations": relations}
    return {**document, "design": {**design, "columns": columns}, "fits": fits}


MIGRATIONS = (_from_format_1, _from_format_2)  # each to the next format


def typed(value: Any, kind: type) -> Any:
    _require(type(value) is kind, "a value has the wrong type")
    return value


def _describe_column(column: Column) -> Record:
    """A derived column's inputs are described among the others."""
    return {key: value for key, value in vars(column).items() if key != "inputs"}


def _describe_variable(variable: Variable) -> Record:
    return {
        "name": variable.name,
        "expression": variable.expression,
        "encoding": variable.encoding.kind,
        **variable.encoding.saved(),
    }


def _describe_predictor(predictor: Predictor) -> Record:
    covariance = predictor.covariance
    distribution = covariance.distribution if covariance else None
    return {
        "terms": predictor.terms,
        "centre": predictor.centre.tolist(),
        "line": predictor.centred.tolist(),
        "factor": covariance.root.tolist() if covariance else None,
        "sigma": covariance.sigma if covariance else None,
        "df": distribution.df if isinstance(distribution, StudentT) else None,
        "mixture": _describe_mixture(distribution) if isinstance(distribution, Mixture) else None,
        "levels": sorted(predictor.levels),
        "least": predictor.least.tolist(),
        "greatest": predictor.greatest.tolist(),
        "relations": [_describe_relation(each) for each in predictor.relations],
        "floor": covariance.floor.tolist() if covariance and covariance.floor is not None else None,
        "absorbed": _describe_effects(predictor.effects) if predictor.effects else None,
        **({"grid": _describe_grid(predictor.grid)} if predictor.grid else {}),
    }


def _describe_grid(grid: Grid) -> Record:
    values = {name: np.asarray(each, object).tolist() for name, each in grid.values.items()}
    return {"values": values, "nests": [[outer, inner, sorted(pairs)] for (outer, inner), pairs in grid.nests.items()]}


def _grid(saved: Record, design: Design) -> Grid:
    values: dict[str, Values] = {}
    for name in columns_of_grid(design):
        own = saved["values"][name]
        values[name] = [typed(each, str) for each in own] if type(own[0]) is str else _numbers(own, (len(own),))
    nests = {(outer, inner): {(a, b) for a, b in pairs} for outer, inner, pairs in saved["nests"]}
    _require(all(name in values for nest in nests for name in nest), "a nested factor is unknown")
    return Grid(values, nests)


def _describe_mixture(mixture: Mixture) -> Record:
    return {field.name: np.asarray(getattr(mixture, field.name)).tolist() for field in fields(mixture)}


def _describe_relation(relation: Relation) -> Record:
    arrays = {"weights": relation.weights.tolist(), "centre": relation.centre.tolist()}
    return {**vars(relation), **arrays, "effects": [each.tolist() for each in relation.effects]}


def _describe_effects(effects: FixedEffects) -> Record:
    return {
        "levels": [index.names() for index in effects.indexes],
        "effects": [values.tolist() for values in effects.effects],
        "connected_sets": [
            {"factors": [each.first, each.second], "sets": [each.first_sets.tolist(), each.second_sets.tolist()]}
            for each in effects.disconnected
        ],
    }


def _effects(saved: Record, design: Design) -> FixedEffects:
    indexes = []
    for factor, names in zip(design.absorbed, saved["levels"], strict=True):
        _require(
            len(names) == len(factor) and {type(name) for each in names for name in each} == {str},
            "a level is not text",
        )
        _require(len(set(zip(*names, strict=True))) == len(names[0]), "absorbed levels repeat")
        indexes.append(LevelIndex.from_names(names))
    effects = [_numbers(values, (len(index),)) for values, index in zip(saved["effects"], indexes, strict=True)]
    disconnected = []
    for each in saved["connected_sets"]:
        first, second = (typed(place, int) for place in each["factors"])
        sets = [
            _numbers(own, (len(indexes[place]),)).astype(int)
            for place, own in zip((first, second), each["sets"], strict=True)
        ]
        disconnected.append(ConnectedSets(first, second, *sets))
    return FixedEffects(tuple(indexes), tuple(effects), tuple(disconnected))


def _design(saved: Record) -> Design:
    columns = [_column(each) for each in saved["columns"]]
    design = Design(
        rebound({column.name: column for column in columns}),
        _variable(saved["response"]),
        [_variable(each) for each in saved["variables"]],
        [tuple(effect) for effect in saved["effects"]],
        typed(saved["intercept"], bool),
        typed(saved["references"], dict),
        weights=None if saved["weighting"] is None else _variable(saved["weighting"]),
        by=saved["by"],
        offset=None if saved["offset"] is None else _variable(saved["offset"]),
        classes=tuple(typed(level, str) for level in saved["classes"]),
        absorbed=tuple(tuple(typed(name, str) for name in factor) for factor in saved["absorbed"]),
        frequency=_variable(saved["frequency"]) if "frequency" in saved else None,
    )
    _require(len(design.classes) == 2 * design.response.is_factor, "the target's classes are not valid")
    numbers = (design.weights, design.offset, design.frequency)
    _require(not any(each and each.is_factor for each in numbers), "a number is a factor")
    _require({*design.numbers, *design.texts} <= set(design.columns), "a column is not described")
    _require(all(each.kind in ("number", "date", "text") for each in columns), "a kind is unknown")
    return design


def _column(saved: Record) -> Column:
    """A field that an earlier format lacks keeps its default."""
    values: dict[str, Any] = {}
    for field in fields(Column):
        value = saved.get(field.name, field.default)
        if isinstance(field.default, tuple):
            values[field.name] = tuple(typed(each, str) for each in value)
        elif value is not None or field.default is not None:
            values[field.name] = typed(value, bool if isinstance(field.default, bool) else str)
    if "expression" in saved:
        return Derived(**values, expression=_variable({**saved, **_PLAIN}).expression)
    return Column(**values)


def _variable(saved: Record) -> Variable:
    encoding = encodings.restore(saved)
    variable = Variable(typed(saved["name"], str), expression.restore(saved["expression"]), encoding)
    _require(variable.numbers or variable.texts, "a variable holds no column")
    return variable


def _predictor(saved: Record, design: Design, record: Record) -> Predictor:
    terms = _terms(saved["terms"], design)
    features = len(design.numeric_features)
    effects = _effects(saved["absorbed"], design) if design.absorbed else None
    return Predictor(
        terms,
        _numbers(saved["centre"], (len(terms),)),
        _numbers(saved["line"], (len(terms) + 1,)),
        _covariance(saved, len(terms) + 1, record),
        {(typed(place, int), typed(level, str)) for place, level in saved["levels"]},
        _numbers(saved["least"], (features,)),
        _numbers(saved["greatest"], (features,)),
        [_relation(each, design, effects) for each in saved["relations"]],
        effects,
        float(record["statistics"]["theta"] or math.inf) if "theta" in record["statistics"] else None,
        _grid(saved["grid"], design) if "grid" in saved else None,
    )


def _covariance(saved: Record, size: int, record: Record) -> Covariance | None:
    _require(all(saved[key] is None or saved[key] >= 0 for key in ("sigma", "df")), "a spread is negative")
    if saved["factor"] is None:
        return None
    return Covariance(
        str(record["model"]["std_errors"]),
        _numbers(saved["factor"], (size, len(saved["factor"][0]))),
        _distribution(saved),
        math.nan if saved["sigma"] is None else float(saved["sigma"]),
        floor=None if saved["floor"] is None else _numbers(saved["floor"], (size, len(saved["floor"][0]))),
    )


def _distribution(saved: Record) -> Distribution:
    mixture = saved["mixture"]
    if mixture is None:
        return Normal() if saved["df"] is None else StudentT(saved["df"])
    count, shrunk = len(mixture["weights"]), len(mixture["eigenvalues"])
    components = [_numbers(mixture[key], (count,)) for key in ("weights", "ridges", "noise_variances")]
    eigenvalues = _numbers(mixture["eigenvalues"], (shrunk,))
    df = math.inf if mixture["df"] is None else float(mixture["df"])
    valid = np.min(components) > 0 and eigenvalues.min() >= 0 and df > 2 and count + shrunk <= len(saved["factor"][0])
    _require(valid, "the posterior is not valid")
    return Mixture(components[0], components[1], components[2], eigenvalues, df)


def _relation(saved: Record, design: Design, absorbed: FixedEffects | None) -> Relation:
    terms = _terms(saved["terms"], design)
    weights, centre = (_numbers(saved[key], (len(terms),)) for key in ("weights", "centre"))
    levels = zip(saved["effects"], absorbed.indexes if absorbed else (), strict=True)
    effects = tuple(_numbers(values, (len(index),)) for values, index in levels)
    return Relation(typed(saved["name"], str), terms, weights, centre, float(saved["tolerance"]), effects)


def _terms(saved: list[Any], design: Design) -> list[Term]:
    terms = [tuple((place, part) for place, part in term) for term in saved]
    _require(len(set(terms)) == len(terms) <= limits.PENALISED_TERMS, "terms repeat or are too many")
    for place, part in (pair for term in terms for pair in term):
        _require(typed(place, int) >= 0 and design.variables[place].encoding.has(part), "a term is not valid")
    return terms


def _numbers(saved: Any, shape: tuple[int, ...]) -> Floats:
    values = np.array(saved, float)
    _require(values.shape == shape and np.isfinite(values).all(), "numbers are missing")
    return values


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
