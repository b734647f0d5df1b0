"""The one reader of what is to be judged: a fit, a cross-validation, true groups and their results, or a table."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pylda.assessment.cross_validation import CrossValidation, held_out
from pylda.assessment.fitted import Judged, sample_rule
from pylda.assessment.performance.count_tables import of_table, read_counts
from pylda.assessment.performance.outcomes import Outcomes
from pylda.data import ColumnLike, Factor, Label, MatrixLike, VectorLike, Weighting, label, numeric_matrix
from pylda.data.checks import check_response, check_spelling
from pylda.data.rows import row_weights
from pylda.data.subsets import read_weights
from pylda.display import Result
from pylda.errors import PyldaError, listing
from pylda.fitting.arguments import Prior, read_prior
from pylda.fitting.fit import SampleRule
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


def read_classes(
    true: Truth,
    predicted: Results,
    freq: VectorLike | None,
    weights: VectorLike | None,
    prior: Prior,
    threshold: float | None,
) -> tuple[Outcomes, Outcomes]:
    """The rows that have a true group and a result; and those of them that are called, and not left undetermined."""
    if freq is not None and weights is not None:
        raise PyldaError("Give freq or weights, not both")
    mass = weights if freq is None else freq
    weighting: Weighting = "weights" if freq is None else "freq"
    if (result := _result("confusion", true, predicted, None, mass)) is None:
        everyone, called = _of_classes(true, predicted, mass, weighting, threshold)
    elif isinstance(result, CrossValidation) or result.rows.in_memory:
        everyone = called = _outcomes(result, None, "confusion")
        if threshold is not None:
            called = everyone.complete(everyone.scores.max(axis=1) < threshold)
    else:
        everyone, called = _of_chunks(result, threshold)
    judged = _complete(everyone, everyone.allocated < 0, "a predicted one", prior)
    return judged, judged if called is everyone else called.complete(called.allocated < 0)


def read_scores(
    function: str,
    true: Truth,
    score: Results,
    positive: Label,
    by: ColumnLike | None,
    freq: VectorLike | None,
    weights: VectorLike | None,
    prior: Prior,
) -> tuple[Outcomes, Label]:
    """The rows that have a true group and scores, in arrays that the caller cannot edit; and the positive group."""
    if (result := _result(function, true, score, by, weights if freq is None else freq)) is None:
        outcomes, positive = _of_scores(function, true, score, positive, by, freq, weights)
    else:
        outcomes = _outcomes(result, by, function)
    lacking = np.isnan(outcomes.scores)
    return _complete(outcomes, lacking if lacking.ndim == 1 else lacking.any(axis=1), "a score", prior), positive


def _complete(outcomes: Outcomes, lacking: np.ndarray, result: str, prior: Prior) -> Outcomes:
    if not len((outcomes := outcomes.complete(lacking)).codes):
        raise PyldaError(f"no row has both a true group and {result}")
    if prior is None:
        return outcomes
    present, stated = outcomes.counts > 0, np.zeros(len(outcomes.levels))
    stated[present] = read_prior(prior, outcomes.levels[present], outcomes.all_levels)
    return replace(outcomes, prior=stated)


_NEEDS = "{} needs the true groups and then their results; or a fit or a cross-validation alone"


def _result(
    function: str, true: object, second: object, by: object, mass: object
) -> SampleRule | CrossValidation | None:
    """The fit or the cross-validation, if one is given: alone, or after its own true groups."""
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
            raise PyldaError("true differs from this result's own groups: for others, give its class_ or posterior")
    return judged


def _outcomes(result: SampleRule | CrossValidation, by: ColumnLike | None, function: str) -> Outcomes:
    return result.outcomes if isinstance(result, CrossValidation) else held_out(result, by, function)


def _of_chunks(fit: SampleRule, threshold: float | None) -> tuple[Outcomes, Outcomes]:
    fit.rows.require_second_pass("confusion")
    weighting, prior = fit.rows.origin.weighting, pd.Series(fit.mix(), fit.groups.levels)
    times = joined(fit.rows.map("confusion", row_weights)) if weighting else None
    everyone, called = _called(fit.grouping, fit.predict(method="looCV"), times, weighting, threshold)
    mix = prior.reindex(everyone.levels, fill_value=0).to_numpy()
    return replace(everyone, prior=mix, scheme="leave-one-out", inflation=2), called


def _of_classes(
    true: object, predicted: Any, mass: object, weighting: Weighting, threshold: float | None
) -> tuple[Outcomes, Outcomes]:
    has_posteriors, times, unknown = isinstance(predicted, Prediction | ChunkedPrediction), None, 0
    if threshold is not None and not has_posteriors:
        raise PyldaError("threshold needs posteriors: give what predict returns, not its class_ or a table")
    if predicted is None:
        if mass is not None:
            raise PyldaError("a table brings its own counts: give freq or weights with two vectors")
        return (counted := of_table(read_counts(true))), counted
    if mass is not None:
        times, _ = read_weights(value := as_value(mass, weighting), weighting, None, n := len(rows_of(value)))
        vectors = [true, predicted.class_ if has_posteriors else predicted, mass]
        shared_index(named_indexes(vectors, ["true", "predicted", weighting]), n)
        times, unknown = np.nan_to_num(times), int(np.isnan(times).sum())
    if has_posteriors:
        everyone, called = _called(true, predicted, times, weighting, threshold)
        return replace(everyone, missing=unknown), called
    return (counted := replace(_counted(true, predicted, times, weighting), missing=unknown)), counted


def _called(
    true: object, prediction: Any, times: Any, weighting: Weighting | None, threshold: float | None
) -> tuple[Outcomes, Outcomes]:
    """A prediction's rows that have posteriors, and those that have a class too. It may have had its own threshold."""
    classes = prediction.class_
    if threshold is None and not is_dask(classes) and not classes.hasnans:
        return (counted := _counted(true, classes, times, weighting)), counted
    top = prediction.posterior.max(axis=1)
    any_class = classes.fillna(prediction.posterior.columns[0]).where(top >= 0)
    called = classes.where(top >= (threshold or 0))
    return _counted(true, any_class, times, weighting), _counted(true, called, times, weighting)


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
    return replace(outcomes, weights=mass / outcomes.cases, spread=spread)


