"""What a fit's pictures are drawn from. The code that gathers it is loaded only if there are pictures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from linfit.estimation.group_fit import GroupFit
    from linfit.inference.covariance import Uncertainty
    from linfit.inference.curves import FittedCurve
    from linfit.inference.sampling import Sample
    from linfit.inference.surface import Surface
    from linfit.numerics.linalg import Floats
    from linfit.results.history import History
    from linfit.summary.dataset import Dataset

MOST_SCENES = 6


@dataclass(frozen=True)
class Pictures:
    """A request for a fit's pictures. Effects take a further pass over the rows."""

    effects: bool = False


@dataclass(frozen=True)
class Scene:
    """What the pictures of one fit show, beside its result."""

    sample: Sample
    absorbed: bool  # whether effects were, so that a curve is of what they leave
    curve: FittedCurve | None  # of a model with one feature
    effects: list[FittedCurve]
    history: History
    path: dict[str, Floats]  # each slope in the penalty's units, along the cross-validated path
    solver_surface: Surface | None  # on the columns that the solver saw
    scaled_surface: Surface | None


def scenes(
    dataset: Dataset,
    fits: Mapping[str, GroupFit],
    uncertainties: Mapping[str, Uncertainty],
    level: float,
    pictures: Pictures,
) -> dict[str, Scene]:
    """Of the first few groups."""
    from linfit.workflows.scenes import gathered

    return gathered(dataset, fits, uncertainties, level, pictures)
