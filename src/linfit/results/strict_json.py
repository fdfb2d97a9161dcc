"""Records as strict JSON."""

import json
import math
from typing import Any


def finite(value: Any) -> Any:
    """A copy in which NaN and infinity are None."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: finite(each) for key, each in value.items()}
    return [finite(each) for each in value] if isinstance(value, list | tuple) else value


def as_json(record: Any, indent: int | None = None) -> str:
    return json.dumps(finite(record), indent=indent, allow_nan=False) + "\n"
