"""The allocation table: each row's distance to each group, and where it was put."""

import copy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pylda.chunks.sources import is_dask, open_source
from pylda.data import Factor, NewData
from pylda.data.reader import Reader
from pylda.data.rows import row_weights
from pylda.data.variables import evaluate_response
from pylda.display import INTERNAL, Result, ResultFrame, Section
from pylda.errors import PyldaError
from pylda.fitting.rule import joined, require_fit
from pylda.formula.syntax import Call, names_in
from pylda.formula.terms import Plan, grouping_name, sides
from pylda.inputs.factors import recode
from pylda.inputs.frames import open_frame
from pylda.rules.normal.fit import GaussianFit


@dataclass(frozen=True, eq=False, repr=False)
class AllocationTable(Result):
    """What `allocation_table` returns.

    Attributes
    ----------
    distances : DataFrame
        Each row's Mahalanobis distance to each group mean.
    true, allocated : Series
        The groups. `true` is missing where it is not known.
    typicality : DataFrame or None
        The fit's `typicality` of each row for each group. None where that needs rows that the fit has not kept.
    scheme : str
        How the fitted rows were allocated. Empty for new rows.
    misclassified : Series
        Whether a row has both groups, and they differ.
    percent_correct : float
        Among the rows that have both groups, by the fit's frequencies or weights; NaN if there are none, or if no true
        label is one of the fit's groups.
    table : DataFrame
        The distances, the groups, and the typicality for the allocated group, as printed.
    """

    distances: pd.DataFrame
    true: pd.Series
    allocated: pd.Series
    typicality: pd.DataFrame | None
    scheme: str
    times: np.ndarray = field(metadata=INTERNAL)  # how much each row counts
    counts_cases: bool = field(default=True, metadata=INTERNAL)

    @cached_property
    def _judged(self) -> np.ndarray:
        comparable = self.true.isin(self.distances.columns).any()  # if not, the groups are spelt in another way
        return self.true.notna().to_numpy() & self.allocated.notna().to_numpy() & comparable

    @cached_property
    def misclassified(self) -> pd.Series:
        differ = self.true.cat.codes.to_numpy() != self.allocated.cat.codes.to_numpy()
        return pd.Series(differ & self._judged, self.true.index, name="misclassified")

    @property
    def percent_correct(self) -> float:
        judged, wrong = self._totals
        return 100 - 100 * wrong / judged if judged else np.nan

    @property
    def _totals(self) -> tuple[float, float]:
        """How much the rows with both groups count, and the misclassified ones."""
        return float(self.times[self._judged].sum()), float(self.times[self.misclassified.to_numpy()].sum())

    @cached_property
    def table(self) -> pd.DataFrame:
        groups = [self.true.rename("true")] if self.true.notna().any() else []
        columns = [self.distances, *groups, self.allocated.rename("allocated")]
        if self.typicality is not None:
            at = self.typicality.columns.get_indexer(self.allocated.array)
            own = np.where(at < 0, np.nan, self.typicality.to_numpy()[np.arange(len(at)), at])
            columns.append(pd.Series(own, self.allocated.index, name="typicality"))
        return ResultFrame(pd.concat(columns, axis=1))

    def _sections(self) -> list[Section]:
        title = "Mahalanobis distances to the group means:"
        sections = [Section(title, self.table.round(3), marked=self.misclassified, most_rows=200)]
        judged, wrong = self._totals
        if judged:
            how = f" by {self.scheme}" if self.scheme else ""
            share = f"{self.percent_correct:.1f}%"
            amount = f"{judged - wrong:,.0f} of {judged:,.0f} ({share})" if self.counts_cases else f"{share} by weight"
            sections.append(Section("", f"Correct{how}: {amount}"))
        elif (self.true.notna() & self.allocated.notna()).any():
            sections.append(Section("", "No true label is one of the fit's groups, so no row is judged."))
        return sections


