"""`GroupStats`: the groups' means, covariances and sizes, typed from a book or computed from data."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Self, TypeAlias, Unpack

import numpy as np
import pandas as pd

from pylda.core.manova import between_root, total_root
from pylda.core.moments import Moments
from pylda.core.rank import mean_gaps
from pylda.core.whitening import squared_norms
from pylda.data import Blueprint, DataLike, Groups, MatrixLike, Origin, VectorLike
from pylda.data.no_rows import NoRows, Statistics, is_sized, kept_moments, require_sizes
from pylda.display import Result, ResultFrame, Section
from pylda.errors import PyldaError, listing
from pylda.fitting.call import RowOptions, explains_r_arguments, given_data, refuse_data_with_fit, row_options
from pylda.fitting.fit import SampleRule
from pylda.fitting.reading import read_data
from pylda.fitting.rule import fit_if_any
from pylda.rules.normal.printed import read_printed

Covariance: TypeAlias = MatrixLike | float

_REASON = "the data are summary statistics"
# Where sizes are unknown, each group is given this many cases more than there are variables. No result shows them.
_STAND_IN = 1000
_MOST_PRINTED_VARIABLES = 50


class GroupStats(Result, Statistics):
    """The groups' means, covariances and sizes. They stand for the data in `lda`, `qda`, `box_m` and selection.

    Parameters
    ----------
    means : DataFrame or dict
        A row or a vector for each group. The groups keep this order.
    cov : matrix, or dict of matrices
        The pooled covariance matrix, or each group's, with the divisor that makes it unbiased: N - K, or n - 1.
        One triangle is enough, as rows of growing length or with zeros or NaN on the other side.
    n : dict, sequence or int, optional
        The groups' sizes. Without them the groups count alike, and tests are refused.
    variables : list of str, optional
        The variables' names, if `means` and `cov` have none.

    Attributes
    ----------
    means, pooled, pooled_correlation : DataFrame
    cov, correlation : dict of DataFrame, or None if only the pooled matrix is known
    sd : DataFrame or None
    counts : Series or None
    total, between, total_correlation, between_correlation, overall : DataFrame
    total_standardized_means, pooled_standardized_means : DataFrame

    Examples
    --------
    >>> from pylda import lda
    >>> stats = GroupStats({"a": [3, 6], "b": [5, 8]}, [[1], [1, 2]], n=3)
    >>> lda(stats).predict([2, 7]).posterior.round(3)
           a      b
    0  0.982  0.018
    """

    def __init__(
        self,
        means: MatrixLike,
        cov: Covariance | Mapping[Hashable, Covariance],
        n: Mapping[Hashable, int] | VectorLike | int | None = None,
        *,
        variables: Sequence[str] | str | None = None,
    ) -> None:
        groups, names, centres, covariances, sizes = read_printed(means, cov, n, variables)
        p = centres.shape[1]
        counts = np.full(len(groups), p + _STAND_IN) if sizes is None else sizes
        dofs = counts - 1 if len(covariances) > 1 else [counts.sum() - len(counts)]
        roots = tuple(np.linalg.cholesky(matrix).T * dof**0.5 for matrix, dof in zip(covariances, dofs, strict=True))
        origin = Origin(notes=("the group sizes were not given, and are taken as equal",) if sizes is None else ())
        blueprint, moments = (
            Blueprint.for_variables(p if names is None else names.tolist()),
            Moments(counts, centres, roots),
        )
        self._rows = NoRows(Groups(groups, groups), blueprint, origin, moments, _REASON, sized=sizes is not None)

    @classmethod
    def _of(cls, rows: NoRows) -> Self:
        stats = cls.__new__(cls)
        stats._rows = rows
        return stats

    def as_rows(self) -> NoRows:
        return self._rows

    def only(self, *variables: Hashable) -> Self:
        """The statistics of some of the variables.

        Examples
        --------
        >>> from pylda import dataset
        >>> group_stats("Species ~ .", dataset("iris")).only("Petal.Width").pooled.round(4)
                     Petal.Width
        Petal.Width       0.0419
        """
        rows, names = self._rows, self._rows.blueprint.columns
        if not variables or not all(isinstance(name, Hashable) and name in names for name in variables):
            raise PyldaError(f"only takes some of the variables {listing(names)}, not {variables!r:.80}")
        at = [names.get_loc(name) for name in dict.fromkeys(variables)]
        blueprint, places = rows.blueprint.narrowed(at), {name: i for i, name in enumerate(rows.blueprint.sources(at))}
        # A matrix of new rows has only these variables, in this order.
        in_order = sorted(blueprint.variables, key=lambda variable: places.get(str(variable), len(at)))
        blueprint = replace(blueprint, variables=tuple(in_order), layout=None)
        return self._of(replace(rows, blueprint=blueprint, known=rows.known.narrowed(at)))

    @property
    def _moments(self) -> Moments:
        return self._rows.known.normalised()

    def _sized(self, purpose: str) -> Moments:
        require_sizes(self._rows, purpose)
        return self._moments

    def _by_group(self, values: np.ndarray) -> pd.DataFrame:
        return ResultFrame(values, self._rows.groups.levels.view(), self._rows.blueprint.columns.view(), copy=True)

    def _square(self, root: np.ndarray) -> pd.DataFrame:
        names = self._rows.blueprint.columns
        return ResultFrame(root.T @ root, names.view(), names.view())

    def _correlations(self, root: np.ndarray) -> pd.DataFrame:
        lengths = np.sqrt(squared_norms(root.T))
        return self._square(root / np.where(lengths > 0, lengths, np.nan))

    def _group_roots(self) -> dict[Hashable, np.ndarray] | None:
        """The root of each group's covariance. A group of one has none, and gets NaN."""
        moments = self._moments
        if len(moments.roots) == 1:
            return None
        groups = [moments.group(k).normalised() for k in range(len(moments.counts))]
        roots = [group.root / np.sqrt(group.total - 1 or np.nan) for group in groups]
        return dict(zip(self._rows.groups.levels.tolist(), roots, strict=True))

    @property
    def _pooled_root(self) -> np.ndarray:
        return np.asarray(self._moments.root / np.sqrt(self._moments.within_dof or np.nan))

    def _total_root(self, purpose: str) -> np.ndarray:
        moments = self._sized(purpose)
        return np.asarray(total_root(moments) / np.sqrt(moments.total - 1))

    def _between_root(self, purpose: str) -> np.ndarray:
        moments = self._sized(purpose)
        return np.asarray(between_root(moments) / np.sqrt(moments.total * (1 - 1 / len(moments.counts))))

    @property
    def means(self) -> pd.DataFrame:
        """Each group's means."""
        return self._by_group(self._moments.means)

    @property
    def sd(self) -> pd.DataFrame | None:
        """Each group's standard deviations, if they are known."""
        roots = self._group_roots()
        return None if roots is None else self._by_group(np.sqrt([squared_norms(root.T) for root in roots.values()]))

    @property
    def counts(self) -> pd.Series | None:
        """Each group's size, if it is known."""
        return pd.Series(self._moments.counts, self._rows.groups.levels.view(), copy=True) if self._rows.sized else None

    @property
    def cov(self) -> dict[Hashable, pd.DataFrame] | None:
        """Each group's covariance matrix, if it is known."""
        roots = self._group_roots()
        return None if roots is None else {group: self._square(root) for group, root in roots.items()}

    @property
    def pooled(self) -> pd.DataFrame:
        """The covariance matrix within groups: W / (N - K)."""
        return self._square(self._pooled_root)

    @property
    def total(self) -> pd.DataFrame:
        """The covariance matrix of all the cases as one sample: (W + B) / (N - 1)."""
        return self._square(self._total_root("total"))

    @property
    def between(self) -> pd.DataFrame:
        """The covariance matrix between groups, as SAS defines it: B / (N (K - 1) / K)."""
        return self._square(self._between_root("between"))

    @property
    def correlation(self) -> dict[Hashable, pd.DataFrame] | None:
        """Each group's correlation matrix, if it is known."""
        roots = self._group_roots()
        return None if roots is None else {group: self._correlations(root) for group, root in roots.items()}

    @property
    def pooled_correlation(self) -> pd.DataFrame:
        """The correlations within groups."""
        return self._correlations(self._pooled_root)

    @property
    def total_correlation(self) -> pd.DataFrame:
        """The correlations of all the cases as one sample."""
        return self._correlations(self._total_root("total_correlation"))

    @property
    def between_correlation(self) -> pd.DataFrame:
        """The correlations of the group means, weighted by the groups' sizes."""
        return self._correlations(self._between_root("between_correlation"))

    @property
    def overall(self) -> pd.DataFrame:
        """Each variable's `mean`, its three standard deviations, and the share `r_squared` that lies between groups."""
        moments, roots = self._sized("overall"), (self._total_root(""), self._pooled_root, self._between_root(""))
        total, pooled, between = (np.sqrt(squared_norms(root.T)) for root in roots)
        table = ResultFrame(
            {
                "mean": moments.means[0] - mean_gaps(moments)[0],
                "total_sd": total,
                "pooled_sd": pooled,
                "between_sd": between,
            },
            self._rows.blueprint.columns.view(),
        )
        explained = pd.Series(squared_norms(between_root(moments).T), table.index)
        return table.assign(r_squared=explained / (explained + moments.sums_of_squares))

    @property
    def total_standardized_means(self) -> pd.DataFrame:
        """The group means less the overall mean, in total standard deviations."""
        return self._by_group(mean_gaps(self._sized("total_standardized_means"))) / self.overall["total_sd"]

    @property
    def pooled_standardized_means(self) -> pd.DataFrame:
        """The group means less the overall mean, in pooled standard deviations."""
        return self._by_group(mean_gaps(self._sized("pooled_standardized_means"))) / self.overall["pooled_sd"]

    def _sections(self) -> list[Section]:
        counts, sd = self.counts, self.sd
        sections = [Section("Counts:", "not given" if counts is None else counts), Section("Group means:", self.means)]
        if sd is not None:
            sections.append(Section("Standard deviations:", sd))
        if len(self._rows.blueprint.columns) <= _MOST_PRINTED_VARIABLES:
            sections.append(Section("Pooled covariance matrix:", self.pooled))
        return sections


