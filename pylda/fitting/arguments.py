"""Priors and costs, as users give them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pylda.errors import PyldaError, listing
from pylda.inputs.labels import label, match_labels

Prior: TypeAlias = Sequence[float] | np.ndarray | Mapping[Any, float] | pd.Series | Literal["equal"] | None
Cost: TypeAlias = Sequence[Sequence[float]] | np.ndarray | Mapping[Any, Mapping[Any, float]] | pd.DataFrame | None


def _numbers(argument: str, values: Any) -> np.ndarray:
    try:
        found = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise PyldaError(f"{argument} must hold numbers, one for each group") from None
    if not np.isfinite(found).all():
        raise PyldaError(f"{argument} has missing or infinite values")
    return found


def _by_name(argument: str, names: Iterable[Any], levels: pd.Index, declared: pd.Index) -> np.ndarray:
    """Where each level stands among the names. 1, 1.0 and "1" name the same group, as in R."""
    given, wanted = list(names), list(map(label, levels))
    found = match_labels(given, declared)
    if unknown := [label(name) for name, position in zip(given, found, strict=True) if position < 0]:
        raise PyldaError(f"{argument} names {listing(unknown)}, but the groups are {listing(wanted)}")
    where, needed = {position: i for i, position in enumerate(found)}, declared.get_indexer(levels)
    if absent := [level for level, position in zip(wanted, needed, strict=True) if position not in where]:
        raise PyldaError(f"{argument} has no entry for {listing(absent)}")
    if len(where) < len(given):
        raise PyldaError(f"{argument} names a group more than once")
    return np.array([where[position] for position in needed])


def _by_position(argument: str, count: int, levels: pd.Index, declared: pd.Index) -> np.ndarray:
    if count not in (len(levels), len(declared)):
        raise PyldaError(f"{argument} has {count} entries, but there are {len(levels)} groups: {listing(levels)}")
    return np.arange(count) if count == len(levels) else declared.get_indexer(levels)


def read_prior(prior: Any, levels: pd.Index, declared: pd.Index) -> np.ndarray:
    """Probabilities in the order of `levels`. Any for the `declared` levels that have no rows are shared out."""
    if isinstance(prior, str):
        if prior != "equal":
            raise PyldaError(f"prior must be 'equal' or a probability for each group, not {prior!r}")
        return np.full(len(levels), 1 / len(levels))
    named = isinstance(prior, Mapping | pd.Series)
    values = _numbers("prior", [value for _, value in prior.items()] if named else prior)
    if values.ndim != 1:
        raise PyldaError(f"prior must have one probability for each group: {listing(levels)}")
    if named:
        kept = values[_by_name("prior", prior.keys(), levels, declared)]
    else:
        kept = values[_by_position("prior", len(values), levels, declared)]
    if (values < 0).any():
        raise PyldaError("prior has a negative probability")
    if round(values.sum(), 5) != 1:  # R's tolerance, which admits priors copied from a printout
        raise PyldaError(f"prior must sum to 1, not {values.sum():.7g}")
    if not kept.any():
        raise PyldaError("prior is 0 for every group that has rows")
    return kept if len(kept) == len(values) else kept / kept.sum()


def named_prior(prior: Prior, levels: pd.Index, declared: pd.Index) -> dict[Hashable, float] | Literal["equal"] | None:
    """Our own copy of a valid prior. Each probability gets its group's name, so that no update gives it to another."""
    if prior is None or isinstance(prior, str):
        return None if prior is None else "equal"
    if isinstance(prior, Mapping | pd.Series):
        return dict(prior.items())
    return dict(zip(levels if len(prior) == len(levels) else declared, map(float, prior), strict=True))


def read_cost(cost: Any, levels: pd.Index, declared: pd.Index) -> np.ndarray:
    """A matrix with true groups in rows and allocated groups in columns; a nested dict is ``cost[true][allocated]``."""
    if isinstance(cost, Mapping) and all(isinstance(row, Mapping) for row in cost.values()):
        # A right allocation costs nothing, unless the dict says so.
        filled = {true: row if match_labels([true], row) != [-1] else {true: 0, **row} for true, row in cost.items()}
        cost = pd.DataFrame.from_dict(filled, orient="index")
    values = _numbers("cost", cost)
    if values.ndim != 2:
        raise PyldaError(f"cost must be a matrix with a row and a column for each group: {listing(levels)}")
    labelled = isinstance(cost, pd.DataFrame)
    axes = cost.axes if labelled else [pd.RangeIndex(size) for size in values.shape]
    rows, columns = (
        _by_position(f"each {other} of cost", len(axis), levels, declared)
        if not labelled or (isinstance(axis, pd.RangeIndex) and set(axis) != set(levels))
        else _by_name("cost", axis, levels, declared)
        for axis, other in zip(axes, ("column", "row"), strict=True)
    )
    values = values[np.ix_(rows, columns)]
    if (values < 0).any():
        raise PyldaError("cost has a negative entry")
    if (values == values[:, :1]).all():
        raise PyldaError("cost is the same whatever the allocation, so it cannot choose a group")
    return values
