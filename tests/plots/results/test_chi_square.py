import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import chi2

from pylda import dataset, lda, mahalanobis, normality, outliers, plot

IRIS = dataset("iris")
X = IRIS.iloc[:, :4]


def points(ax):
    xy = np.vstack([each.get_offsets() for each in ax.collections if each.get_gid() == "points"])
    return xy[xy[:, 0].argsort()]


def test_each_group_has_its_sorted_distances_against_the_quantiles():
    axes = plot(normality("Species ~ .", IRIS))
    assert [ax.get_title() for ax in axes] == ["setosa", "versicolor", "virginica"]
    assert_allclose(points(axes[1]).T, [chi2.ppf((np.arange(50) + 0.5) / 50, 4), np.sort(mahalanobis(X[50:100]))])


def test_outliers_are_named_as_text_above_the_cut_off():
    found = outliers(lda("Species ~ .", IRIS.set_axis([f"${i}$" for i in range(150)])))
    ax = plot(found, labels=2)
    named = [text for text in ax.texts if text.get_text()]
    assert [text.get_text() for text in named] == found.distance.nlargest(2).index.tolist()
    assert not named[0].get_parse_math() and len(points(ax)) == 150
    cutoff = next(line for line in ax.lines if line.get_gid() == "cutoff").get_ydata()[0]
    assert ((found.distance > cutoff) == found.outlier).all()


def test_many_rows_are_thinned_but_keep_the_farthest():
    found = outliers(np.random.default_rng(0).normal(size=(50_000, 2)))
    drawn = points(plot(found, labels=0))
    assert len(drawn) < 6000
    assert_allclose(drawn[-100:, 1], np.sort(found.distance)[-100:])


def band(ax):
    return [each.get_paths()[0] for each in ax.collections if each.get_gid() == "band"]


def test_the_band_holds_a_small_normal_sample():
    rng, inside = np.random.default_rng(0), []
    for _ in range(6):
        ax = plot(outliers(rng.normal(size=(14, 8))), labels=0)
        inside += band(ax)[0].contains_points(points(ax)[1:-1]).tolist()
        assert band(ax)[0].vertices[:, 1].max() < 13**2 / 14  # no row of 14 can lie farther
    assert np.mean(inside) > 0.92


def test_rows_of_units_have_no_band():
    assert not band(plot(outliers(lda("Species ~ .", IRIS, by=np.arange(150) // 5))))
