"""`mahalanobis` and `whiten`."""

from collections.abc import Mapping, Sized
from dataclasses import replace

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.decision import map_rows
from pylda.core.moments import Moments
from pylda.core.whitening import squared_norms
from pylda.data import NewData
from pylda.display import ResultFrame
from pylda.distances.matrices import LabelledMatrix, has_names, read_matrix
from pylda.distances.metrics import sample_moments, sample_whitening, symmetric_root
from pylda.errors import PyldaError, listing, warn
from pylda.inputs.arguments import read_flag


def mahalanobis(
    x: NewData, center: NewData | None = None, cov: NewData | None = None, inverted: bool = False
) -> pd.Series:
    """Return each row's squared Mahalanobis distance from a centre, as R's ``mahalanobis`` does.

    Parameters
    ----------
    x : frame, matrix or vector
        A vector is one case if `center` or `cov` has as many variables as it has values, and otherwise one variable.
    center : vector, dict or Series, optional
        By default the mean of the complete rows. As in R, ``False`` is the origin.
    cov : matrix or DataFrame, optional
        By default the covariance of the complete rows. A singular one gets a pseudo-inverse, which does not depend
        on the columns' units. Labels on `center` and `cov` are matched with the columns of `x`.
    inverted : bool
        Whether `cov` is the inverse of the covariance.

    Returns
    -------
    Series
        On the index of `x`; missing where a row has a missing value.

    Examples
    --------
    >>> from pylda import dataset
    >>> mahalanobis(dataset("iris").iloc[:, :4]).head(2).round(4).tolist()
    [2.1345, 2.8491]
    >>> mahalanobis([3, 4], center=[0, 0], cov=[[1, 0], [0, 4]]).round(4).item()
    13.0
    """
    inverted = read_flag("inverted", inverted)
    if inverted and cov is None:
        raise PyldaError("inverted=True says that cov is an inverse, but no cov was given")
    rows, centre, moments = _read(x, center, cov, inverted)
    matrix = moments.root.T if inverted else sample_whitening(moments).matrix
    if center is None and cov is None and matrix.shape[1] == moments.total - 1 > 1:
        warn(
            f"{moments.total} rows span only {matrix.shape[1]} dimensions, so they are all equally far from their "
            "mean. Use fewer columns, or give cov"
        )

    def squared_distances(block: np.ndarray) -> np.ndarray:
        block -= centre
        return squared_norms((matrix.T @ block.T).T)[:, None]

    found = map_rows(rows.x, squared_distances, 1, rows.columns.tolist())
    return pd.Series(found[:, 0], rows.index.view(), copy=False)


def whiten(x: NewData, center: NewData | None = None, cov: NewData | None = None) -> ResultFrame:
    """Return coordinates in which Euclidean distance is Mahalanobis distance.

    The columns are standardized, and then multiplied by the symmetric inverse square root of their correlation
    matrix. Of all whitenings, that stays closest to the standardized columns, so they keep their names.

    Parameters
    ----------
    x, center, cov
        As for `mahalanobis`. Pass another sample's mean and covariance to put `x` in that sample's coordinates.

    Returns
    -------
    DataFrame
        With the index and columns of `x`. By default its mean is 0 and, unless the columns are collinear, its
        covariance is the identity.

    Examples
    --------
    >>> from pylda import dataset
    >>> whiten(dataset("mpg")[["displ", "hwy"]]).cov().abs().round(6)
           displ  hwy
    displ    1.0  0.0
    hwy      0.0  1.0
    """
    rows, centre, moments = _read(x, center, cov, inverted=False)
    matrix = sample_whitening(moments).matrix
    axes = matrix.T * np.sqrt(moments.sums_of_squares)
    axes /= np.sqrt(squared_norms(axes))[:, None]

    def coordinates(block: np.ndarray) -> np.ndarray:
        block -= centre
        return np.linalg.multi_dot([axes.T, matrix.T, block.T]).T

    found = map_rows(rows.x, coordinates, len(centre), rows.columns.tolist())
    return ResultFrame(found, rows.index.view(), rows.columns.view(), copy=False)


