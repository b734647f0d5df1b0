from functools import partial

import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

import pylda
from pylda import PyldaError, bayes_rule, cutpoint_rule, dataset, lda, misclassification, ml_rule, partimat, plot

IRIS = dataset("iris")
NORMALS = {"narrow": stats.norm(0, 1), "wide": stats.norm(1, 2)}


def regions(ax):
    """A sample of the image's cells: their points and their groups' codes."""
    (image,) = ax.images
    codes, (left, right, bottom, top) = image.get_array(), image.get_extent()
    x, y = np.meshgrid(np.linspace(left, right, codes.shape[1]), np.linspace(bottom, top, codes.shape[0]))
    return np.column_stack([x.ravel(), y.ravel()])[::23], codes.ravel()[::23]


def area(collection):
    polygons = [path.vertices.T for path in collection.get_paths()]
    return sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in polygons)


@pytest.mark.parametrize(
    "learn",
    [
        partial(lda, prior=[0.1, 0.8, 0.1]),
        partial(lda, method="t"),
        partial(pylda.qda, shrinkage=0.2),
        pylda.fisher_rule,
        partial(pylda.lr_rule, covariance="separate"),
        pylda.kernel_rule,
        partial(pylda.knn_rule, k=7),
    ],
    ids=["lda", "robust", "qda", "fisher", "lr", "kernel", "knn"],
)
def test_a_panel_is_the_rule_fitted_to_its_pair(drawn, learn):
    pair = ["Petal.Width", "Sepal.Length"]
    ax, refit = partimat(learn("Species ~ .", IRIS), pair), learn(IRIS[pair], IRIS.Species)
    points, codes = regions(ax)
    assert (refit.predict(points).class_.cat.codes != codes).mean() < 0.002
    wrong = IRIS[pair][refit.class_ != IRIS.Species].to_numpy()
    assert_allclose(np.vstack([marks.get_offsets() for marks in drawn(ax, "error")]), wrong)
    assert ax.get_title() == f"Apparent error {len(wrong) / 150:.1%}"
    assert [ax.get_xlabel(), ax.get_ylabel()] == pair and len(drawn(ax, "ellipse")) == 3


def test_a_panel_for_each_pair_in_the_callers_axes():
    _, given = pyplot.subplots(1, 3)
    axes = plot(pylda.qda(IRIS.iloc[:, :3].to_numpy(), IRIS.Species), ax=given)
    assert list(axes) == list(given) and len(pyplot.get_fignums()) == 1
    assert [(ax.get_xlabel(), ax.get_ylabel()) for ax in axes] == [("x0", "x1"), ("x0", "x2"), ("x1", "x2")]


def test_a_costly_rule_says_that_it_learnt_from_some_rows(monkeypatch):
    monkeypatch.setattr("pylda.plots.fits.partitions.MOST_LEARNT", 500)
    ax = partimat(pylda.kernel_rule("default ~ balance + income", dataset("Default")))
    assert ax.get_legend().get_texts()[-1].get_text().endswith("503 rows fitted")


def test_known_densities_are_reduced_to_their_marginals(drawn):
    cov, prior, cost = np.array([[2, 1, 0.5], [1, 1, 0], [0.5, 0, 3]]), [0.7, 0.3], [[0, 1], [4, 0]]
    whole = {"a": stats.multivariate_normal([0, 0, 0], cov), "b": stats.multivariate_t([1, 2, 3], cov, 5)}
    part = cov[::2, ::2]
    marginal = {"a": stats.multivariate_normal([0, 0], part), "b": stats.multivariate_t([1, 3], part, 5)}
    ax = partimat(bayes_rule(whole, prior, cost, variables=list("uvw")), ["u", "w"])
    points, codes = regions(ax)
    assert (bayes_rule(marginal, prior, cost).predict(points).class_.cat.codes == codes).all()
    normal, t = (contour.get_paths()[0].vertices for contour in drawn(ax, "ellipse"))
    for rim, expected in ((normal, stats.chi2.ppf(0.95, 2)), (t - [1, 3], 2 * stats.f.ppf(0.95, 2, 5))):
        assert_allclose((rim @ np.linalg.inv(part) * rim).sum(axis=1), expected, rtol=0.03)


