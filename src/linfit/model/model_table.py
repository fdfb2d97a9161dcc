"""The `table` command: open saved models, set their fits side by side, and test those that are nested."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from pathlib import PurePath

from linfit.design.design import INTERCEPT, distinct, terms_in_reading_order
from linfit.design.lookup import split_names
from linfit.errors import DataError, Note, UsageError, listed, note, quoted, suggestion, warning
from linfit.fitting.result import FitResult
from linfit.inference.distributions import chi_squared_tail
from linfit.model import model_file
from linfit.model.labels import Labels
from linfit.model.nesting import Method, NestedTest, NoValidTest, is_within, nested_test, rows_differ
from linfit.model.saved_fit import SavedFit, reading_record, result_of, saved_fits
from linfit.objectives.losses import is_likelihood
from linfit.options.saved_models import TableOptions
from linfit.reading.column import matches
from linfit.report.record import Record, to_record

_MOST_COLUMNS = 200
_MOST_NAMED = 5
_SIGNIFICANT = 0.01


@dataclass(frozen=True)
class Comparison:
    """The test between two columns of the table."""

    smaller: str
    larger: str
    test: NestedTest


@dataclass(frozen=True)
class ModelTable:
    records: dict[str, Record]  # of each file, as it was saved
    columns: dict[str, FitResult]  # one for each file, or for each of its groups
    terms: list[str]  # those to show, in order
    comparisons: list[Comparison]
    notes: list[Note]
    ratios: list[str]  # what exp(coefficient) is called, if that is what the table shows

    @property
    def record(self) -> Record:
        """What `--format json` prints."""
        tests = [{"smaller": each.smaller, "larger": each.larger, **to_record(each.test)} for each in self.comparisons]
        return {"models": self.records, "tests": tests, "notes": self.notes}


@dataclass(frozen=True, eq=False)
class _Column:
    fit: SavedFit
    model: str
    group: tuple[str | None, str]  # the column of --by, and its value


def table(paths: Sequence[str], options: TableOptions) -> ModelTable:
    if paths.count("-") > 1:
        raise UsageError("only one model can come from standard input. Save the others to files.")
    records: dict[str, Record] = {}
    columns: dict[str, _Column] = {}
    notes: list[Note] = []
    for name, path in zip(_names(paths), paths, strict=True):
        saved = model_file.load(path)
        with reading_record("standard input" if path == "-" else path):
            fits = saved_fits(result_of(saved.record), saved.model)
        if len(columns) + len(fits) > _MOST_COLUMNS:
            raise DataError(f"a table has at most {_MOST_COLUMNS} columns. For many groups, use fit --format csv.")
        records[name] = saved.record
        by = saved.model.design.by
        for label, fit in fits.items():
            title = name if by is None else f"{name}: {label}"
            columns[distinct([title], columns)[0]] = _Column(fit, name, (by, label))
        if absent := [quoted(label) for label in saved.record.get("groups", ()) if label not in fits]:
            notes.append(warning(f"{name} has no fit for {by} {listed(absent)}."))

    fits = {title: column.fit for title, column in columns.items()}
    terms = _terms(list(fits.values()), options.keep)
    alike = [pair for pair in combinations(columns, 2) if columns[pair[0]].group == columns[pair[1]].group]
    differing = [(first, second) for first, second in alike if rows_differ(fits[first], fits[second])]
    notes += [*_row_notes(columns, differing), *_fit_notes(fits)]
    comparisons = _comparisons(fits, [pair for pair in alike if pair not in set(differing)], notes)
    labels = Labels.read(options.label)
    names = _row_names(fits, labels)
    titles = dict(zip(fits, distinct(map(labels, fits)), strict=True))
    results = {
        titles[title]: replace(
            labels.result(fit.result),
            coefficients={names[title][name]: row for name, row in fit.result.coefficients.items()},
        )
        for title, fit in fits.items()
    }
    labels.check_all_used()
    comparisons = [replace(each, smaller=titles[each.smaller], larger=titles[each.larger]) for each in comparisons]
    rows = dict.fromkeys(own[term] for term in terms for own in names.values() if term in own)
    return ModelTable(records, results, list(rows), comparisons, notes, _ratio_names(fits) if options.ratios else [])


def _ratio_names(fits: Mapping[str, SavedFit]) -> list[str]:
    names = []
    for title, fit in fits.items():
        logged = fit.design.definition(fit.design.response)[0] == "log" and not is_likelihood(fit.result.loss)
        names.append(fit.result.loss.ratio_name or "ratio" * logged)
        if not names[-1]:
            raise DataError(
                f"--ratios: exp(coefficient) means nothing in {title}. It takes a logistic, Poisson, negbin or gamma "
                "model, or a target such as log(y)."
            )
    return list(dict.fromkeys(names))


def _row_names(fits: Mapping[str, SavedFit], labels: Labels) -> dict[str, dict[str, str]]:
    """For each fit's terms. A term that is measured from different levels has a row for each, which names it."""
    levels: dict[tuple[str, str], set[str]] = {}
    for fit in fits.values():
        for name, references in fit.references.items():
            for column, level in references.items():
                levels.setdefault((name, column), set()).add(level)

    def row(fit: SavedFit, name: str) -> str:
        differing = [level for column, level in fit.references[name].items() if len(levels[name, column]) > 1]
        label = labels.term(name, fit.terms[name], fit.design)
        return labels(f"{name} vs {':'.join(differing)}", f"{label} vs {':'.join(differing)}") if differing else label

    names = {title: {name: row(fit, name) for name in fit.terms} for title, fit in fits.items()}
    for own in names.values():
        if shared := [label for label, count in Counter(own.values()).items() if count > 1]:
            raise UsageError(f"--label calls two terms of one model {quoted(shared[0])}. Give each its own.")
    return names


