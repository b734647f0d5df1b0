"""`scoring_sql`: from log densities to posteriors and classes, as `predict` decides."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import cast

import numpy as np

from pylda.assessment.fitted import HasFit, check_rule
from pylda.core.decision import TIE
from pylda.data import Blueprint
from pylda.errors import PyldaError, listing, warn
from pylda.export.sql.densities import MAX_COEFFICIENTS, log_densities
from pylda.export.sql.query import MAX_COLUMNS, Query, case, double, number, string, total
from pylda.export.sql.terms import design_columns
from pylda.fitting.arguments import Cost, read_cost
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule
from pylda.formula.syntax import Call, Selection, names_in, subtrees

# The largest of this many values is found in one step, by comparing each with the others.
_HEAT = 6


def scoring_sql(
    fit: Rule | HasFit,
    table: str | tuple[str, ...],
    *,
    keep: str | Sequence[str] = (),
    columns: Mapping[Hashable, str] | None = None,
    prefix: str = "",
    cost: Cost = None,
) -> str:
    """A SELECT that does what `predict` does, for each row of a table in SQLite, DuckDB or PostgreSQL.

    It gives a column ``class``, and each group's posterior in a column of the group's name. They are NULL where a
    value is missing or infinite, or a level was not fitted.

    Parameters
    ----------
    fit : LDA, QDA or RDA
    table : str or tuple of str
        The name of a table or view, as it is: the query quotes it. In a schema, ``("schema", "table")``.
    keep : str or list of str
        Columns of the table to put first, such as a key.
    columns : dict, optional
        The table's column for each variable that has another name there.
    prefix : str
        Put before each group's name, to name the column of its posterior.
    cost : matrix, DataFrame or nested dict, optional
        As for `predict`.

    Examples
    --------
    >>> import sqlite3
    >>> from pylda import dataset, lda
    >>> iris, database = dataset("iris"), sqlite3.connect(":memory:")
    >>> _ = iris.to_sql("flowers", database)
    >>> query = scoring_sql(lda("Species ~ .", iris), "flowers", keep="index")
    >>> database.execute(f"SELECT class, round(virginica, 3) FROM ({query}) WHERE [index] = 70").fetchall()
    [('virginica', 0.747)]
    >>> database.close()
    """
    fit = check_rule("scoring_sql", fit).on_columns_in_use()
    if (form := fit.scoring_form()) is None:
        name = cast(SampleRule, fit).asked.method.name if fit.learnt else type(fit).__name__
        raise PyldaError(f"scoring_sql needs a fit from lda, qda or rda, not {name}")
    if fit.uses_gaps:
        raise PyldaError(
            "SQL cannot allocate incomplete rows, as a fit with na_action='use' does. Score them with predict, or "
            "make an ordinary fit whose terms fill the gaps, as is.na(x) + ifelse(is.na(x), 0, x) does"
        )
    levels, width = fit.groups.levels, len(fit.blueprint.columns)
    if width + 1 > MAX_COLUMNS or 2 * len(levels) + 2 > MAX_COLUMNS:
        raise PyldaError(
            f"The fit has {width:,} columns and {len(levels):,} groups, too many for SQLite's limit of "
            f"{MAX_COLUMNS:,} values in a row. Fit fewer variables, as select= does"
        )
    costs = fit.prior_and_cost.cost if cost is None else read_cost(cost, levels, fit.groups.declared)
    if costs is not None and costs.size > MAX_COEFFICIENTS:
        raise PyldaError(f"cost has {costs.size:,} entries, and the limit in SQL is {MAX_COEFFICIENTS:,}")
    kept = [keep] if isinstance(keep, str) else list(keep)
    names = _output_names(kept, [f"{prefix}{level}" for level in levels.tolist()])

    query = Query(table if isinstance(table, tuple) else (table,))
    outputs = list(map(query.column, kept))
    x = design_columns(query, fit.blueprint, _sources(fit.blueprint, columns))
    is_best, posteriors = _decided(query, log_densities(query, form, x), fit.prior_and_cost.prior, costs)
    outputs += [case(zip(is_best, _literals(levels.tolist()), strict=True)), *posteriors]
    return query.select(list(zip(outputs, names, strict=True)))


def _alike(names: Sequence[str]) -> list[str]:
    """The names that SQL cannot tell apart. It ignores the case of ASCII letters only."""
    keys = [str(name).encode(errors="replace").lower() for name in names]
    counts = Counter(keys)
    return [name for name, key in zip(names, keys, strict=True) if counts[key] > 1]


def _output_names(kept: list[str], groups: list[str]) -> list[str]:
    names = [*kept, "class", *groups]
    if repeated := [name for name, count in Counter(names).items() if count > 1 or name == ""]:
        raise PyldaError(
            f"The query cannot name its columns: {listing(repeated)} is empty, or would be used twice. "
            "Rename the posteriors, as with prefix='p_', and keep no column twice"
        )
    if alike := _alike(names):
        warn(f"SQL ignores case in names, so read the columns {listing(alike)} of this query by position")
    return names


def _sources(blueprint: Blueprint, columns: Mapping[Hashable, str] | None) -> dict[str, str]:
    """The table's column for each variable. As in `predict`, a variable that was fitted as d$x is the column x."""
    variables = list(map(str, blueprint.variables))
    if columns is not None and not isinstance(columns, Mapping):
        raise PyldaError(f"columns must be a dict from variables, {listing(variables)}, to the table's names for them")
    renamed = {str(variable): name for variable, name in (columns or {}).items()}
    if unknown := renamed.keys() - {*variables, *map(str, blueprint.layout or ())}:
        raise PyldaError(f"columns names {listing(sorted(unknown))}, but the variables are {listing(variables)}")
    in_frames = {  # A column's own name may also have a dollar sign in it.
        name: name.partition("$")[2]
        for coding in blueprint.codings
        for tree in subtrees(coding.variable)
        if isinstance(tree, Selection) or (isinstance(tree, Call) and tree.function == "$")
        for name in names_in(tree)
    }
    sources = {name: renamed.get(name, in_frames.get(name, name)) for name in variables}
    if alike := _alike(list(sources.values())):
        raise PyldaError(f"SQL cannot tell the variables {listing(alike)} apart. Give them other names with columns=")
    return sources


