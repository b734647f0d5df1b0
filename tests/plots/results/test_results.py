import numpy as np
import pytest
from numpy.testing import assert_allclose

import pylda
from pylda import PyldaError, compare_metrics, dataset, importance, knn_bootstrap, lda, plot
from pylda.methods.tuning import Tuning

IRIS, CARS = dataset("iris"), dataset("mpg")[["displ", "hwy"]]
FIT = lda("Species ~ Sepal.Length + Sepal.Width", IRIS)


def test_tables_show_counts_on_row_shares():
    found = pylda.confusion(FIT)
    summed = pylda.addmargins(found.table)
    for table, ax in ((found.table, plot(found)), (summed, plot(summed))):
        assert_allclose(ax.images[0].get_array()[:3, :3], found.table / 50)
        cells = {text.get_position()[::-1]: int(text.get_text()) for text in ax.texts}
        assert cells == dict(np.ndenumerate(table.to_numpy()))
        assert (ax.get_ylabel(), ax.get_xlabel()) == ("true", "allocated")


def test_plots_of_errors_say_how_they_were_estimated():
    assert plot(pylda.confusion(pylda.update(FIT, CV=True))).get_title().endswith("by leave-one-out")
    assert "by 5-fold cross-validation" in plot(pylda.error_rate(FIT, "kfold", k=5, seed=0)).get_title()
    assert "plug-in" in plot(pylda.misclassification(FIT)).get_title()
    one = plot(pylda.misclassification(lda("Species ~ Petal.Width", IRIS)))
    assert one.get_legend().get_texts()[-1].get_text().startswith("plug-in")
    assert plot(pylda.permutation_test(FIT, 9, seed=0)).get_xlabel().endswith("by leave-one-out")


def test_error_rates_and_probabilities_are_tables():
    rate, probabilities = pylda.error_rate(FIT), pylda.misclassification(FIT)
    assert_allclose(plot(rate).images[0].get_array(), rate.matrix)
    assert_allclose(plot(probabilities).images[0].get_array(), probabilities)


@pytest.mark.parametrize("n", [1, 500])
def test_permutation_test(drawn, n):
    test = pylda.permutation_test(FIT, n, seed=0)
    ax = plot(test)
    for bar in ax.containers[0]:
        assert bar.get_height() == np.sum((bar.get_x() < test.null) & (test.null < bar.get_x() + bar.get_width()))
    assert ax.containers[0].datavalues.sum() == n
    assert ax.get_xlim()[1] > drawn(ax, "observed")[0].get_xdata()[0] == test.observed


def test_steps_box_m_and_summary(drawn):
    found, test = pylda.greedy_wilks("Species ~ .", IRIS), pylda.box_m(FIT)
    ax = plot(found)
    assert_allclose(ax.lines[0].get_xdata(), found.steps.wilks)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == found.steps.index.tolist()
    assert_allclose([line.get_xdata()[0] for line in plot(test).lines], [*test.ldet, test.pooled_ldet])
    assert len(drawn(plot(pylda.summary(FIT), arrows=True), "arrow")) == 2


def test_each_metrics_neighbours_and_their_outline(drawn):
    query = np.array([4.1, 22.3])
    axes = plot(compare_metrics(CARS, query), k=12)
    precisions = np.eye(2), np.diag(1 / CARS.var()), np.linalg.inv(CARS.cov())
    for ax, metric, precision in zip(axes, ("euclidean", "standardized", "mahalanobis"), precisions, strict=False):
        nearest = pylda.nearest_neighbors(CARS, query, 12, metric)
        assert_allclose(drawn(ax, metric)[0].get_offsets(), CARS.loc[sorted(nearest.neighbor)])
        rim = drawn(ax, "reach")[0].get_xydata() - query
        assert_allclose(np.sqrt((rim @ precision * rim).sum(axis=1)), nearest.distance.max())
    assert_allclose(axes[3].collections[0].get_offsets(), compare_metrics(CARS, query)[["euclidean", "mahalanobis"]])


def test_metrics_with_more_variables_and_a_missing_row(drawn):
    x = IRIS.iloc[:, :4].copy()
    x.iloc[3, 1] = np.nan
    axes = plot(compare_metrics(x, x.iloc[60]), variables=["Petal.Width", "Sepal.Length"])
    assert_allclose(axes[0].collections[0].get_offsets(), x.dropna().iloc[:, [3, 0]])
    assert not drawn(axes[0], "reach")


