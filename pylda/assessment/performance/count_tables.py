"""From a table of counts, as anyone may have made it, to outcomes of true and allocated groups."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from pylda.assessment.performance.outcomes import Outcomes
from pylda.data.checks import check_spelling
from pylda.errors import PyldaError, listing
from pylda.inputs.factors import Factor
from pylda.inputs.labels import label, match_labels

MOST_GROUPS = 5000
_MARGIN_NAMES = {"sum", "all", "total", "totals", "grand total", "row total", "column total", "overall"}
_ALLOCATED_WORDS = {"allocated", "assigned", "classified", "predict", "predicted", "prediction", "predictions", "pred"}
_TRUE_WORDS = {"true", "truth", "actual", "observed", "obs", "reference", "known"}


def read_counts(given: object) -> pd.DataFrame:
    """A table without its margins, and with the true groups in its rows."""
    nested = isinstance(given, list) and all(isinstance(row, list) and len(row) == len(given) for row in given)
    if not nested and len(getattr(given, "shape", ())) != 2:
        raise PyldaError("confusion needs the true groups and then the predicted ones, their table, or a result alone")
    counts = pd.DataFrame(given if isinstance(given, pd.DataFrame) else np.asarray(given))
    numeric = all(dtype.kind in "iuf" for dtype in counts.dtypes)
    values = counts.to_numpy(float, na_value=np.nan) if numeric else np.array(np.nan)
    if not (np.isfinite(values) & (values >= 0)).all() or (values % 1).any():
        raise PyldaError("a table given to confusion must hold counts, with the true groups in its rows")
    if not isinstance(given, pd.DataFrame) and len(counts) != len(counts.columns):
        raise PyldaError(f"a matrix given to confusion must be square, not {len(counts):,} x {len(counts.columns):,}")
    counts = _without_margins(counts.astype(np.int64))
    return counts.T if _says_allocated(counts.index.name) > _says_allocated(counts.columns.name) else counts


def _says_allocated(title: Hashable) -> int:
    """1 for a title such as "Predicted group" or "y_pred", -1 for "Actual group" or "trueClass", and otherwise 0."""
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", str(title))}
    return bool(words & _ALLOCATED_WORDS or title == "class_") - bool(words & _TRUE_WORDS)


def _ends_in_sums(counts: pd.DataFrame) -> bool:
    return len(counts) > 1 and bool((counts.iloc[-1].to_numpy() == counts.iloc[:-1].to_numpy().sum(axis=0)).all())


def _is_margin_name(name: Hashable) -> bool:
    return isinstance(name, str) and name.strip(" :()_").casefold() in _MARGIN_NAMES


def _without_margins(counts: pd.DataFrame) -> pd.DataFrame:
    """Drop a last row or column that holds the sums of the others, unless it may be a group."""
    if min(counts.shape) > 2 and _ends_in_sums(counts) and _ends_in_sums(counts.T):
        if isinstance(counts.index[-1], str) and isinstance(counts.columns[-1], str):  # margins in any language
            return counts.iloc[:-1, :-1]
        raise PyldaError(
            "the last row and column of the table are the sums of the others. If they are margins, leave them out; "
            "if they are a group, pass the true and the predicted groups in place of their table"
        )
    for _ in counts.axes:
        # A name that the other axis has among its groups is a group's.
        if _ends_in_sums(counts) and _is_margin_name(name := counts.index[-1]):
            is_group = name not in counts.index[:-1] and name in counts.columns and not _ends_in_sums(counts.T)
            counts = counts if is_group else counts.iloc[:-1]
        counts = counts.T
    return counts


def of_table(counted: pd.DataFrame) -> Outcomes:
    """An outcome for each cell that has cases, with the same groups on both axes. A level for missing values is -1."""
    down, across = (axis.to_flat_index() for axis in counted.axes)
    levels, cells = _shared_levels(down.dropna(), across.dropna()), counted.to_numpy()
    rows, columns = np.nonzero(cells)
    true, allocated = (np.where(axis.isna(), -1, match_labels(axis, levels)) for axis in (down, across))
    return Outcomes(true[rows], levels, allocated[columns], np.empty((len(rows), 0)), cells[rows, columns])


def _shared_levels(rows: pd.Index, columns: pd.Index) -> pd.Index:
    true, allocated = _distinct(rows), _distinct(columns)
    extra = [level for level, position in zip(allocated, match_labels(allocated, true), strict=True) if position < 0]
    levels = true
    if extra:
        _check_comparable(true, allocated, extra)
        levels = (
            allocated if -1 not in match_labels(true, allocated) else pd.Index([*true, *extra], tupleize_cols=False)
        )
    if len(levels) > MOST_GROUPS:
        raise PyldaError(f"true and predicted have {len(levels):,} groups, over the limit of {MOST_GROUPS:,}")
    if extra:  # A misspelt group would count as an error.
        check_spelling(Factor(np.empty(0, int), levels.tolist(), "text", "predicted"))
    return levels


def _distinct(axis: pd.Index) -> pd.Index:
    """An axis's labels without those that repeat another, as "1" repeats 1."""
    labels = axis.tolist()
    spelled = match_labels(labels, [level for level in labels if not isinstance(level, str)])
    kept = [
        first == i and not (isinstance(labels[i], str) and spelled[i] >= 0)
        for i, first in enumerate(match_labels(labels, labels))
    ]
    return axis if all(kept) else axis[kept]


def _check_comparable(true: pd.Index, allocated: pd.Index, extra: list[Hashable]) -> None:
    """Refuse predictions that are not groups at all, or not in the coding of the true ones."""
    if true.empty:
        return
    fractions = [level for level in extra if isinstance(level, float) and not level.is_integer()]
    if fractions and not any(isinstance(level, float) and not level.is_integer() for level in true):
        raise PyldaError(
            f"predicted has numbers such as {label(fractions[0])}, which are not groups. If they are scores or "
            "probabilities, compare them with a threshold first, or use roc"
        )
    same_type = isinstance(true[0], str) == isinstance(allocated[0], str)
    if len(extra) == len(allocated) and (min(len(true), len(allocated)) > 1 or not same_type):
        raise PyldaError(
            f"true has the groups {listing(map(label, true))}, but predicted has {listing(map(label, allocated))}: "
            "none is in both"
        )