def _literals(levels: list[Hashable]) -> list[str]:
    """The labels. Numbers and booleans keep their type, and any others are text."""
    if all(isinstance(level, bool) for level in levels):
        return [str(level).upper() for level in levels]
    if all(type(level) is int and abs(level) < 2**63 for level in levels):
        return list(map(str, levels))
    floats = [level for level in levels if isinstance(level, float)]
    return (
        [double(number(level)) for level in floats]
        if len(floats) == len(levels)
        else [string(str(level)) for level in levels]
    )


def _extreme(query: Query, relation: str, values: list[str]) -> str:
    """The value that has this `relation` to all the others. The engines have no function for it in common."""
    if len(values) > _HEAT:
        heats = [values[at : at + _HEAT] for at in range(0, len(values), _HEAT)]
        return _extreme(query, relation, [_extreme(query, relation, heat) for heat in heats])
    wins = [(" AND ".join(f"{a} {relation} {b}" for b in values[i + 1 :]), a) for i, a in enumerate(values[:-1])]
    return query.named(case(wins, values[-1])) if wins else values[0]


def _decided(
    query: Query, densities: list[str], prior: np.ndarray, cost: np.ndarray | None
) -> tuple[list[str], list[str]]:
    """For each group: a test that no other has a lower expected cost, and its posterior."""
    log_prior = [math.log(share) if share else -1e300 for share in prior.tolist()]
    joint = [query.named(f"{density} + {number(log)}") for density, log in zip(densities, log_prior, strict=True)]
    top = _extreme(query, ">=", joint)
    gaps = [query.named(f"{each} - {top}") for each in joint]
    # PostgreSQL raises an error where EXP underflows.
    odds = [query.named(case([(f"{gap} > -600", f"EXP({gap})"), (f"{gap} <= -600", "0")])) for gap in gaps]
    whole = query.named(total(odds))
    if cost is None:
        is_best = [f"{each} >= {number(math.exp(-TIE))}" for each in odds]
    else:
        # The sum makes a risk NULL for an incomplete row, even if all its costs are 0.
        risks = [query.named(f"{query.combination(column, odds)} + 0 * {whole}") for column in (cost - cost.min()).T]
        least = _extreme(query, "<=", risks)
        is_best = [f"{risk} <= {least} * {number(1 + TIE)}" for risk in risks]
    return is_best, [f"{each} / {whole}" for each in odds]
