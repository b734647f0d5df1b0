"""scikit-learn's X, y and sample_weight, as pylda's rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from pylda.core.blocks import row_blocks
from pylda.core.decision import complete_block
from pylda.core.moments import Moments, merge
from pylda.data import Blueprint, Groups, MatrixLike, Origin, Sample, Weighting
from pylda.data.no_rows import NoRows
from pylda.errors import PyldaError, listing
from pylda.formula.syntax import deparse, names_in
from pylda.formula.terms import sides
from pylda.inputs.frames import open_frame, open_matrix

NO_ROWS = "a scikit-learn estimator keeps none"

_RESPONSE = ".y"
# Floats count exactly up to here.
_MOST_CASES = 2**53


def in_fitted_order(x: MatrixLike, labels: pd.Index) -> MatrixLike:
    """Match columns whose labels are not text, such as years. scikit-learn checks only those that are."""
    if not isinstance(x, pd.DataFrame) or labels.inferred_type == "string" or labels.equals(x.columns):
        return x
    if labels.is_unique and x.columns.is_unique and labels.isin(x.columns).all() and len(labels) == x.shape[1]:
        return x[labels]
    if any(each.equals(pd.RangeIndex(len(each))) for each in (labels, x.columns)):  # These are only positions.
        return x
    raise PyldaError(f"X has the columns {listing(x.columns)}, but the estimator was fitted to {listing(labels)}")


def read_labels(y: ArrayLike, classes: ArrayLike | None, x: MatrixLike) -> tuple[np.ndarray, pd.Categorical]:
    """The classes, in scikit-learn's order, and each row's."""
    codes, found = pd.factorize(column_or_1d(y, warn=True), use_na_sentinel=False)
    if (frame := open_frame(x, "X")) and frame.length not in (None, len(codes)):
        raise PyldaError(f"X has {frame.length:,} rows, but y has {len(codes):,}")
    if found.dtype == object and pd.isna(found).any():
        raise PyldaError("y has missing values")
    assert_all_finite(found, input_name="y")
    check_classification_targets(np.tile(found, 2))  # twice, or it takes them for identifiers
    known = np.unique(found if classes is None else classes)
    if unknown := set(found) - set(known):
        raise PyldaError(f"y has the labels {listing(unknown)}, which are not in classes")
    return known, pd.Categorical.from_codes(np.searchsorted(known, found)[codes], known.tolist())


def read_units(groups: ArrayLike | None, n: int) -> np.ndarray | None:
    if groups is None:
        return None
    if (units := np.asarray(groups)).shape != (n,):
        raise PyldaError(f"groups must have one label for each of {n:,} rows, not the shape {units.shape}")
    if pd.isna(units).any():
        raise PyldaError("groups has missing values")
    return units


def missing_rows(blueprint: Blueprint, x: MatrixLike) -> np.ndarray:
    """Which rows have a gap in the design for want of a value. A term such as ``is.na(a)`` leaves none."""
    frame = open_matrix(x, "X")
    names = [name for name in map(str, blueprint.variables) if name in frame.positions]
    missing = np.logical_or.reduce([frame.missing(name) for name in names])
    return missing & np.isnan(blueprint.design(x)[0].block()).any(axis=1) if missing.any() else missing


class Weights(NamedTuple):
    """Whole numbers stand for repeated rows, as everywhere in scikit-learn. Any others are relative."""

    values: np.ndarray | None = None
    kind: Weighting | None = None

    @property
    def frequencies(self) -> bool:
        return self.kind == "freq"


def read_weights(sample_weight: ArrayLike | None, n: int) -> Weights:
    if sample_weight is None:
        return Weights()
    given = np.full(n, sample_weight) if pd.api.types.is_number(sample_weight) else sample_weight
    values = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if values.shape != (n,):
        raise PyldaError(f"sample_weight must have one number for each of {n:,} rows, not the shape {values.shape}")
    if (values < 0).any():
        raise PyldaError("Negative values in sample_weight: a weight must be 0 or more")
    return Weights(values, "freq" if (values == values.round()).all() and values.sum() < _MOST_CASES else "weights")


def with_response(formula: str, x: MatrixLike, groups: pd.Categorical) -> tuple[str, dict[str, object]]:
    """The formula and columns of a fit to `groups`. What the user's formula has on its left is no predictor."""
    if not isinstance(formula, str):
        raise PyldaError(f"formula must be text such as '~ a + log(b)', or None, not {type(formula).__name__}")
    table = open_frame(x, "X") or open_matrix(x, "X")
    response, predictors = sides(formula if "~" in formula else f"~ {formula}", _RESPONSE)
    left = set(names_in(response))
    columns = {name: table.column(name) for name in table.names if name not in left}
    return f"{_RESPONSE} ~ {deparse(predictors)}", {**columns, _RESPONSE: groups}


def no_rows_yet(x: MatrixLike, classes: pd.Index, separate: bool) -> NoRows:
    """What an estimator of these columns knows before its first batch."""
    frame = open_matrix(x, "X")
    saved = frame.saved_index if len(frame.saved_index) < len(frame.names) else []
    names = [name for name in frame.names if name not in saved]
    p = len(names)
    nothing = Moments(np.zeros(0, int), np.zeros((0, p)), () if separate else (np.zeros((0, p)),))
    return NoRows(Groups(classes[:0], classes), Blueprint.for_variables(names), Origin(), nothing, NO_ROWS)


def with_batch(seen: NoRows, x: MatrixLike, groups: pd.Categorical, weights: Weights, separate: bool) -> NoRows:
    """The moments of the rows so far, and of one more batch."""
    blueprint, classes = seen.blueprint, seen.groups.declared
    design, _, unusable = blueprint.design(x)
    for _, example in unusable.found.values():
        raise PyldaError(f"After fit, the design is settled, and partial_fit cannot use this batch: {example}")
    batch = Sample(design, groups.codes, classes, blueprint, weights.values, weights.frequencies)
    if weights.values is not None and not len((batch := batch.take(np.flatnonzero(weights.values))).codes):
        return seen
    if any(len(complete_block(batch.x, rows, blueprint.columns)[1]) for rows in row_blocks(*batch.x.shape)):
        raise PyldaError("X has missing values (NaN)")
    known = _regrouped(seen.moments(separate), seen.groups.levels.get_indexer(classes), separate)
    known = merge(known, batch.moments(separate))
    present = np.flatnonzero(known.counts)
    weighting = "weights" if seen.origin.weighting == "weights" else weights.kind or seen.origin.weighting
    return replace(
        seen,
        groups=Groups(classes[present], classes),
        origin=replace(seen.origin, weighting=weighting),
        known=_regrouped(known, present, separate).compact(),
    )


def _regrouped(moments: Moments, positions: np.ndarray, separate: bool) -> Moments:
    """The moments of the groups at these positions. -1 stands for an empty group."""
    p = moments.means.shape[1]
    counts, weights = np.append(moments.counts, 0)[positions], np.append(moments.weights, 0)[positions]
    roots = (*moments.roots, np.zeros((0, p)))
    roots = tuple(roots[k] for k in positions) if separate else moments.pooled().roots
    return Moments(counts, np.vstack([moments.means, np.zeros(p)])[positions], roots, weights, moments.precision)