@explains_r_arguments
def group_stats(
    formula: str | MatrixLike | SampleRule | None = None,
    data: DataLike | None = None,
    **options: Unpack[RowOptions],
) -> GroupStats:
    """The groups' means, covariances and sizes. The result holds no rows.

    Call it as ``group_stats(formula, data)``, ``group_stats(x, grouping)`` or ``group_stats(fit)``. The arguments are
    those of `lda`.

    Returns
    -------
    GroupStats

    Examples
    --------
    >>> from pylda import dataset
    >>> group_stats("Species ~ Petal.Length + Petal.Width", dataset("iris")).sd.round(3)
                Petal.Length  Petal.Width
    setosa             0.174        0.105
    versicolor         0.470        0.198
    virginica          0.552        0.275
    """
    if fit := fit_if_any(formula, SampleRule):
        refuse_data_with_fit("group_stats", {"data": data, **options})
        rows, blueprint = fit.rows, fit.blueprint
        try:
            moments = kept_moments(rows, True).narrowed(fit.columns)
        except PyldaError:  # the rows are gone, and only the fit's own moments were kept
            moments = fit.moments.compact()
    else:
        given = given_data("group_stats", formula, data, options.get("x"), options.get("grouping"))
        rows = read_data(*given, separate=True, own=False, **row_options(options))
        blueprint, moments = rows.blueprint, kept_moments(rows, True)
    return GroupStats._of(NoRows(rows.groups, blueprint, rows.origin, moments, _REASON, is_sized(rows)))
