import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from pylda import calibration, confint, cross_validate, lda, plot, roc


def drawn(ax, gid):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == gid]


def legend(ax):
    return "\n".join(text.get_text() for text in ax.get_legend().get_texts())


def test_a_long_curve_is_thinned_and_keeps_its_area():
    rng = np.random.default_rng(0)
    true = rng.random(100_000) < 0.3
    found = roc(true, rng.normal(size=100_000) + true)
    ax = plot(found)
    (curve,), (best,) = drawn(ax, "curve"), drawn(ax, "best")
    assert len(curve) < 10_000
    assert_allclose(-np.trapezoid(curve[:, 1], curve[:, 0]), found.auc, atol=1e-5)
    assert_allclose(best[0], [1 - found.best.specificity, found.best.sensitivity])


def test_curves_share_axes_and_a_legend(iris):
    two = iris.iloc[50:].astype({"Species": str})
    ax = plot(roc(lda("Species ~ Sepal.Width", two)), label="_sepals")
    plot(roc(lda("Species ~ Petal.Width", two, CV=True)), ax=ax, label="petals")
    assert len(drawn(ax, "curve")) == 2
    assert all(word in legend(ax) for word in ["_sepals", "petals", "by leave-one-out"])
    assert legend(ax).count("chance") == 1


def test_each_plot_says_how_the_rows_were_allocated_and_keeps_labels_as_text(iris):
    iris["Species"] = iris.Species.cat.rename_categories(["$a^$", "b", r"$\c$"])
    folds = cross_validate(lda("Species ~ .", iris), 5, by=pd.Series(np.arange(150) // 2, name="$x_$"), seed=0)
    for result in [folds, roc(folds), calibration(folds), calibration(folds, positive="$a^$")]:
        ax = plot(result)
        assert "5-fold cross-validation" in " ".join(ax.get_title().split())
        ax.figure.draw_without_rendering()
        assert ax.title.get_window_extent().width < ax.figure.bbox.width
    assert len(drawn(plot(roc(folds)), "curve")) == 3
    assert_allclose(drawn(plot(calibration(folds)), "calibration")[0], calibration(folds).table[["stated", "observed"]])


def test_intervals(iris):
    found = confint(lda("Species ~ .", iris), n=20, seed=0)
    bars = np.array(plot(found)[1].collections[0].get_segments())
    assert_allclose(bars[:, :, 0].T, [found.lower.LD2, found.upper.LD2])