def _names(paths: Sequence[str]) -> list[str]:
    """Each file's stem. Equal stems are led by the folders that tell them apart."""
    stems = ["stdin" if path == "-" else PurePath(path).stem for path in paths]
    folders = [PurePath(os.path.abspath(path)).parent for path in paths]
    names = []
    for stem, folder in zip(stems, folders, strict=True):
        shared = os.path.commonpath([each for other, each in zip(stems, folders, strict=True) if other == stem])
        names.append((folder.relative_to(shared) / stem).as_posix())
    return distinct(names)


def _terms(fits: Sequence[SavedFit], keep: object) -> list[str]:
    """--keep takes terms, or columns, which stand for all terms that use them."""
    uses: dict[str, set[str]] = {}
    for fit in fits:
        for name, term in fit.terms.items():
            variables = [fit.design.variables[place] for place, _ in term]
            uses[name] = {column for each in variables for column in (*each.numbers, *each.texts)}
    terms = sorted(terms_in_reading_order(uses), key=lambda name: name != INTERCEPT)
    columns = sorted({column for each in uses.values() for column in each} - set(terms))
    known = [*terms, *columns]
    kept = []
    for name in split_names(keep, known):
        found = matches(name, known)
        if not found:
            raise DataError(f"--keep: no model has a term or column {quoted(name)}. {suggestion(name, known)}")
        kept += [term for term in terms if term == found[0] or (found[0] in columns and found[0] in uses[term])]
    return list(dict.fromkeys(kept)) or terms


def _row_notes(columns: Mapping[str, _Column], differing: Sequence[tuple[str, str]]) -> Iterator[Note]:
    totals: dict[str, int] = {}
    for column in columns.values():
        totals[column.model] = totals.get(column.model, 0) + column.fit.result.rows.used
    result = "so the figures of those that differ cannot be compared, and they are not tested against each other."
    if len(set(totals.values())) > 1:
        counts = listed(f"{name} has {rows:,}" for name, rows in totals.items())
        yield warning(f"the models used different rows ({counts}), {result} --where can give them the same rows.")
    if hidden := [pair for pair in differing if totals[columns[pair[0]].model] == totals[columns[pair[1]].model]]:
        pairs = listed((f"{first} against {second}" for first, second in hidden), _MOST_NAMED)
        yield warning(f"some models used as many rows, but different rows or values ({pairs}), {result}")


def _fit_notes(fits: Mapping[str, SavedFit]) -> Iterator[Note]:
    if unfinished := [title for title, fit in fits.items() if not fit.result.converged]:
        yield warning(f"{listed(unfinished)} did not converge: those figures are the last iterate's.")
    kinds = {(fit.design.response.expression, fit.design.weights, fit.result.loss) for fit in fits.values()}
    if len(kinds) > 1:
        yield note("R², deviance and AIC compare only models with the same target, weights and loss.")


def _comparisons(fits: Mapping[str, SavedFit], pairs: Sequence[tuple[str, str]], notes: list[Note]) -> list[Comparison]:
    """The tests among these pairs of the same rows, but not across a model that lies between. Adds to `notes`."""
    ordered = (each for pair in pairs for each in permutations(pair))
    nested = [(smaller, larger) for smaller, larger in ordered if is_within(fits[smaller], fits[larger])]
    tested = {}
    reasons: dict[str, list[str]] = {}
    for smaller, larger in nested:
        try:
            tested[smaller, larger] = nested_test(fits[smaller], fits[larger])
        except NoValidTest as reason:
            reasons.setdefault(str(reason), []).append(f"{smaller} against {larger}")
    notes += [note(f"no test of {listed(named, _MOST_NAMED)}: {reason}.") for reason, named in reasons.items()]
    found = [
        Comparison(smaller, larger, test)
        for (smaller, larger), test in tested.items()
        if not any((smaller, between) in tested and (between, larger) in tested for between in fits)
    ]
    by_ratio = dict.fromkeys(each.larger for each in found if each.test.method is Method.LIKELIHOOD_RATIO)
    if overdispersed := [title for title in by_ratio if _overdispersed(fits[title])]:
        notes.append(
            warning(
                f"the target varies more than {listed(overdispersed)} allows (overdispersion), so the likelihood "
                "ratio's p-value runs too small. Fit with --se hc1 for a test that holds."
            )
        )
    return found


def _overdispersed(fit: SavedFit) -> bool:
    statistics = fit.result.statistics
    df = statistics.df_residual
    return statistics.dispersion is not None and chi_squared_tail(statistics.dispersion * df, df) < _SIGNIFICANT
