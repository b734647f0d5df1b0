"""flexda's ranks and regressions, against plain refits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from pylda.rules.flexda import local
from pylda.rules.flexda.additive import fit_additive
from pylda.rules.flexda.local import Likeness, fit_local, sharp_kernel
from pylda.rules.flexda.ranks import Ramps, Ranks
from pylda.rules.flexda.relevance import relevance
from pylda.rules.flexda.ridge import Points, inverse_root

RIDGE = 0.2


def points_of(n, p, scheme="rows", seed=0):
    rng = np.random.default_rng(seed)
    ranks, weights = rng.random((n, p)) - 0.5, rng.integers(1, 4, n).astype(float)
    targets = np.eye(3)[(ranks[:, 0] > 0) + (rng.random(n) < 0.3).astype(int)] - 1 / 3
    removed = 1 / weights if scheme == "cases" else np.ones(n)
    return Points(ranks, targets, weights, removed, rng.integers(7, size=n), scheme == "units")


def without(points, row):
    """The points that are left when this one is held out."""
    lost = points.folds == points.folds[row] if points.together else (np.arange(len(points)) == row) * points.removed
    left = replace(points, weights=points.weights * (1 - lost))
    return left.take(left.weights > 0)


def kernel_of(scale, smooth):
    return Likeness(np.array(scale, float), np.full(len(scale), float(smooth)), smooth)


def plain_regression(kernel, points, at):
    scale = np.sqrt(kernel.scale) if kernel.smooth else kernel.scale
    a, b = points.ranks * scale, at * scale

    def gram(a, b):
        d = cdist(a, b, "euclidean" if kernel.smooth else "cityblock")
        return 1 + np.exp(-d) * (1 + d * kernel.smooth)

    return gram(b, a) @ np.linalg.solve(gram(a, a) + np.diag(RIDGE / points.weights), points.targets)


@pytest.mark.parametrize("scheme", ["rows", "cases", "units"])
@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("every", [1, 3])
def test_a_kernels_held_out_values_equal_refits(scheme, smooth, every):
    points, kernel = points_of(70, 3, scheme), kernel_of([3, 1, 0.2], smooth)
    wanted = np.arange(70) % every == 0
    part, held_out = fit_local(kernel, points, RIDGE, wanted)
    for row in np.flatnonzero(wanted):
        expected = plain_regression(kernel, without(points, row), points.ranks[[row]])
        np.testing.assert_allclose(held_out[[row]], expected, atol=1e-9)
    new = points_of(9, 3, seed=1).ranks
    np.testing.assert_allclose(part.values(new, points.ranks), plain_regression(kernel, points, new), atol=1e-9)


@pytest.mark.parametrize("scheme", ["rows", "cases", "units"])
@pytest.mark.parametrize("p", [2, 15])  # fewer ramps than rows, and more
def test_the_additive_parts_held_out_values_equal_refits(scheme, p):
    points = points_of(40, p, scheme)
    ramps = Ramps.of(Ranks.of(points.ranks, points.weights), 4)
    held_out = fit_additive(ramps, points, RIDGE)[1]

    def basis(ranks):
        return np.column_stack([ramps.apply(ranks) * (6 / ramps.widths.sum()) ** 0.5, np.ones(len(ranks))])

    for row in range(40):
        rest = without(points, row)
        design = basis(rest.ranks)
        weighted = design.T * rest.weights
        slopes = np.linalg.solve(weighted @ design + RIDGE * np.eye(len(weighted)), weighted @ rest.targets)
        np.testing.assert_allclose(held_out[[row]], basis(points.ranks[[row]]) @ slopes, atol=1e-9)


@pytest.mark.parametrize("scheme", ["rows", "units"])
def test_each_of_many_rows_is_held_out_of_the_cell_that_predicts_it(monkeypatch, scheme):
    for name, size in ("MOST_UNDIVIDED", 50), ("_MOST_IN_CELL", 30), ("_WITH_NEIGHBOURS", 45):
        monkeypatch.setattr(local, name, size)
    points, kernel = points_of(200, 2, scheme), kernel_of([3, 1], False)
    part, held_out = fit_local(kernel, points, RIDGE, True)
    assert len(part.members) >= 7 and {len(members) for members in part.members} == {45}
    fitted = part.values(points.ranks, points.ranks)
    for row in range(0, 200, 7):
        at = points.ranks[[row]]
        cells = [members for members in part.members if row in members]
        (own,) = [m for m in cells if np.allclose(plain_regression(kernel, points.take(m), at), fitted[row], atol=1e-9)]
        rest = without(points.take(own), own.tolist().index(row))
        np.testing.assert_allclose(held_out[[row]], plain_regression(kernel, rest, at), atol=1e-9)


def test_single_precision_keeps_four_digits():
    points, kernel = points_of(450, 3), kernel_of([3, 1, 0.2], True)
    assert points.precision(RIDGE) is np.float32 and points.precision(1e-3) is np.float64
    found = fit_local(kernel, points, RIDGE, False)[0].values(points.ranks, points.ranks)
    np.testing.assert_allclose(found, plain_regression(kernel, points, points.ranks), atol=5e-4)


def test_the_sharp_kernel_treats_columns_of_two_values_as_any_other():
    points = points_of(50, 4)
    points.ranks[:, 1:3] = np.where(points.ranks[:, 1:3] > [0, 0.3], 0.4, -0.1)
    kernel = sharp_kernel(np.array([1.0, 2, 3, 4]), points)
    distances = cdist(points.ranks, points.ranks, "cityblock", w=[1, 2, 3, 4])
    assert kernel.span.tolist() == [0, 0.5, 0.5, 0]
    np.testing.assert_allclose(kernel(points.ranks), 1 + np.exp(-2 * distances / distances.mean()))


def test_the_inverse_root():
    a = np.cov(np.random.default_rng(0).normal(size=(131, 300)))
    root = inverse_root(a.copy())
    np.testing.assert_allclose(root, np.linalg.inv(np.linalg.cholesky(a)), atol=1e-10)


def test_ranks_are_mid_ranks_of_the_cases():
    x, freq = np.array([[3.0], [1], [3], [np.nan], [10]]), np.array([1.0, 2, 3, 5, 1])
    ranks = Ranks.of(x, freq)
    expected = (rankdata([1, 1, 3, 3, 3, 3, 10]) - 0.5) / 7 - 0.5
    np.testing.assert_allclose(ranks.apply(np.c_[[-99, 1, 3, 10, 99]])[:, 0], expected[[0, 0, 2, 6, 6]])


def test_the_ranks_of_many_values_are_close_and_turn_with_the_column():
    x = np.random.default_rng(0).lognormal(size=(9000, 1))
    ranks = Ranks.of(x, np.ones(9000))
    assert len(ranks.values[0]) < 2100
    np.testing.assert_allclose(ranks.apply(x)[:, 0], (rankdata(x) - 0.5) / 9000 - 0.5, atol=1e-3)
    np.testing.assert_allclose(Ranks.of(-x, np.ones(9000)).apply(-x), -ranks.apply(x), atol=1e-12)


def test_relevance_finds_a_pure_interaction():
    points = points_of(240, 12)
    points = replace(points, targets=np.eye(2)[(points.ranks[:, 3] * points.ranks[:, 7] > 0).astype(int)] - 0.5)
    weights, _ = relevance(Ramps.of(Ranks.of(points.ranks, points.weights), 4), points)
    assert weights[[3, 7]].min() > 10 * np.delete(weights, [3, 7]).max()
