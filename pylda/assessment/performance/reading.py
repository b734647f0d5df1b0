"""The one reader of what is to be judged: a fit, a cross-validation, true groups and their results, or a table."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pylda.assessment.cross_validation import CrossValidation
from pylda.assessment.fitted import Judged, sample_rule
from pylda.assessment.performance.count_tables import of_table, read_counts
from pylda.assessment.performance.outcomes import Outcomes
from pylda.data import ColumnLike, Factor, MatrixLike, VectorLike, Weighting, label, numeric_matrix
from pylda.data.checks import check_response, check_spelling
from pylda.data.rows import row_weights
from pylda.data.subsets import read_weights
from pylda.display import Result
from pylda.errors import PyldaError, listing
from pylda.fitting.arguments import Prior, read_prior
from pylda.fitting.prediction import ChunkedPrediction, Prediction
from pylda.fitting.rule import joined
from pylda.inputs.alignment import shared_index
from pylda.inputs.factors import as_factor, in_order, index_of, used_levels
from pylda.inputs.frames import as_value, is_dask, open_frame
from pylda.inputs.labels import match_labels
from pylda.inputs.values import numbers, rows_of
from pylda.tables import count_table, named_indexes

Truth: TypeAlias = MatrixLike | Judged | CrossValidation
Results: TypeAlias = Truth | Prediction | ChunkedPrediction | None


def read_classes(true: Truth, predicted: Results, freq: VectorLike | None, weights: VectorLike | None) -> Outcomes:
    """The rows that have a true and an allocated group."""
    if freq is not None and weights is not None:
        raise PyldaError("Give freq or weights, not both")
    given = weights if freq is None else freq
    weighting: Weighting = "weights" if freq is None else "freq"
    outcomes = _of_result("confusion", true, predicted, None, given) or _of_classes(true, predicted, given, weighting)
    return _complete(outcomes, outcomes.allocated < 0, "a predicted one", None)


def read_scores(
    function: str,
    true: Truth,
    score: Results,
    by: ColumnLike | None,
    freq: VectorLike | None,
    weights: VectorLike | None,
    prior: Prior,
) -> Outcomes:
    """The rows that have a true group and scores, in arrays that the caller cannot edit."""
    outcomes = _of_result(function, true, score, by, weights if freq is None else freq, scored=True)
    outcomes = outcomes or _of_scores(function, true, score, by, freq, weights)
    lacking = np.isnan(outcomes.scores)
    return _complete(outcomes, lacking if lacking.ndim == 1 else lacking.any(axis=1), "a score", prior)


def _complete(outcomes: Outcomes, lacking: np.ndarray, result: str, prior: Prior) -> Outcomes:
    if prior is not None:
        outcomes = replace(outcomes, prior=read_prior(prior, outcomes.levels, outcomes.all_levels))
    if not len((outcomes := outcomes.complete(lacking)).codes):
        raise PyldaError(f"no row has both a true group and {result}")
    return outcomes


_NEEDS = "{} needs the true groups and then their results; or a fit or a cross-validation alone"


def _of_result(
    function: str, true: object, second: object, by: ColumnLike | None, mass: object, scored: bool = False
) -> Outcomes | None:
    """The outcomes of a fit or a cross-validation, if one is given: alone, or after its own true groups."""
    result = true if second is None else second
    if isinstance(true, Prediction | ChunkedPrediction) or (isinstance(true, Result) and second is not None):
        raise PyldaError(_NEEDS.format(function))
    if not isinstance(result, Result) or isinstance(result, Prediction | ChunkedPrediction):
        return None
    if mass is not None or (by is not None and isinstance(result, CrossValidation)):
        raise PyldaError("a result brings its own freq, weights and by: give them to the fit or to cross_validate")
    judged = result if isinstance(result, CrossValidation) else sample_rule(function, result)
    if second is not None:
        paired = _counted(true, judged.grouping)
        if ((paired.codes != paired.allocated) & (paired.allocated >= 0)).any():
            raise PyldaError(
                "true differs from this result's own groups. To set it against other groups, give its class_ or its "
                "posterior"
            )
    if isinstance(judged, CrossValidation):
        return judged.outcomes
    if not (scored or judged.rows.in_memory):
        judged.rows.require_second_pass(function)
        weighting = judged.rows.origin.weighting
        times = joined(judged.rows.map(function, row_weights)) if weighting else None
        return replace(_counted(judged.grouping, judged.class_, times, weighting), scheme=judged.scheme)
    outcomes = Outcomes.of_fit(judged, function)
    return outcomes if by is None else replace(outcomes, units=judged.rows.vector(by, "by").codes)


def _of_classes(true: object, predicted: Any, mass: object, weighting: Weighting) -> Outcomes:
    if predicted is None:
        if mass is not None:
            raise PyldaError("a table brings its own counts: give freq or weights with two vectors")
        return of_table(read_counts(true))
    classes = predicted.class_ if isinstance(predicted, Prediction | ChunkedPrediction) else predicted
    if mass is None:
        return _counted(true, classes)
    times, _ = read_weights(value := as_value(mass, weighting), weighting, None, n := len(rows_of(value)))
    shared_index(named_indexes([true, classes, mass], ["true", "predicted", weighting]), n)
    return replace(_counted(true, classes, np.nan_to_num(times), weighting), missing=int(np.isnan(times).sum()))


def _counted(true: object, predicted: object, times: Any = None, weighting: Weighting | None = None) -> Outcomes:
    """An outcome for each cell of the table, so that the rows of a Dask frame are counted where they lie."""

    def count(times: Any) -> pd.DataFrame:
        return count_table([true, predicted], ["true", "predicted"], "ifany", times)

    if times is None or weighting == "freq":
        return of_table(count(times))
    rows = count((times > 0) * 1.0)
    if not (outcomes := of_table(rows)).codes.size:
        return outcomes
    times = times / times.max()  # so that the squares neither overflow nor vanish
    mass, squares = (count(each).to_numpy()[rows.to_numpy() > 0] for each in (times, times**2))
    # A cell has the mean of its weights. Their spread within cells costs precision too.
    known = (outcomes.codes >= 0) & (outcomes.allocated >= 0)
    spread = squares[known].sum() / max((mass**2 / outcomes.cases)[known].sum(), 1e-300)
    return replace(outcomes, weights=mass / outcomes.cases, inflation=spread)


def _of_scores(function: str, true: object, score: Any, by: object, freq: object, weights: object) -> Outcomes:
    if score is None:
        raise PyldaError(_NEEDS.format(function))
    score = score.posterior if isinstance(score, Prediction | ChunkedPrediction) else score
    given = {"true": true, "score": score, "by": by, "freq": freq, "weights": weights}
    if lazy := [name for name, value in given.items() if is_dask(value)]:
        raise PyldaError(f"{listing(lazy)} must be in memory: call .compute() on it")
    groups = _read_groups(true)
    n, (scores, groups) = len(groups.codes), _columns_by_group(score, groups)
    units = None if by is None else as_factor(by, "by").codes
    for name, values in {"score": scores, "by": units}.items():
        if values is not None and len(values) != n:
            raise PyldaError(
                f"true has {n:,} values and {name} has {len(values):,}. Line them up on the same rows; "
                "if a fit dropped rows, its own groups are fit.grouping"
            )
    shared_index(((name, v.index) for name, v in given.items() if isinstance(v, pd.Series | pd.DataFrame)), n)
    if units is not None and (count := np.count_nonzero(units < 0)):
        raise PyldaError(f"by is missing in {count:,} of the rows. Fill it in, or leave them out")
    masses = _read_mass(freq, "freq", n), _read_mass(weights, "weights", n)
    return Outcomes(groups.codes, index_of(groups.levels, groups.dtype), np.broadcast_to(-1, n), scores, *masses, units)


def _read_groups(true: object) -> Factor:
    groups = as_factor(true, "true")
    groups = groups.keeping(used_levels(groups))
    if groups.kind == "number" and len(groups.levels) > 2 and any(level % 1 for level in groups.levels):
        raise PyldaError("true looks like a score. Give the true groups first, and then their scores")
    if not groups.levels:
        raise PyldaError("no row has a true group")
    check_spelling(groups)
    check_response(groups, "true", len(groups.codes))
    return in_order(groups)


def _read_mass(values: object, argument: Weighting, n: int) -> np.ndarray | None:
    return None if values is None else read_weights(as_value(values, argument), argument, None, n)[0].astype(float)


def _columns_by_group(score: MatrixLike, groups: Factor) -> tuple[np.ndarray, Factor]:
    """One score for each row, or a column for each group; and the groups, with any that have only a column."""
    first = score[:1] if isinstance(score, list | tuple) else score
    if open_frame(score, "score") is None and np.asarray(first).ndim < 2:
        value = as_value(score, "score")
        if isinstance(value, Factor) and value.kind not in ("ordered", "logical"):
            raise PyldaError("score must hold numbers, such as posteriors, and not the allocated groups or other text")
        if isinstance(value, Factor):
            return np.where(value.codes < 0, np.nan, value.codes), groups
        return numbers(value).astype(float), groups
    x, names, _ = numeric_matrix(score, "score")
    scores, count = x.block(), len(groups.levels)
    if len(names) == 1:
        return scores[:, 0], groups
    columns = match_labels(groups.levels, names.tolist())
    # Columns that are only numbered go by position, unless they are a frame's and those numbers are the groups.
    if names.equals(pd.RangeIndex(len(names))) and not (isinstance(score, pd.DataFrame) and -1 not in columns):
        if len(names) != count:
            raise PyldaError(
                f"score has {len(names):,} columns, but true has {count:,} groups. Name the columns by their groups"
            )
        return scores, groups
    if absent := [label(level) for level, column in zip(groups.levels, columns, strict=True) if column < 0]:
        raise PyldaError(f"score has no column for group {listing(absent)}; its columns are {listing(names)}")
    if len(names) == count:
        return scores[:, columns], groups
    # A test set may lack a group that the rule knows. A prior or a cost is then in the order of the rule's groups.
    return scores, groups.mapped(columns, names.tolist())._replace(dtype=None)
