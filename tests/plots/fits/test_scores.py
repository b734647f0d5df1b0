from itertools import combinations

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

from pylda import PyldaError, dataset, lda, ldahist, pairs, plot, rda, summary
from pylda.plots.fits.projection import view_of

IRIS, FGL = dataset("iris"), dataset("fgl")
FIT = lda("Species ~ .", IRIS)


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_points_centroids_and_labels(drawn):
    fit = lda("Species ~ .", IRIS, prior=[0.6, 0.3, 0.1]).flip("LD2")
    ax, scores = plot(fit), fit.predict().x
    for points, level in zip(drawn(ax, "points"), fit.lev, strict=True):
        assert_allclose(points.get_offsets(), scores[IRIS.Species == level])
    assert_allclose([line.get_xydata()[0] for line in drawn(ax, "centroid")], summary(fit).centroids)
    assert ax.get_ylabel() == f"LD2 ({fit.svd.iloc[1] ** 2 / (fit.svd**2).sum():.1%})"
    assert texts(ax.get_legend().get_texts()) == [*fit.lev, "group mean", "95% of a group"]
    assert ax.get_aspect() == 1


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_ellipses_are_at_the_chi_square_distance(drawn, level):
    ax = plot(lda("type ~ .", FGL), dimen=["LD3", "LD1"], level=level)
    for ellipse, points in zip(drawn(ax, "ellipse"), drawn(ax, "points"), strict=True):
        xy = np.asarray(points.get_offsets())
        rim = ellipse.get_patch_transform().transform([[1, 0], [0, 1], [-0.6, 0.8]]) - xy.mean(axis=0)
        assert_allclose((rim @ np.linalg.inv(np.cov(xy.T)) * rim).sum(axis=1), stats.chi2.ppf(level, 2))
    assert not drawn(plot(FIT, level=None), "ellipse")


def test_arrows_are_the_structure_coefficients(drawn):
    tips = np.array([arrow.xy for arrow in drawn(plot(FIT, arrows=["Petal.Width", "Sepal.Width"]), "arrow")])
    ratios = tips / summary(FIT).structure.loc[["Petal.Width", "Sepal.Width"]].to_numpy()
    assert ratios.min() > 0 and np.ptp(ratios) < 1e-9


def test_labels_of_many_groups_and_arrows_do_not_overlap():
    ax = plot(lda("manufacturer ~ displ + cty + hwy + cyl", dataset("mpg")), arrows=True)
    ax.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
    assert len(boxes) == 15 + 4 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert ax.figure.bbox.contains(*ax.get_legend().get_window_extent().max)


def test_many_rows_are_thinned_but_a_rare_group_and_the_ellipses_are_whole(drawn):
    rng = np.random.default_rng(0)
    g = np.append(np.arange(40_000) % 19, [19] * 7)
    fit = lda(rng.normal(size=(len(g), 3)) + rng.normal(0, 3, (20, 3))[g], g)
    ax = plot(fit)
    counts = [len(points.get_offsets()) for points in drawn(ax, "points")]
    assert sum(counts) < 5100 and counts[-1] == 7
    assert texts(ax.get_legend().get_texts())[-1].endswith(f"{sum(counts):,} of 40,007\nrows shown")
    assert_allclose([ellipse.center for ellipse in drawn(ax, "ellipse")], summary(fit).centroids.iloc[:, :2])
    assert len({tuple(points.get_facecolor()[0]) for points in drawn(ax, "points")}) == 20


def test_one_discriminant_gives_histograms():
    fit = lda("sex ~ FL + RW", dataset("crabs"))
    ax, scores, edges = plot(fit, breaks=range(-6, 7)), fit.predict().x.LD1, np.arange(-6, 7)
    for bars, level in zip(ax.containers, fit.lev, strict=True):
        expected = np.histogram(scores[fit.grouping == level], edges, density=True)[0]
        assert_allclose(bars.datavalues, expected[expected > 0])
    assert texts(ax.get_yticklabels()) == ["F", "M"] and ax.get_xlabel() == "LD1"
    upper, lower = ax.containers
    assert upper[0].get_y() > max(bar.get_height() for bar in lower)


def test_pairs(drawn):
    fit = lda("type ~ .", FGL)
    grid, scores = plot(fit, dimen=3), fit.predict().x[FGL.type == "WinF"]
    assert grid.shape == (3, 3) and not grid[0, 1].get_visible()
    for i, j in [(1, 0), (2, 0), (2, 1)]:
        assert_allclose(drawn(grid[i, j], "points")[0].get_offsets(), scores.iloc[:, [j, i]])
    assert [len(drawn(ax, "density")) for ax in grid.diagonal()] == [6, 6, 6]
    assert pairs(lda("Species ~ Sepal.Width", IRIS)).shape == (1, 1)


def test_ldahist_bins_rounded_values_evenly_and_drops_missing_rows():
    ax = ldahist([*np.round(np.arange(-10, 16) / 10, 1), np.nan, 99], ["a"] * 27 + [None])
    assert_allclose(ax.containers[0].datavalues, np.full(26, 10 / 26))


