"""Read and write the model file: versioned JSON that holds data only."""

import json
import math
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from linfit import __version__, limits
from linfit.errors import DataError, UsageError
from linfit.files import replacing
from linfit.results import model_document
from linfit.results.model import FittedModel
from linfit.results.model_document import typed
from linfit.results.record import Record, as_json

FORMAT = "linfit-model"
VERSION = 3


@dataclass(frozen=True)
class SavedModel:
    model: FittedModel
    record: Record  # what `fit --format json` printed


def save(saved: SavedModel, path: str) -> None:
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    data = as_json({**header, **model_document.describe(saved.model), "record": saved.record}).encode()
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
        for migrate in model_document.MIGRATIONS[max(document["version"], 1) - 1 :]:
            document = migrate(document)
        return SavedModel(model_document.restore(document), document["record"])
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