def _of_scores(
    function: str, true: object, score: Any, positive: Label, by: object, freq: object, weights: object
) -> tuple[Outcomes, Label]:
    if score is None:
        raise PyldaError(_NEEDS.format(function))
    prediction, score = score, score.posterior if isinstance(score, Prediction | ChunkedPrediction) else score
    given = {"true": true, "score": score, "by": by, "freq": freq, "weights": weights}
    if lazy := [name for name, value in given.items() if is_dask(value)]:
        raise PyldaError(f"{listing(lazy)} must be in memory: call .compute() on it")
    groups, (scores, names) = _read_groups(true), _read_numbers(score)
    if scores.ndim == 2:
        columns, groups = _columns_by_group(names, groups, isinstance(score, pd.DataFrame))
        scores, log_joint = scores[:, columns], _log_joint(prediction, scores)
        log_joint = None if log_joint is None else log_joint[:, columns]
    else:
        groups, log_joint = groups if len(groups.levels) > 1 else _with_other_group(groups, true, positive), None
        scores, positive = _for_named_group(scores, names[0], groups, positive)
    n = len(groups.codes)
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
    levels, unallocated = index_of(groups.levels, groups.dtype), np.broadcast_to(-1, n)
    return Outcomes(groups.codes, levels, unallocated, scores, *masses, units, log_joint=log_joint), positive


def _read_groups(true: object) -> Factor:
    groups = as_factor(true, "true")
    groups = groups.keeping(used_levels(groups))
    if groups.kind == "number" and len(groups.levels) > 2 and any(level % 1 for level in groups.levels):
        raise PyldaError("true looks like a score. Give the true groups first, and then their scores")
    if not groups.levels:
        raise PyldaError("no row has a true group")
    check_spelling(groups)
    if len(groups.levels) > 1:  # A batch may hold one group alone, if the others are named elsewhere.
        check_response(groups, "true", len(groups.codes))
    return in_order(groups)