def allocation_table(fit: GaussianFit, newdata: NewData | None = None) -> AllocationTable:
    """List each row's distance to each group, with its true and its allocated group.

    Misclassified rows are marked: red in HTML, and with ``*`` in text. The allocation is the fit's own, so with
    unequal priors, for qda, or by leave-one-out it need not be the nearest group. A low typicality shows a row that
    may belong to none of the groups.

    Parameters
    ----------
    fit : LDA or QDA
    newdata : frame, dict, matrix or one case, optional
        By default the fitted rows. The true groups of new rows come from their response column, if they have one.

    Returns
    -------
    AllocationTable

    Examples
    --------
    >>> from pylda import dataset, lda
    >>> iris = dataset("iris")
    >>> allocation_table(lda("Species ~ .", iris), iris.iloc[69:72])
    Mahalanobis distances to the group means:
         setosa versicolor virginica       true  allocated typicality
    69    8.894      1.186     5.163 versicolor versicolor      0.852
    70 * 11.440      2.944     2.551 versicolor  virginica      0.188
    71    8.699      1.366     5.003 versicolor versicolor      0.774
    <BLANKLINE>
    Correct: 2 of 3 (66.7%)
    """
    require_fit("allocation_table", fit, GaussianFit)
    if open_source(newdata) is not None or is_dask(distances := fit.distances(newdata)):
        raise PyldaError("allocation_table lists rows in memory, not in chunks: give one frame of them as newdata")
    distances = ResultFrame(distances)
    try:
        typicality = ResultFrame(fit.typicality(newdata))
    except PyldaError:  # the distances need less
        typicality = None
    if newdata is None:
        times = np.asarray(joined(fit.rows.map("allocation_table", row_weights)))
        counts_cases = fit.rows.origin.weighting != "weights"
        return AllocationTable(distances, fit.grouping, fit.class_, typicality, fit.scheme, times, counts_cases)
    allocated = fit.predict(newdata).class_
    true = _true_groups(fit, newdata, allocated)
    return AllocationTable(distances, true, allocated, typicality, "", np.ones(len(true)))


def _true_groups(fit: GaussianFit, newdata: NewData, allocated: pd.Series) -> pd.Series:
    """The response of new rows, on the fit's levels and then any that the fit has not seen."""
    levels, codes = allocated.cat.categories.tolist(), np.full(len(allocated), -1)
    if (labels := _response(fit, newdata, len(codes))) is not None:
        unseen = np.unique(labels.codes[(recode(labels, levels, strict=False).codes < 0) & (labels.codes >= 0)])
        levels += [labels.levels[code] for code in unseen]
        codes = recode(labels, levels, strict=False).codes
    values = pd.Categorical.from_codes(codes, pd.Index(levels))
    return pd.Series(values, allocated.index, name=fit.rows.origin.response)


def _response(fit: GaussianFit, newdata: NewData, n: int) -> Factor | None:
    """The fit's response, worked out for `n` new rows as it was for the fitted ones. None if they lack its columns."""
    name, blueprint = fit.rows.origin.response, fit.rows.blueprint
    frame = open_frame(dict(newdata.items()) if isinstance(newdata, pd.Series) else newdata, "newdata")
    if name is None or frame is None:
        return None

    def column(variable: str) -> object | None:
        """A variable that was fitted as d$y is the column y."""
        held = variable if variable in frame.names else variable.partition("$")[2]
        values = frame.column(held) if held in frame.names else None
        return [values] * n if held in frame.names and pd.api.types.is_scalar(values) else values

    response = name if fit.formula is None or column(name) is not None else sides(fit.formula)[0]
    if isinstance(response, Call) and len(response.arguments) == 1:
        response = grouping_name(response) or response  # factor(y) would refuse a group that is new
    columns = {each: column(each) for each in set(names_in(response)) - blueprint.constants.keys()}
    if not columns or any(values is None for values in columns.values()):
        return None
    reader = Reader(open_frame(columns, "newdata"), blueprint.constants, copy.deepcopy(blueprint.states), True)
    labels = evaluate_response(Plan(response, (), (), True, frozenset()), reader)
    if len(labels.codes) != n:
        raise PyldaError(f"{name!r} has {len(labels.codes):,} values, but newdata has {n:,} rows")
    return labels
