"""Columns that a dot or a frame `x` takes as predictors, but that only say which row or which unit a row is."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from pylda.data.checks import counter_notes
from pylda.data.reader import each_column
from pylda.data.variables import Variables
from pylda.errors import warn
from pylda.inputs.factors import Factor, as_factor, used_levels
from pylda.inputs.frames import Numbers
from pylda.inputs.labels import match_labels

# Up to this many rows, 1, 2, 3, ... is as likely to be the x of a textbook's example.
_TINY = 20

_is_identifier = re.compile(r"(?i:(?:.*[\W_])?id|id[\W_].*|level_0)|.*[a-z\d]I[dD]").fullmatch
_CASE_WORDS = {"index", "row", "line", "obs", "observation", "case", "record", "serial", "no", "nr", "number"}
_CASE_WORDS |= {"subject", "patient", "participant", "specimen", "sample"}
_MEASUREMENT_WORDS = {"year", "yr", "month", "week", "day", "hour", "time", "age", "dose", "rank"}


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _names_cases(name: str) -> bool:
    return bool(words := _words(name)) and words <= _CASE_WORDS


def row_counters(runs: Sequence[Numbers], unnamed: Collection[str], groups: np.ndarray) -> list[str]:
    """The `unnamed` columns that seem to number the rows. `confirmed` has the last word, once all rows are seen."""
    return [
        name
        for name, column in dict(_distinct_at_first(runs if unnamed else ())).items()
        if name in unnamed and _numbers_rows(name, column, groups)
    ]


def _numbers_rows(name: str, column: np.ndarray, groups: np.ndarray) -> bool:
    """Whole numbers that all differ may well be ranks, years or doses, so there must be some further sign."""
    present = np.flatnonzero(np.isfinite(column[:10_000]) & (groups[:10_000] >= 0))
    values, groups = column[present], groups[present]
    if len(values) < 10 or (values % 1).any() or len(np.unique(values)) < len(values):
        return False
    if _is_identifier(name):
        return True
    if any(word.removesuffix("s") in _MEASUREMENT_WORDS for word in _words(name)):
        return False
    dense = float(np.nanmax(column)) - float(np.nanmin(column)) < 3 * len(column)
    counts = set(np.diff(values.astype(float)) / np.diff(present)) in ({1}, {-1})
    # The harm is done where the rows were numbered one group after another.
    by_group = np.count_nonzero(np.diff(groups[values.argsort()])) < len(np.unique(groups))
    return bool(dense or by_group if _names_cases(name) else counts or (dense and by_group))


def _distinct_at_first(runs: Sequence[Numbers]) -> Iterator[tuple[str, np.ndarray]]:
    """The first rows rule out most columns: those with a fraction, and then those with a repeat."""
    for names, array in runs:
        start = np.atleast_2d(array[:100].T)
        if np.count_nonzero(whole := ~(np.floor(start[:, :10]) < start[:, :10]).any(axis=1)):
            whole &= ~(start.max(axis=1) < start.min(axis=1) + (start.shape[1] - 1.0))
            start = np.sort(start[whole])
            for j in np.flatnonzero(whole)[(start[:, 1:] != start[:, :-1]).all(axis=1)]:
                yield names[j], np.atleast_2d(array.T)[j]


def confirmed(counters: Iterable[str], rows: int) -> list[str]:
    """Those of `row_counters` that are to be left out of data with this many rows."""
    return [name for name in counters if rows > _TINY or _is_identifier(name) or _names_cases(name)]


def report_counters(names: list[str]) -> tuple[str, ...]:
    """Lines for the printout. A column that is not named as an identifier could be a measurement, so it warns too."""
    for note in counter_notes(name for name in names if not _is_identifier(name)):
        warn(note.strip("()"))
    return counter_notes(names)


def columns_repeating(marks: Factor, variables: Variables, unnamed: Collection[str], kept: np.ndarray) -> list[str]:
    """The `unnamed` predictors that have the values of `marks` in the `kept` rows, or its name and a label for each.

    Any other that parts the rows in the same way, such as each subject's height, is a measurement.
    """
    marks = marks.keeping(used_levels(marks))
    columns: dict[str, Factor] = {
        name: value._replace(codes=value.codes[kept])
        for name, value in variables.values.items()
        if isinstance(name, str) and name in unnamed and isinstance(value, Factor)
    }
    first = marks.levels[marks.codes[0]] if marks.numeric else None
    for names, array in variables.numbers:  # The first row rules out nearly every column.
        if marks.name in names or first in np.atleast_1d(array[kept[0]]).tolist():
            for name, column in each_column([(names, array)]):
                if name in unnamed and (name == marks.name or column[kept[0]].item() == first):
                    columns[name] = as_factor(column[kept], name)

    def repeats(name: str, own: Factor) -> bool:
        own = own.keeping(used_levels(own))
        if len(own.levels) != len(marks.levels) or own.codes.min() < 0:
            return False
        paired = np.array(match_labels(own.levels, marks.levels))
        if name == marks.name:
            paired[own.codes] = marks.codes
        return np.array_equal(paired[own.codes], marks.codes)

    return [name for name, own in columns.items() if repeats(name, own)]
