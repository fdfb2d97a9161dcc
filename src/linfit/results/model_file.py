"""The model file: versioned JSON that holds data only, and is checked in full as it is read."""

import json
import math
import sys
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import numpy as np

from linfit import __version__, limits
from linfit.design import expression
from linfit.design.design import Design, Term, Variable
from linfit.errors import DataError, UsageError
from linfit.files import replacing
from linfit.numerics.linalg import Floats
from linfit.reading.values import Column, Decoder
from linfit.results.model import Fit, FittedModel, Relation
from linfit.results.strict_json import as_json

FORMAT = "linfit-model"
VERSION = 1


def save(model: FittedModel, path: str) -> None:
    design = model.design
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "design": {
            "columns": [asdict(column) for column in design.columns.values()],
            "response": asdict(design.response),
            "variables": [asdict(variable) for variable in design.variables],
            "na": design.decoder.na,
            "not_na": design.decoder.not_na,
            "thousands": design.decoder.thousands,
            **{name: getattr(design, name) for name in ("effects", "intercept", "references", "weights", "by")},
        },
        "level": model.level,
        "fits": {label: _plain(fit) | {"levels": sorted(fit.levels)} for label, fit in model.fits.items()},
        "record": model.record,
    }
    data = as_json(document).encode()
    if len(data) > limits.MODEL_BYTES:
        raise DataError(f"the model is larger than the limit of {limits.MODEL_BYTES >> 30} GB, so it was not saved.")
    with replacing(path) as stream:
        stream.write(data)


def load(path: str) -> FittedModel:
    name = "standard input" if path == "-" else path
    if path == "-" and sys.stdin.isatty():
        raise UsageError("- reads the model from standard input, but nothing is piped in.")
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            data = _bounded(stream, name)
    except OSError as error:
        raise DataError(f"cannot read {name}: {error.strerror}.") from None
    try:
        document = json.loads(data)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise DataError(f"{name} is not a linfit model. Write one with: linfit fit ... --save FILE")
        if _typed(document["version"], int) > VERSION:
            raise DataError(
                f"{name} is in model format {document['version']}, "
                f"and this linfit reads up to {VERSION}. Upgrade linfit."
            )
        return _model(document)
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
        raise DataError(f"{name} is not a linfit model. The model comes first: linfit predict MODEL DATA")
    while more := stream.read(1 << 20):
        data += more
        if len(data) > limits.MODEL_BYTES:
            raise too_large
    return bytes(data)


def _plain(value: Any) -> Any:
    if isinstance(value, Fit | Relation):
        return {name: _plain(each) for name, each in vars(value).items()}
    if isinstance(value, list) and value and isinstance(value[0], Relation):
        return [_plain(each) for each in value]
    return value.tolist() if isinstance(value, np.ndarray) else value


def _model(document: dict[str, Any]) -> FittedModel:
    saved = document["design"]
    columns = {
        each["name"]: Column(*(_typed(each[k], str) for k in ("name", "kind", "date_format")))
        for each in saved["columns"]
    }
    variables = [_variable(each) for each in saved["variables"]]
    na, not_na = (tuple(_typed(text, str) for text in saved[key]) for key in ("na", "not_na"))
    design = Design(
        columns,
        _variable(saved["response"]),
        variables,
        [tuple(effect) for effect in saved["effects"]],
        _typed(saved["intercept"], bool),
        Decoder(na, not_na, saved["thousands"]),
        _typed(saved["references"], dict),
        saved["weights"],
        saved["by"],
    )
    _require({*design.numbers, *design.texts} <= set(columns), "a column is not described")
    _require(all(each.kind in ("number", "date", "text") for each in columns.values()), "a kind is unknown")
    _require(0 < document["level"] < 1, "the level is not a probability")
    fits = {label: _fit(each, design) for label, each in document["fits"].items()}
    _require(fits and (design.by is not None or list(fits) == [""]), "it holds no fit")
    record = _typed(document["record"], dict)
    for label in fits:
        _typed(record.get("groups", {"": record})[label]["solver"]["status"], str)
    return FittedModel(design, fits, document["level"], record)


def _variable(saved: dict[str, Any]) -> Variable:
    tree, powers = (
        expression.restore(saved["expression"]),
        tuple(_typed(each, int) for each in saved["powers"]),
    )
    _require(all(1 <= power <= limits.DEGREE for power in powers), "a power is out of range")
    _require(list(expression.columns_in(tree)), "a variable holds no column")
    return Variable(_typed(saved["name"], str), tree, powers, float(_numbers(saved["shift"], ())))


def _fit(saved: dict[str, Any], design: Design) -> Fit:
    terms, features = _terms(saved["terms"], design), len(design.numeric_features)
    factor, relations = saved["factor"], []
    for each in saved["relations"]:
        related = _terms(each["terms"], design)
        weights, centre = (_numbers(each[key], (len(related),)) for key in ("weights", "centre"))
        relations.append(Relation(_typed(each["name"], str), related, weights, centre, float(each["tolerance"])))
    _require(all(saved[key] is None or saved[key] >= 0 for key in ("sigma", "df")), "a spread is negative")
    return Fit(
        terms,
        _numbers(saved["centre"], (len(terms),)),
        _numbers(saved["line"], (len(terms) + 1,)),
        None if factor is None else _numbers(factor, (len(terms) + 1, len(factor[0]))),
        math.nan if saved["sigma"] is None else float(saved["sigma"]),
        math.inf if saved["df"] is None else float(saved["df"]),
        {(_typed(place, int), _typed(level, str)) for place, level in saved["levels"]},
        _numbers(saved["least"], (features,)),
        _numbers(saved["greatest"], (features,)),
        relations,
    )


def _terms(saved: list[Any], design: Design) -> list[Term]:
    terms = [tuple((place, part) for place, part in term) for term in saved]
    _require(len(set(terms)) == len(terms) <= limits.TERMS, "terms repeat or are too many")
    for place, part in (pair for term in terms for pair in term):
        powers = design.variables[_typed(place, int)].powers
        _require(
            place >= 0 and (_typed(part, int) in powers if powers else isinstance(part, str)),
            "a term is not valid",
        )
    return terms


def _numbers(saved: Any, shape: tuple[int, ...]) -> Floats:
    values = np.array(saved, float)
    _require(values.shape == shape and np.isfinite(values).all(), "numbers are missing")
    return values


def _typed(value: Any, kind: type) -> Any:
    _require(type(value) is kind, "a value has the wrong type")
    return value


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