@pytest.mark.parametrize("prior", [[0.5, 0.5], [0.3, 0.7]])
def test_shaded_areas_are_the_error_probabilities(drawn, prior):
    rule = bayes_rule(NORMALS, prior)
    ax, errors = plot(rule, xlim=(-9, 11)), 1 - np.diag(misclassification(rule))
    weights = 1 if prior[0] == prior[1] else np.array(prior)
    assert_allclose([area(shade) for shade in drawn(ax, "error")], weights * errors, rtol=2e-3)
    assert_allclose([line.get_xdata()[0] for line in drawn(ax, "cut")], rule.regions().upper[:-1])
    assert ax.get_legend().get_texts()[1].get_text() == f"wide ({errors[1]:.1%})"


def test_cut_points_under_stated_densities(drawn):
    rule = cutpoint_rule([0.5], ["wide", "narrow"])
    assert len(drawn(plot(rule), "region")) == 2
    for ax in (plot(rule, densities=NORMALS), plot(misclassification(rule, NORMALS))):
        expected = [NORMALS["narrow"].cdf(0.5), NORMALS["wide"].sf(0.5)]
        assert_allclose([area(shade) for shade in drawn(ax, "error")], expected, atol=2e-3)
        assert drawn(ax, "density")[0].get_color() == drawn(ax, "region")[1].get_facecolor()[:3]


def test_discrete_errors_are_filled_bars(drawn):
    ax = plot(ml_rule({"low": stats.binom(8, 0.3), "high": stats.binom(8, 0.6)}))
    expected = stats.binom.sf(3, 8, 0.3) + stats.binom.cdf(3, 8, 0.6)
    assert sum(bar.get_height() for bar in drawn(ax, "error")) == pytest.approx(expected)
    assert [line.get_xdata()[0] for line in drawn(ax, "cut")] == [3.5]


def test_a_pole_or_a_long_tail_does_not_flatten_the_picture():
    ax = plot(ml_rule({"pole": stats.gamma(0.5), "tail": stats.cauchy(3)}))
    assert ax.get_ylim()[1] < 3 and np.ptp(ax.get_xlim()) < 30


def test_one_variable_without_densities_shows_its_rows(drawn):
    rule = pylda.knn_rule("Species ~ Sepal.Length", IRIS)
    marked = np.vstack([marks.get_offsets() for marks in drawn(partimat(rule), "error")])
    assert_allclose(marked[:, 0], IRIS["Sepal.Length"][rule.class_ != IRIS.Species])


def test_one_variable_of_many_rows_is_cut_to_within_a_pixel(drawn):
    rule = pylda.kernel_rule("default ~ balance", dataset("Default")[:2500])
    ax, regions = plot(rule, xlim=(0, 2600)), rule.regions().query("0 < upper < 2600")
    assert_allclose([line.get_xdata()[0] for line in drawn(ax, "cut")], regions.upper, atol=3)


def dirichlets(*alpha):
    return ml_rule({"a": stats.dirichlet(alpha), "b": stats.dirichlet(alpha[::-1])})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: partimat(lda(np.random.default_rng(0).random((60, 11)), [0, 1] * 30)), "2 to 10 variables, not of 11"),
        (lambda: partimat(lda("Species ~ .", IRIS), ["Sepal.Width"]), "not of 1"),
        (lambda: partimat(lda("Species ~ .", IRIS), ["a", "b"]), "variables must name"),
        (lambda: partimat(lda("Species ~ .", IRIS), xlim=(0, 1)), "for a single panel"),
        (lambda: partimat(lda("Species ~ .", IRIS), densities=NORMALS), "rule of one variable"),
        (lambda: partimat(lda("Species ~ .", IRIS), method="qda"), "with a formula, not with a fit"),
        (lambda: partimat("Species ~ .", IRIS, method="rpart"), "method must be one of"),
        (lambda: partimat("Species ~ .", IRIS, prec=100), "Leave it out"),
        (lambda: partimat("Species ~ .", IRIS, image_colors=["red"]), "Write col="),
        (lambda: partimat(lda("Species ~ .", IRIS), ax=[1, 2]), "6 panels, and ax holds 2"),
        (lambda: partimat(ml_rule(NORMALS), xlim=(1, 0)), "two increasing numbers"),
        (lambda: partimat(ml_rule(NORMALS), densities={"a": stats.norm(), "wide": stats.norm()}), "no entry"),
        (lambda: partimat(dirichlets(2, 3)), "not over a plane"),
        (lambda: partimat(dirichlets(2, 3, 4)), "marginal densities"),
    ],
)
def test_refusals_leave_no_figure(call, message):
    with pytest.raises(PyldaError, match=message):
        call()
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_klars_calls_equal_that_of_a_fit(method):
    x, prior = IRIS.iloc[:, :2], [0.1, 0.7, 0.2]
    expected = partimat(getattr(pylda, method)(x, IRIS.Species, prior=prior)).images[0].get_array()
    for ax in (
        partimat("Species ~ Sepal.Length + Sepal.Width", IRIS, method=method, prior=prior),
        partimat("Species ~ .", list(x), data=IRIS, method=method, prior=prior),
        partimat(x, IRIS.Species, method=method, prior=prior),
    ):
        assert (ax.images[0].get_array() == expected).all()


