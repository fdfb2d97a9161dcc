"""The `fit` workflow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from linfit.design.design import distinct
from linfit.design.selection import ONLY_GROUP
from linfit.errors import Caution, DataError, UsageError, quoted
from linfit.numerics.linalg import Floats, Integers
from linfit.options.fitting import FitOptions
from linfit.options.flag import as_list
from linfit.reading.source import Progress
from linfit.results.model import FittedModel, Record
from linfit.solvers._trace import Point
from linfit.workflows import passes, recording, solving
from linfit.workflows.attempt import Attempt
from linfit.workflows.case import cases, row_counts
from linfit.workflows.plot_data import MOST_SCENES, Scene, scenes
from linfit.workflows.study import Study, opened

_MOST_GROUP_NOTES = 20

ResidualSink = Callable[[Iterator[tuple[str, Integers, Floats]]], None]


@dataclass
class Outcome:
    record: Record
    model: FittedModel | None  # None if nothing in it can be trusted to predict
    traces: dict[str, list[Point]] = field(default_factory=dict)
    scenes: dict[str, Scene] = field(default_factory=dict)
    unread: bool = False  # whether some file was at fault

    @property
    def converged(self) -> bool:
        records = self.record["groups"].values() if "groups" in self.record else [self.record]
        return all(each["solver"]["status"] in ("converged", "skipped") for each in records)


def fit(
    inputs: list[Any],
    options: FitOptions,
    progress: Progress | None = None,
    pictures: bool = False,
    residuals: ResidualSink | None = None,
) -> Outcome:
    entry = _entry(options)
    notes = solving.check_flags(options, [entry])
    sandwich = options.cluster or options.se not in (None, "classical")
    revisited = bool(entry.needs_rows(options.loss) or sandwich or options.diagnostics or pictures or residuals)
    with opened(inputs, options, revisited, progress) as study:
        attempts, failures = _attempts(study, entry)
        if entry.needs_rows(options.loss):
            study.load_rows({label: (each.case.terms, each.problem) for label, each in attempts.items()})
        for done, attempt in enumerate(attempts.values()):
            attempt.solve()
            study.source.progress("solving", done / len(attempts))
        passes.refine(study, attempts)
        passes.add_sandwich_errors(study, attempts, options)
        if options.diagnostics:
            passes.diagnose(study, attempts)
        records = {label: recording.record(each, options) for label, each in attempts.items()}
        drawn = scenes(study, attempts, options.level) if pictures else {}
        if residuals is not None:
            residuals(passes.residuals(study, attempts))
    notes += study.notes
    if study.design.by is None:
        record = records[ONLY_GROUP] | {"notes": notes + records[ONLY_GROUP]["notes"]}
    else:
        target = study.design.response.name
        records |= {
            label: recording.skipped(target, row_counts(study, label), str(why)) for label, why in failures.items()
        }
        record = _grouped(study.design.by, {label: records[label] for label in study.labels}, notes)
    fits = {label: each.fit() for label, each in attempts.items() if each.solution.status != "diverged"}
    model = FittedModel(study.design, fits, options.level, record) if len(fits) == len(attempts) else None
    return Outcome(record, model, {label: each.solution.trace.points for label, each in attempts.items()}, drawn)


def fit_each(inputs: list[str], options: FitOptions, progress: Progress | None, pictures: bool) -> Outcome:
    """One fit for each file. A file at fault does not stop the others."""
    if options.by is not None:
        raise UsageError("--each does not go with --by. Run --by on one file at a time.")
    whole, records, errors = Outcome({}, None), {}, []
    for label, path in zip(distinct(inputs), inputs, strict=True):
        try:
            outcome = fit([path], options, progress, pictures and len(whole.scenes) < MOST_SCENES)
        except DataError as error:
            errors.append(error)
            records[label] = recording.skipped(options.target or "", {}, str(error))
            continue
        records[label], whole.traces[label] = outcome.record, outcome.traces[ONLY_GROUP]
        whole.scenes |= dict.fromkeys([label], outcome.scenes[ONLY_GROUP]) if outcome.scenes else {}
    if len(errors) == len(inputs):
        raise errors[0]
    notes = [f"--plot draws only the first {MOST_SCENES} files."] if pictures and len(inputs) > MOST_SCENES else []
    whole.record, whole.unread = _grouped("file", records, notes), bool(errors)
    return whole


def _entry(options: FitOptions) -> solving.SolverChoice:
    needs, asked = solving.known_needs(options), as_list(options.solver)
    if len(asked) > 1:
        raise UsageError("fit takes one --solver. To race several, use linfit compare.")
    entry = solving.enter(asked[0] if asked else solving.able(needs)[0], options)
    if objection := entry.objection(needs):
        raise UsageError(f"{objection}.")
    return entry


def _attempts(study: Study, entry: solving.SolverChoice) -> tuple[dict[str, Attempt], dict[str, DataError]]:
    attempts, failures = {}, {}
    for label, case in cases(study).items():
        try:
            if isinstance(case, DataError):
                raise case
            attempts[label] = Attempt(case, entry)
        except DataError as error:
            failures[label] = error
    if not attempts:
        label, first = next(iter(failures.items()))
        raise (first if study.design.by is None else DataError(f"no group can be fitted. In {quoted(label)}: {first}"))
    return attempts, failures


def _grouped(by: str, records: dict[str, Record], notes: list[str]) -> Record:
    """The top-level notes repeat the groups' own, cautions first, up to a limit."""
    named = [
        type(note)(f"{by} {quoted(label)}: {note}") for label, record in records.items() for note in record["notes"]
    ]
    named.sort(key=lambda note: not isinstance(note, Caution))
    notes = notes + named[:_MOST_GROUP_NOTES]
    if more := named[_MOST_GROUP_NOTES:]:
        notes.append(type(more[0])(f"{len(more):,} more notes on single groups are in the output of --format json."))
    return {"by": by, "notes": notes, "groups": records}
