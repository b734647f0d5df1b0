"""The arguments of `roc` and `calibration`: a fit, a cross-validation, or true groups and their scores."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from pylda.assessment.cross_validation import CrossValidation
from pylda.assessment.fitted import Judged, sample_rule
from pylda.assessment.performance.outcomes import Outcomes
from pylda.data import ColumnLike, Factor, MatrixLike, VectorLike, Weighting, label, numeric_matrix
from pylda.data.checks import check_response, check_spelling
from pylda.data.subsets import read_weights
from pylda.display import Result
from pylda.errors import PyldaError, listing
from pylda.fitting.arguments import Prior, read_prior
from pylda.fitting.fit import SampleRule
from pylda.fitting.prediction import Prediction
from pylda.inputs.alignment import shared_index
from pylda.inputs.factors import as_factor, in_order, index_of, used_levels
from pylda.inputs.frames import as_value, is_dask, open_frame
from pylda.inputs.labels import match_labels
from pylda.inputs.values import numbers

Truth: TypeAlias = VectorLike | Judged | CrossValidation
Scores: TypeAlias = MatrixLike | Prediction | SampleRule | CrossValidation | None


def read_outcomes(
    function: str,
    true: object,
    score: Scores,
    by: ColumnLike | None,
    freq: VectorLike | None,
    weights: VectorLike | None,
    prior: Prior,
) -> Outcomes:
    """The complete rows, in arrays that the caller cannot edit."""
    if isinstance(true, Result) and not isinstance(true, Prediction) and score is None:
        if freq is not None or weights is not None or (by is not None and isinstance(true, CrossValidation)):
            raise PyldaError("a result brings its own freq, weights and by: give them to the fit or to cross_validate")
        outcomes = true.outcomes if isinstance(true, CrossValidation) else _of_fit(function, true, by)
    elif score is None or isinstance(true, Result):
        raise PyldaError(
            f"{function} needs the true groups and then their scores; or a fit or a cross-validation alone"
        )
    else:
        outcomes = _of_vectors(true, score, by, freq, weights)
    if prior is not None:
        outcomes = replace(outcomes, prior=read_prior(prior, outcomes.levels, outcomes.all_levels))
    outcomes = outcomes.complete()
    if not len(outcomes.codes):
        raise PyldaError("no row has both a true group and a score")
    return outcomes


def _of_fit(function: str, result: Result, by: ColumnLike | None) -> Outcomes:
    fit = sample_rule(function, result)
    sample, positions = fit.rows.sample(function), fit.rows.labels().positions
    posterior = fit.posterior.to_numpy()[slice(None) if positions is None else positions]
    units = None if by is None else fit.rows.vector(by, "by").codes
    return Outcomes.of(fit, sample, posterior.copy("K"), units, fit.scheme)


def _of_vectors(
    true: object,
    score: MatrixLike | Prediction | SampleRule | CrossValidation,
    by: object,
    freq: object,
    weights: object,
) -> Outcomes:
    if _has_own_design(score):
        raise PyldaError("this result has its own freq, weights or by: give it alone, without the true groups")
    scheme = score.scheme if isinstance(score, SampleRule | CrossValidation) else ""
    if isinstance(score, Prediction | SampleRule | CrossValidation):
        score = score.posterior
    given = {"true": true, "score": score, "by": by, "freq": freq, "weights": weights}
    if lazy := [name for name, value in given.items() if is_dask(value)]:
        raise PyldaError(f"{listing(lazy)} must be in memory: call .compute() on it")
    groups = _read_groups(true)
    n, (scores, groups) = len(groups.codes), _read_scores(score, groups)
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
    return Outcomes(groups.codes, index_of(groups.levels, groups.dtype), scores, *masses, units, None, scheme)


def _has_own_design(score: object) -> bool:
    if isinstance(score, CrossValidation):
        return score.outcomes.mass is not None or score.outcomes.units is not None
    return isinstance(score, SampleRule) and score.rows.origin.weighting is not None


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


def _read_scores(score: MatrixLike, groups: Factor) -> tuple[np.ndarray, Factor]:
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
