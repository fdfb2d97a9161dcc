"""How strong the instruments are, and whether they agree."""

import math

import numpy as np

from linfit.errors import listed, quoted
from linfit.estimation.group_fit import GroupFit
from linfit.estimation.instruments import Instrumentation
from linfit.frozen import frozen
from linfit.inference.distributions import chi_squared_tail, f_tail
from linfit.notes import Note, warning
from linfit.numerics.linalg import lengths

_WEAK = 10  # Staiger and Stock's rule for the first-stage F
_EXACT = 1e20  # only rounding is left unexplained


@frozen
class FirstStage:
    """The classical F test that the instruments add nothing to the exogenous terms."""

    f: float
    p_value: float
    df: int
    df_residual: int


@frozen
class Sargan:
    """n·R² of the residuals on all instruments."""

    statistic: float
    p_value: float
    df: int


@frozen
class InstrumentChecks:
    first_stage: dict[str, FirstStage]
    sargan: Sargan | None  # None unless there are more instruments than endogenous terms
    notes: list[Note]


def check(fit: GroupFit, found: Instrumentation) -> InstrumentChecks:
    df = found.rank - found.exogenous_rank
    df_residual = fit.estimate.count - found.rank - fit.terms.intercept - fit.estimate.absorbed
    explained = found.rotated[found.exogenous_rank : found.rank, found.endogenous]
    unexplained = found.rotated[found.rank :, found.endogenous]
    with np.errstate(divide="ignore"):
        statistics = (lengths(explained) / lengths(unexplained)) ** 2 * (df_residual / (df or math.nan))
    names = [fit.terms.data.names[column] for column in found.endogenous]
    stages = {
        name: FirstStage(f, f_tail(f, df, df_residual), df, df_residual)
        for name, f in zip(names, statistics.tolist(), strict=True)
    }
    notes = list(found.notes)
    consequence = "so the estimates lean towards least squares and their errors run too small."
    if exact := [quoted(name) for name, stage in stages.items() if stage.f > _EXACT]:
        notes.append(warning(f"the first stage fits {listed(exact)} exactly, so the instruments correct nothing."))
    if weak := [f"{quoted(name)} (F = {stage.f:.3g})" for name, stage in stages.items() if stage.f < _WEAK]:
        notes.append(
            warning(f"the instruments are weak for {listed(weak)}: the first-stage F is below {_WEAK}, {consequence}")
        )
    elif len(names) > 1:
        ratio = np.linalg.norm(unexplained @ np.linalg.pinv(explained), 2) ** 2
        if ratio * _WEAK * df > df_residual:
            joint = f"the Cragg-Donald F is {df_residual / df / ratio:.3g}"
            notes.append(warning(f"the instruments are weak for the endogenous terms together: {joint}, {consequence}"))
    return InstrumentChecks(stages, _sargan(fit, found, df - len(names)), notes)


def _sargan(fit: GroupFit, found: Instrumentation, df: int) -> Sargan | None:
    if df < 1 or not fit.converged:
        return None
    rotated = found.rotated[: found.rank]
    explained = rotated[:, -1] - rotated[:, fit.terms.kept] @ fit.estimate.centred[1:]
    statistic = fit.estimate.count * float(explained @ explained) / (fit.estimate.sse or math.nan)
    return Sargan(statistic, chi_squared_tail(statistic, df), df)