def test_seasonal_replicates_against_the_record(drawn):
    record = dataset("nottem")
    synthetic = knn_bootstrap(record, replicates=9, seed=0)
    steps, cycle, lags = plot(synthetic)[0]
    assert_allclose(drawn(steps, "replicate")[1].get_ydata(), synthetic.loc[1].iloc[:48, 0])
    months = record.iloc[:, 0].groupby(record.index.month)
    assert_allclose(drawn(cycle, "record")[1].get_ydata(), months.mean() + months.std())
    their_means = synthetic.to_numpy().reshape(9, 20, 12).mean(axis=1)
    assert_allclose(drawn(cycle, "replicate")[0].get_ydata(), np.median(their_means, axis=0))
    from statsmodels.tsa.stattools import acf

    anomalies = record.iloc[:, 0] - months.transform("mean")
    assert_allclose(drawn(lags, "record")[0].get_ydata(), acf(anomalies, nlags=12)[1:])


def test_replicates_without_seasons_or_shorter_than_a_cycle(drawn):
    record = dataset("Smarket")[["Today", "Volume"]]
    axes = plot(knn_bootstrap(record, 100, seed=0), variables="Volume")
    assert axes.shape == (1, 3)
    assert_allclose(drawn(axes[0, 1], "record")[0].get_ydata(), record.Volume.quantile(np.linspace(0, 1, 101)))
    cycle = plot(knn_bootstrap(dataset("nottem").to_period(), 1, replicates=3, seed=0))[0, 1]
    assert np.isfinite(drawn(cycle, "replicate")[0].get_ydata()).sum() == 1


def test_results_changed_in_place_are_refused():
    for found in (compare_metrics(CARS, [4, 20]), knn_bootstrap(dataset("nottem"), replicates=2, seed=0)):
        found.index = found.index[::-1]
        with pytest.raises(PyldaError, match="changed in place"):
            plot(found)


def test_other_things_are_refused():
    with pytest.raises(PyldaError, match="cannot draw a DataFrame"):
        plot(IRIS)
    with pytest.raises(PyldaError, match="needs two variables"):
        plot(compare_metrics(CARS[["hwy"]], {"hwy": 20}))


def test_results_take_limits_and_titles():
    ax = plot(pylda.roc(FIT, positive="virginica"), main="$1 & up", xlab="False alarms", xlim=(0, 0.5))
    assert (ax.get_title(), ax.get_xlabel()) == ("$1 & up\nDetecting virginica", "False alarms")
    assert ax.get_xlim() == (0, 0.5)
    assert plot(pylda.confint(FIT, n=9), main="Both")[0].figure.get_suptitle() == "Both"
    with pytest.raises(PyldaError, match="plot.*'color'. Set what else"):
        plot(pylda.confusion(FIT), color="red")


def test_tuning_of_any_settings(drawn):
    table = {"k": [1, 3, 9] * 2, "metric": ["$a$"] * 3 + ["b"] * 3, "log_loss": [6, 5, 4, 3, 1, 2], "error": [0] * 6}
    ax = plot(Tuning.of(table, 7, 50))
    assert [line.get_ydata().tolist() for line in ax.lines[:2]] == [[6, 5, 4], [3, 1, 2]]
    assert drawn(ax, "chosen")[0].get_xydata().tolist() == [[1, 1]]
    assert ax.get_xlabel() == "k" and ax.get_legend().texts[0].get_text() == "metric = $a$"


def test_composition_shows_each_share_with_its_interval(drawn):
    found = pylda.composition(FIT, IRIS[30:120], n=40, seed=0)
    ax = plot(found)
    assert_allclose(drawn(ax, "estimate")[0].get_offsets()[:, 0], found.estimate)
    assert_allclose(np.array(drawn(ax, "intervals")[0].get_segments())[..., 0].T, [found.lower, found.upper])


def test_importance_shows_the_first_terms_and_how_often_each_was_selected():
    found = importance(lda("Species ~ .", IRIS, select=2), seed=0)
    ax = plot(found, top=3)
    assert_allclose(ax.containers[-1].datavalues, found.importance[:3])
    assert [text.get_text() for text in ax.get_yticklabels()] == list(found.index[:3])
    assert [text.get_text() for text in ax.child_axes[0].get_yticklabels()] == [f"{x:.0%}" for x in found.selected[:3]]
