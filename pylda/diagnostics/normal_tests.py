"""`normality`: Mardia's tests, and Henze and Zirkler's."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from pylda.core.moments import residuals
from pylda.core.whitening import squared_norms
from pylda.data import DataLike, MatrixLike, RowLabels
from pylda.diagnostics.cases import Cases, ChiSquarePlot, Stratum, read_cases
from pylda.diagnostics.normal_statistics import henze_zirkler, kurtosis, mardia_tests, skewness, skewness_work
from pylda.display import INTERNAL, Result, ResultFrame, Section
from pylda.errors import PyldaError, counted
from pylda.fitting.fit import SampleRule
from pylda.fitting.reading import read_data, warn_of_constant_columns
from pylda.fitting.rule import fit_if_any
from pylda.inference.printing import note_sections, section_of_tests
from pylda.inference.tested import CROSSED, GAPS
from pylda.selection.precision import lengthens_tails
from pylda.selection.units import is_crossed, unit_means

# Henze and Zirkler's statistic takes every pair of rows, and in many dimensions its terms are lost to rounding.
MOST_PAIRED_ROWS = 100_000
MOST_PAIRED_COLUMNS = 50
MOST_WORK = 1e12
_TESTS = ["skewness", "kurtosis", "Henze-Zirkler"]


@dataclass(frozen=True, eq=False, repr=False)
class Normality(Result):
    """What `normality` returns. For groups, each table's index has the group as its first level.

    Attributes
    ----------
    tests : DataFrame
        The ``statistic`` and ``p_value`` of ``skewness``, ``kurtosis`` and ``Henze-Zirkler``.
    mardia : DataFrame
        Mardia's ``coefficient`` of skewness and of kurtosis, and their tests with his corrections for small samples.
    sizes : DataFrame
        The cases ``n`` and the dimensions ``p`` that were tested, and the ``df`` of the chi-square of skewness.
    distances : Series
        Each row's squared Mahalanobis distance from the mean, of its own group if there are groups.
    notes : list of str
        What was tested, and what was left out.
    """

    tests: ResultFrame
    mardia: ResultFrame
    sizes: ResultFrame
    distances: pd.Series
    chi_square_plot: ChiSquarePlot = field(metadata=INTERNAL)
    notes: list[str]

    def _sections(self) -> list[Section]:
        if self.chi_square_plot.groups is None:
            n, p, _ = self.sizes.iloc[0]
            title = f"Tests of multivariate normality, of {counted(n, 'case')} in {counted(p, 'dimension')}:"
        else:
            title = "Tests of multivariate normality in each group:"
        return [
            section_of_tests(title, self.tests),
            section_of_tests("Mardia's tests, corrected for small samples:", self.mardia),
            *note_sections(self.notes),
        ]


def normality(x: MatrixLike | SampleRule | str, data: DataLike | None = None) -> Normality:
    """Test whether rows come from a multivariate normal distribution. `plot` draws the result's chi-square plot.

    Parameters
    ----------
    x : frame, matrix, vector, fit or formula
        A fit's rows, or its units' means, are tested in each group. Rows with a missing value are left out.
    data : frame or vector, optional
        The data of a formula, or the grouping of a matrix, to test in each group.

    Returns
    -------
    Normality

    Examples
    --------
    >>> from pylda import dataset
    >>> normality(dataset("iris").iloc[:50, :4]).tests.round(4)
                   statistic  p_value
    skewness         25.6643   0.1772
    kurtosis          1.2950   0.1953
    Henze-Zirkler     0.9488   0.0500
    """
    cases, notes, withheld = _read(x, data)
    strata = cases.strata("normality", spare=2)
    if (work := sum(skewness_work(len(stratum.codes), stratum.estimate.rank) for stratum in strata)) > MOST_WORK:
        raise PyldaError(
            f"normality would take {work:.0e} multiplications, and the limit is {MOST_WORK:.0e}. "
            "Test fewer columns, or a sample of the rows"
        )
    count = 1 if cases.groups is None else len(cases.groups.levels)
    tests, mardia = np.full((count, 3, 2), np.nan), np.full((count, 2, 3), np.nan)
    sizes, distances = np.zeros((count, 3), np.int64), []
    sizes[:, 0] = np.bincount(cases.codes, cases.freq, count)
    for stratum in strata:
        at, p = stratum.group or 0, stratum.estimate.rank
        tests[at], mardia[at], own = _test(stratum)
        sizes[at, 1:] = p, p * (p + 1) * (p + 2) // 6
        distances.append(own)
    if withheld:
        tests[..., -1] = mardia[..., -1] = np.nan
    if any(_too_few(n, p) for n, p, _ in sizes):
        notes.append("Where p(p + 2) exceeds n/2, the first table has the corrected kurtosis too.")
    if not all(_pairable(len(each.codes), each.estimate.moments.total, each.estimate.rank) for each in strata):
        notes.append(
            f"Henze and Zirkler's test is left out past its limits of {MOST_PAIRED_ROWS:,} rows and "
            f"{MOST_PAIRED_COLUMNS} dimensions, and from 8 dimensions with fewer than 3 cases for each."
        )
    if cases.dropped:
        notes.append(f"{counted(cases.dropped, 'observation')} deleted due to missingness.")
    levels = None if cases.groups is None else cases.groups.levels.rename("group")

    def table(values: np.ndarray, columns: list[str]) -> ResultFrame:
        rows = pd.Index(_TESTS[: values.shape[1]])
        index = rows if levels is None else pd.MultiIndex.from_product([levels, rows], names=["group", "test"])
        return ResultFrame(values.reshape(-1, len(columns)), index, columns)

    return Normality(
        table(tests, ["statistic", "p_value"]),
        table(mardia, ["coefficient", "statistic", "p_value"]),
        ResultFrame(sizes, levels, ["n", "p", "df"]),
        pd.Series(cases.spread(strata, distances), cases.labels.index.view(), name="distance"),
        ChiSquarePlot(list(map(cases.panel, strata, distances)), cases.groups, not withheld),
        notes,
    )


def _read(x: MatrixLike | SampleRule | str, data: DataLike | None) -> tuple[Cases, list[str], bool]:
    """The cases to test, notes on them, and whether their p-values are to be withheld."""
    fit = fit_if_any(x, SampleRule)
    if fit and data is not None:
        raise PyldaError("normality tests a fit's own rows, so it takes no data beside it")
    if data is not None or isinstance(x, str):
        rows = read_data(x, data, separate=True, needs_memory="normality")
        warn_of_constant_columns(rows.moments(True), rows.blueprint)
        return Cases.of_rows("normality", rows, rows.sample("normality")), [], False
    cases = read_cases("normality", x)
    if fit is None or (units := fit.rows.units()) is None:
        return cases, [], False
    sample = fit.sample("normality")
    if is_crossed(sample) or sample.gaps:
        return cases, [f"The p-values are withheld: {GAPS if sample.gaps else CROSSED}."], True
    means = unit_means(sample)
    labels = RowLabels(pd.Index(units.levels, name=fit.rows.origin.by)[means.units])
    cases = replace(cases, x=means.x, codes=means.codes, freq=None, labels=labels, moments=means.moments(False))
    notes = [f"The tests are of the mean of each {fit.rows.origin.by}."]
    if withheld := lengthens_tails(sample, means.moments(False)):
        notes.append("The p-values are withheld: the units differ so much in size that their means have long tails.")
    return cases, notes, withheld


def _pairable(rows: int, n: int, p: int) -> bool:
    """Whether to make Henze and Zirkler's test. With few cases for many dimensions it rejects most normal samples."""
    return rows <= MOST_PAIRED_ROWS and p <= MOST_PAIRED_COLUMNS and (p < 8 or n >= 3 * p)


def _too_few(n: int, p: int) -> bool:
    """Whether the usual test of kurtosis is off centre by over half its standard error, and so rejects too often."""
    return 2 * p * (p + 2) > n


def _test(stratum: Stratum) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One group's rows of `tests` and of `mardia`, and its distances."""
    moments, whitening = stratum.estimate
    n, p = moments.total, stratum.estimate.rank
    z = whitening.apply(residuals(stratum.x.block(), moments.means, stratum.codes))
    distances = squared_norms(z)
    z *= np.sqrt(n / (n - 1))
    freq = np.ones(len(z)) if stratum.freq is None else stratum.freq
    b1, b2 = skewness(z, freq), kurtosis(z, freq)
    last = henze_zirkler(z, freq) if _pairable(len(z), n, p) else (np.nan, np.nan)
    plain, corrected = (mardia_tests(b1, b2, n, p, corrected) for corrected in (False, True))
    tests = np.array([plain[0], corrected[1] if _too_few(n, p) else plain[1], last])
    return tests, np.column_stack([(b1, b2), corrected]), distances