def _with_other_group(groups: Factor, true: object, positive: Label) -> Factor:
    """The groups of a batch that holds only one: those declared, or 0 and 1, or else that one and the positive one."""
    [only], declared = groups.levels, as_factor(true, "true")
    for levels in (declared.levels if declared.declared else [], [0, 1] if only in (0, 1) else [], [only, positive]):
        if len(levels) > 1 and levels[-1] is not None and levels[0] != levels[1]:
            return groups.mapped(match_labels([only], levels), levels)._replace(dtype=None)
    raise PyldaError(f"true has only one group, {label(only)!r}. Name the other with positive=, or give all posteriors")


def _read_mass(values: object, argument: Weighting, n: int) -> np.ndarray | None:
    return None if values is None else read_weights(as_value(values, argument), argument, None, n)[0].astype(float)


def _read_numbers(score: MatrixLike) -> tuple[np.ndarray, pd.Index]:
    """One score for each row, or several columns of them; and their names."""
    first = score[:1] if isinstance(score, list | tuple) else score
    if (frame := open_frame(score, "score")) is not None or np.asarray(first).ndim > 1:
        x, names, _ = numeric_matrix(score, "score")
        return (x.block(), names) if len(names) > 1 else (x.block()[:, 0], pd.Index([None]) if frame is None else names)
    value, name = as_value(score, "score"), pd.Index([getattr(score, "name", None)], tupleize_cols=False)
    if not isinstance(value, Factor) or value.numeric:
        return numbers(value).astype(float), name
    if value.kind not in ("ordered", "logical"):
        raise PyldaError("score must hold numbers, such as posteriors, and not the allocated groups or other text")
    return np.where(value.codes < 0, np.nan, value.codes), name


def _for_named_group(scores: np.ndarray, name: Label, groups: Factor, positive: Label) -> tuple[np.ndarray, Label]:
    """A column of probabilities that is named for a group is that group's."""
    if isinstance(name, str) and name not in groups.levels:
        name = name.removeprefix("posterior.")  # as in a prediction's to_frame
    named = -1 if name is None else match_labels([name], groups.levels)[0]
    if named < 0 or (scores < 0).any() or (scores > 1).any():
        return scores, positive
    if positive is None:
        return scores, groups.levels[named]
    if not isinstance(positive, Hashable) or match_labels([positive], groups.levels)[0] in (named, -1):
        return scores, positive
    # A number may be the mere position of a column, and then positive says the opposite of what the name does.
    if len(groups.levels) > 2 or not isinstance(name, str):
        raise PyldaError(
            f"score is named for group {label(name)!r}, but positive is {label(positive)!r}. Give that group's column, "
            "or a score without a name"
        )
    return 1 - scores, positive


def _columns_by_group(names: pd.Index, groups: Factor, is_frame: bool) -> tuple[list[int] | slice, Factor]:
    """Which column is each group's; and the groups, with any that have only a column."""
    columns, count = match_labels(groups.levels, names.tolist()), len(groups.levels)
    # Columns that are only numbered go by position, unless they are a frame's and those numbers are the groups.
    if names.equals(pd.RangeIndex(len(names))) and not ((is_frame or count == 1) and -1 not in columns):
        if len(names) != count:
            raise PyldaError(
                f"score has {len(names):,} columns, but true has {count:,} groups. Name the columns by their groups"
            )
        return slice(None), groups
    if absent := [label(level) for level, column in zip(groups.levels, columns, strict=True) if column < 0]:
        raise PyldaError(f"score has no column for group {listing(absent)}; its columns are {listing(names)}")
    if len(names) == count:
        return columns, groups
    # A test set may lack a group that the rule knows. A prior or a cost is then in the order of the rule's groups.
    return slice(None), groups.mapped(columns, names.tolist())._replace(dtype=None)


def _log_joint(given: object, scores: np.ndarray) -> np.ndarray | None:
    """The logs of posteriors. Where one has rounded to 1, the others still tell how nearly."""
    if isinstance(given, Prediction) and len(given.decision.codes) == len(scores):
        return given.decision.log_joint
    if np.nanmin(scores, initial=0) < 0 or (np.abs(scores.sum(axis=1) - 1) > 1e-12).any():
        return None
    with np.errstate(divide="ignore"):
        return np.log(scores)