def test_a_formula_finds_the_callers_variables():
    outcome = IRIS.Species  # noqa: F841
    assert partimat("outcome ~ .", IRIS.iloc[:, 2:4]).get_title() == "Apparent error 4.0%"


def test_costs_move_the_regions_and_the_cut_points(drawn):
    fit, cost = lda(IRIS.iloc[:, :2], IRIS.Species), [[0, 1, 1], [1, 0, 9], [1, 1, 0]]
    points, codes = regions(partimat(fit, cost=cost))
    assert (fit.predict(points, cost=cost).class_.cat.codes != codes).mean() < 0.002
    assert (fit.predict(points).class_.cat.codes != codes).mean() > 0.05
    cuts = drawn(plot(ml_rule(NORMALS), cost=[[0, 3], [1, 0]], xlim=(-9, 9)), "cut")
    assert_allclose([cut.get_xdata()[0] for cut in cuts], bayes_rule(NORMALS, [0.75, 0.25]).regions().upper[:-1])


@pytest.mark.parametrize("learn", [pylda.qda, partial(pylda.knn_rule, k=1)])
def test_a_cross_validated_fit_shows_its_left_out_errors(drawn, learn):
    fit = learn(IRIS.iloc[:, :2], IRIS.Species, CV=True)
    ax, wrong = plot(fit), fit.class_ != IRIS.Species
    assert ax.get_title() == f"Leave-one-out error {wrong.mean():.1%}"
    assert_allclose(np.vstack([marks.get_offsets() for marks in drawn(ax, "error")]), IRIS.iloc[:, :2][wrong])
    assert ax.get_legend().get_texts()[-1].get_text() == "misclassified\n(leave-one-out)"


@pytest.mark.parametrize("learn", [lda, pylda.qda, partial(lda, method="t")])
def test_a_fit_without_rows_shows_its_regions(drawn, learn):
    pair = ["Petal.Width", "Sepal.Length"]
    ax = partimat(learn("Species ~ .", IRIS, keep_rows=False), pair)
    points, codes = regions(ax)
    assert (learn(IRIS[pair], IRIS.Species).predict(points).class_.cat.codes != codes).mean() < 0.02
    assert not drawn(ax, "points") and len(drawn(ax, "ellipse")) == 3


def test_frequencies_draw_as_repeated_rows(drawn):
    counts = np.arange(150) % 4 + 1
    pair = ["Sepal.Length", "Sepal.Width"]
    counted = partimat(pylda.qda("Species ~ .", IRIS, freq=counts), pair)
    repeated = partimat(pylda.qda("Species ~ .", IRIS.iloc[np.arange(150).repeat(counts)]), pair)
    assert counted.get_title() == repeated.get_title()
    assert_allclose(
        *([(one.width, one.height, *one.center) for one in drawn(ax, "ellipse")] for ax in (counted, repeated))
    )


def test_a_formula_takes_its_methods_own_arguments():
    formula = "Species ~ Sepal.Length + Sepal.Width"
    fits = pylda.rda(formula, IRIS, gamma=0.9, lambda_=0.1), pylda.knn_rule(formula, IRIS, k=15, metric="euclidean")
    calls = {"method": "rda", "gamma": 0.9, "lambda_": 0.1}, {"method": "sknn", "k": 15, "na_action": "na.omit"}
    for fit, call in zip(fits, calls, strict=True):
        assert_allclose(regions(partimat(formula, IRIS, **call))[1], regions(partimat(fit))[1])
    with pytest.raises(PyldaError, match="method='lda' takes no 'gamma'"):
        partimat(formula, IRIS, gamma=0.5)