def _read(
    x: NewData, center: NewData | None, cov: NewData | None, inverted: bool
) -> tuple[LabelledMatrix, np.ndarray, Moments]:
    """The rows, their centre, and the sample's moments, or else moments whose covariance is `cov`."""
    rows = read_matrix(x, "x")
    n, p = rows.x.shape
    is_vector = p == 1 and not isinstance(x, Mapping) and len(getattr(x, "shape", ())) != 2
    if is_vector and n > 1 and n in map(_count, (center, cov)):
        rows = LabelledMatrix("x", Columns.of(rows.x.block().T), rows.index, rows.columns, isinstance(x, pd.Series))
    if cov is None:
        sample = rows.moments()
        return rows, sample.means[0] if center is None else _read_center(center, rows), sample
    given = _read_cov(cov, len(rows.columns))
    both_labelled = rows.labelled and given.labelled and set(rows.columns) == set(given.columns)
    # Where x has no names, its columns are taken to be those of cov, so that center is matched with them too.
    named = rows if both_labelled or has_names(rows.columns) else replace(rows, columns=given.columns)
    order = np.arange(len(rows.columns))
    if both_labelled or has_names(given.columns):
        order = _positions(given.columns, named.columns, "the variables of cov", "those of x")
    root = symmetric_root(given.x.block()[np.ix_(order, order)], given.x.precision.max(), inverted)
    centre = sample_moments(rows.usable(least=2)).means[0] if center is None else _read_center(center, named)
    # Two cases have one degree of freedom, so that their scatter is their covariance.
    moments = Moments(np.array([2]), centre[None], (root,), precision=rows.x.precision)
    if not inverted:
        named.warn_of_constant(moments.constant, "according to cov")
    return rows, centre, moments


def _count(values: object) -> int:
    """The number of variables in a `center` or a `cov`."""
    shape = getattr(values, "shape", None)
    if shape is not None:
        return shape[-1] if shape else 0
    return len(values) if isinstance(values, Sized) else 0


def _read_center(center: NewData, rows: LabelledMatrix) -> np.ndarray:
    if center is True:
        raise PyldaError("center must be a point, or False for the origin; leave it out for the mean of x")
    if np.isscalar(center):
        center = [center] * len(rows.columns)
    given = rows.read_like(center, "center")
    if len(given.index) != 1:
        raise PyldaError(f"center must be one point, with a value for each of {listing(rows.columns)}")
    if not len(given.complete):
        raise PyldaError(f"center has missing values in {given.missing_in()}")
    return given.x.block()[0]


def _read_cov(cov: NewData, p: int) -> LabelledMatrix:
    """The matrix, with its rows in the order of its columns."""
    given = read_matrix([cov] if np.isscalar(cov) else cov, "cov")
    if given.x.shape != (p, p):
        raise PyldaError(f"cov must be {p} x {p}, to match the columns of x, not {' x '.join(map(str, given.x.shape))}")
    if len(given.complete) < p:
        raise PyldaError(f"cov has missing values in {given.missing_in()}")
    both_labelled = isinstance(cov, pd.DataFrame) and set(given.index) == set(given.columns)
    names, order = given.columns if both_labelled or has_names(given.columns) else given.index, np.arange(p)
    if both_labelled or has_names(given.index):
        order = _positions(given.index, names, "the rows of cov", "its columns")
    return LabelledMatrix("cov", given.x.take(order), names, names, given.labelled)


def _positions(given: pd.Index, wanted: pd.Index, what: str, against: str) -> np.ndarray:
    """Where each wanted label stands among those given."""
    where = {str(name): i for i, name in enumerate(given)}
    if where.keys() != set(map(str, wanted)) or len(where) < len(given):
        raise PyldaError(f"{what} are {listing(given)}, but {against} are {listing(wanted)}")
    return np.array([where[str(name)] for name in wanted])