def test_ldahist_density_is_the_kernel_estimate(drawn):
    values = IRIS["Sepal.Length"][:50]
    x, y = drawn(ldahist(IRIS["Sepal.Length"], IRIS.Species, type="density", sep=False), "density")[0].get_data()
    bandwidth = 0.9 * min(values.std(), stats.iqr(values) / 1.34) * 50**-0.2
    assert_allclose(y, stats.gaussian_kde(values, bandwidth / values.std())(x), atol=0.005)


@pytest.mark.parametrize("values", [[3, 3, 3, 3], [0, 0, 0, 0], [1e9, 1e9 + 0.1, 1e9, 1e9 + 0.2], [0, 1e-12, 0, 3e-12]])
def test_ldahist_counts_every_value(values):
    for bars in ldahist(values, list("aabb"), type="both").containers:
        assert sum(bar.get_width() * bar.get_height() for bar in bars) == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot(FIT, dimen="LD3"), "names among 'LD1', 'LD2'"),
        (lambda: plot(FIT, dimen=0), "dimen must be a whole number"),
        (lambda: plot(FIT, level=95), "level must be a probability"),
        (lambda: plot(FIT, arrows=["petal"]), "arrows must name"),
        (lambda: plot(FIT, dimen=1, arrows=True), "two discriminants"),
        (lambda: plot(FIT, ax="left"), "ax must be one matplotlib Axes"),
        (lambda: pairs(IRIS), "pairs needs"),
        (lambda: ldahist(FIT.predict().x, IRIS.Species), "one variable, not 2"),
        (lambda: ldahist([1, 2, 3], ["a", "b"]), "3 rows and groups has 2"),
        (lambda: ldahist(IRIS["Sepal.Width"][::-1], IRIS.Species), "in another order"),
        (lambda: ldahist([1, np.inf], ["a", "b"]), "infinite"),
        (lambda: ldahist([1, 5], ["a", "b"], breaks=[0, 2]), "must cover the values"),
        (lambda: ldahist([1, 5], ["a", "b"], breaks=20), "use nbins"),
        (lambda: ldahist(range(100), range(100)), "60 groups"),
    ],
)
def test_refusals_leave_no_figure(call, message):
    with pytest.raises(PyldaError, match=message):
        call()
    assert not pyplot.get_fignums()


def test_unknown_keyword():
    with pytest.raises(TypeError, match="bins"):
        plot(FIT, bins=3)


def test_ldahist_takes_the_names_that_mass_has(iris):
    by_name, by_position = ldahist(data=iris["Petal.Width"], g=iris.Species), ldahist(iris["Petal.Width"], iris.Species)
    assert by_name.get_xlabel() == "Petal.Width"
    assert by_name.dataLim.bounds == by_position.dataLim.bounds


def test_the_scores_fill_a_new_figure_and_the_callers_keeps_its_size():
    ax = plot(FIT)
    ax.figure.draw_without_rendering()
    assert (ax.dataLim.size / ax.viewLim.size > 0.75).all()
    assert plot(FIT, ax=pyplot.figure(figsize=(5, 6)).subplots()).figure.get_figheight() == 6


def test_overlaid_groups_are_keyed_as_they_are_drawn(drawn):
    ax = ldahist(IRIS["Sepal.Length"], IRIS.Species, sep=False)
    keys = ax.get_legend().legend_handles
    assert [key.get_facecolor() for key in keys] == [bars[0].get_facecolor() for bars in ax.containers]
    ax = ldahist(IRIS["Sepal.Length"], IRIS.Species, type="density", sep=False)
    for key, curve in zip(ax.get_legend().legend_handles, drawn(ax, "density"), strict=True):
        assert_allclose(key.get_color(), curve.get_color())
        assert key.get_linestyle() == "-"


def test_thirty_groups_are_named_at_their_means():
    centres, g = np.indices((6, 5)).reshape(2, -1).T * 6, np.repeat(range(30), 10)
    fit = lda(np.random.default_rng(0).normal(size=(300, 2)) + centres[g], g)
    ax = plot(fit)
    assert texts(ax.texts) == [str(k) for k in range(30)] and not np.any([text.get_position() for text in ax.texts])
    assert_allclose([text.xy for text in ax.texts], summary(fit).centroids)


def test_held_out_noise_of_many_groups_does_not_look_separated():
    rng, g, shares = np.random.default_rng(0), np.arange(72) % 12, []
    for _ in range(8):
        fit = rda(rng.normal(size=(72, 40)), g, gamma=0.5, lambda_=1, CV=True)
        scores = view_of(fit).scores([0, 1])
        shares.append(scores.moments.means.var(axis=0).sum() / scores.values.var(axis=0).sum())
    assert np.mean(shares) < 0.21  # by chance 11/71, and about 0.29 on axes that saw every row
