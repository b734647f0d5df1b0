from functools import reduce

import numpy as np
import pytest

from pylda.core.columns import Coded, Columns, Product
from pylda.core.moments import group_moments, merge
from pylda.core.whitening import whitening


def exact(x, g):
    """Means and residuals in extended precision."""
    x = x.astype(np.longdouble)
    means = np.array([x[g == k].mean(axis=0) for k in range(g.max() + 1)])
    return means.astype(float), (x - means[g]).astype(float)


@pytest.mark.parametrize("k", [3, 50])
@pytest.mark.parametrize("trouble", ["none", "offset", "far apart", "sorted"])
def test_many_blocks(groups, trouble, k):
    x, g = groups([60_000 // k] * k, 10, apart=1e7 if trouble == "far apart" else 1)
    if trouble == "sorted":
        x, g = x[np.argsort(g)], np.sort(g)
    x += 1e8 * (trouble == "offset")
    means, r = exact(x, g)
    for separate in (False, True):
        moments = group_moments(Columns.of(x), g, k, separate=separate)
        np.testing.assert_allclose(moments.means, means, rtol=1e-15, atol=1e-12)
        np.testing.assert_allclose(moments.root.T @ moments.root, r.T @ r, atol=1e-6)


def test_nearly_collinear_columns_are_still_whitened(groups):
    x, g = groups([30_000, 30_000], 10)
    x[:, 0] = x[:, 1] + 1e-6 * x[:, 0]
    z = whitening(group_moments(Columns.of(x), g, 2), 1, tol=1e-8).apply(exact(x, g)[1])
    np.testing.assert_allclose(z.T @ z, np.eye(10), atol=1e-8)


@pytest.mark.parametrize("separate", [False, True])
def test_constant_and_collinear_columns_among_many_rows(groups, separate):
    x, g = groups([30_000, 20_000], 6)
    x[:, 0], x[:, 1], x[:, 2] = 0.1, np.where(g, 0.7, 1e9 + 0.1), x[:, 3] - 3 * x[:, 4]
    moments = group_moments(Columns.of(x), g, 2, separate=separate)
    assert moments.constant.tolist() == [True, True, False, False, False, False]
    metric = whitening(moments, 1, tol=1e-12)
    assert (metric.rank, metric.perfect) == (4, 1)  # the second column separates the groups
    np.testing.assert_allclose(moments.means[:, :2], [[0.1, 1e9 + 0.1], [0.1, 0.7]], rtol=1e-15)


@pytest.mark.parametrize("separate", [False, True])
def test_merging_parts_gives_the_whole(groups, separate):
    x, g = groups([40, 30, 5], 4)
    x, g = x[np.argsort(g)], np.sort(g)
    parts = np.split(np.arange(75), [0, 1, 3, 45, 45, 72])
    merged = reduce(merge, (group_moments(Columns.of(x[rows]), g[rows], 3, separate=separate) for rows in parts))
    means, r = exact(x, g)
    assert merged.counts.tolist() == [40, 30, 5]
    np.testing.assert_allclose(merged.means, means)
    for root, rows in zip(merged.roots, [g == 0, g == 1, g == 2] if separate else [g >= 0], strict=True):
        np.testing.assert_allclose(root.T @ root, r[rows].T @ r[rows])


def test_weights_count_as_repeats(groups):
    x, g = groups([10, 12], 3)
    times = np.arange(22) % 3
    weighted = group_moments(Columns.of(x), g, 2, weights=times.astype(float))
    means, r = exact(np.repeat(x, times, axis=0), np.repeat(g, times))
    np.testing.assert_allclose(weighted.means, means)
    np.testing.assert_allclose(weighted.root.T @ weighted.root, r.T @ r)


def test_columns_assemble_their_parts():
    factor = Coded(np.array([1, 0, -1]), np.array([[1.0, 0], [0, 1], [np.nan, np.nan]]))
    numbers = np.array([[100, 2], [3, 4], [5, 6]], dtype=np.int8)
    x = Columns.join([np.array([True, False, True]), Product((factor, numbers)), Product((numbers[:, 0],) * 2)], 3)
    want = [[1, 0, 100, 0, 2, 1e4], [0, 3, 0, 4, 0, 9], [1, *[np.nan] * 4, 25]]
    np.testing.assert_array_equal(x.block(), want)
    np.testing.assert_array_equal(x.take(np.array([2, 1, 0])).take(np.array([1, 2])).block(), want[1::-1])
