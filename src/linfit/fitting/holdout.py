"""Score the rows that --holdout kept out of the fit."""

from dataclasses import dataclass

from linfit.design.conditions import Condition, no_row_meets
from linfit.design.selection import request_with
from linfit.errors import Note
from linfit.inference.accuracy import Accuracy
from linfit.inference.predictor import FittedModel
from linfit.inference.scoring import Observations, Scorer
from linfit.objectives.losses import is_likelihood
from linfit.reading.table import Request, Table
from linfit.summary.dataset import Dataset


@dataclass(frozen=True, eq=False)
class _Scoring:
    request: Request
    condition: Condition
    scorer: Scorer

    def map(self, table: Table) -> Observations:
        return self.scorer.score(self.condition.apply(table))[1]

    def merge(self, first: Observations, second: Observations) -> Observations:
        first.add(second)
        return first


def score_holdout(dataset: Dataset, model: FittedModel) -> tuple[dict[str, Accuracy], list[Note]]:
    """Each group's accuracy, in one more pass."""
    plan = dataset.plan
    assert plan.holdout is not None
    if not dataset.found.rows.held_out:
        raise no_row_meets("--holdout", dataset.source)
    condition = plan.holdout.within(plan.where)
    strict = dataset.source.reading.missing == "error"
    scorer = Scorer(
        model,
        strict=strict,
        targeted=True,
        counted=is_likelihood(model.loss),
        tallied=True,
        by_group=True,
        exacting=True,
    )
    request = request_with(
        model.design,
        scorer.numbers + [name for each in scorer.observed for name in each.numbers],
        scorer.texts + [name for each in scorer.observed for name in each.texts],
        [condition],
        dataset.reader.request.size,
    )
    seen = dataset.source.reduce(_Scoring(request, condition, scorer), "scoring") or Observations()
    accuracies = {label: sums.accuracy() for label, sums in seen.errors.items()}
    notes = [*seen.notes(), *seen.untargeted_notes(len(scorer.observed) > 1)]
    return accuracies, [each.about("--holdout") for each in notes]
