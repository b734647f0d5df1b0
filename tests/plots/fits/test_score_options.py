"""What can be added to a plot of scores, and which scores it shows."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from scipy.spatial import ConvexHull

from pylda import (
    GroupStats,
    PyldaError,
    PyldaWarning,
    dataset,
    group_stats,
    lda,
    ldahist,
    pairs,
    partimat,
    plot,
    plot_loadings,
    qda,
    rda,
    summary,
)
from pylda.rules.flexda.fit import flexda

IRIS, CRABS, FGL = dataset("iris"), dataset("crabs"), dataset("fgl")
FIT = lda("Species ~ .", IRIS)
SEXES = lda("sex ~ FL + RW", CRABS[:160], prior=[0.8, 0.2])


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.fixture
def colours(drawn):
    return lambda ax: [[to_hex(colour) for colour in points.get_facecolor()] for points in drawn(ax, "points")]


@pytest.fixture
def offsets(drawn):
    return lambda ax: np.vstack([points.get_offsets() for points in drawn(ax, "points")])


@pytest.mark.parametrize(
    "col",
    [
        ["red", "#00ff00", "blue"],
        ["red1", "green1", "blue1"],
        np.eye(3),
        {"virginica": "b", "setosa": "r", "versicolor": "lime"},
        np.repeat(["red", "lime", "blue"], 50),
    ],
)
def test_colours_for_groups_reach_the_points_and_the_legend(colours, col):
    ax = plot(FIT, col=col)
    assert colours(ax) == [["#ff0000"], ["#00ff00"], ["#0000ff"]]
    assert [to_hex(key.get_color()) for key in ax.get_legend().legend_handles[:3]] == ["#ff0000", "#00ff00", "#0000ff"]


def test_numbers_are_rs_palette_whether_they_count_from_0_or_1(colours):
    codes = IRIS.Species.cat.codes
    assert colours(plot(FIT, col=codes)) == colours(plot(FIT, col=codes + 1)) == [["#000000"], ["#df536b"], ["#61d04f"]]


def test_rows_can_be_coloured_by_another_column_of_a_subset(colours):
    data = IRIS.assign(site=np.tile(["north", "south", "south"], 50))
    fit = lda("Species ~ . - site", data, subset=range(1, 150))
    for col in ("site", data.site, data.site[1:]):
        ax = plot(fit, col=col)
        shown = np.concatenate(colours(ax))
        assert ((shown == shown[2]) == (data.site[1:] == "north")).all()
        assert legend(ax)[3:5] == ["north", "south"]


def test_labels_stand_in_place_of_points(drawn, offsets):
    ax = plot(FIT, labels=True)
    assert [text.get_text() for text in drawn(ax, "label")] == IRIS.Species.tolist()
    assert_allclose([text.get_position() for text in drawn(ax, "label")], FIT.predict().x)
    assert ax.get_xlim()[1] > FIT.predict().x.LD1.max()
    ax = plot(FIT, labels=np.where(np.arange(150) == 70, r"$\bad{$", ""))
    ax.figure.draw_without_rendering()
    assert len(offsets(ax)) == 149 and len(drawn(ax, "label")) == 1


def test_limits_titles_and_symbols(drawn):
    ax = plot(FIT, xlim=(-12, 12), ylim=[-5, 5], xlab="first", main="Irises", pch=[3, "s", 17], cex=2)
    ax.figure.draw_without_rendering()
    assert (ax.get_xlim(), ax.get_ylim(), ax.get_xlabel(), ax.get_title()) == ((-12, 12), (-5, 5), "first", "Irises")
    assert [key.get_marker() for key in ax.get_legend().legend_handles[:3]] == ["+", "s", "^"]
    crosses = drawn(ax, "points")[0]
    assert crosses.get_linewidth() > 0 and crosses.get_sizes()[0] == 4 * drawn(plot(FIT), "points")[0].get_sizes()[0]
    ax = ldahist(IRIS["Sepal.Width"], IRIS.Species, col="red", xlim=(0, 9), xlab="width")
    assert (to_hex(ax.containers[2][0].get_facecolor()), ax.get_xlim(), ax.get_xlabel()) == ("#ff0000", (0, 9), "width")


def test_centroids_are_hollow_and_the_legend_explains_all(drawn):
    ax = plot(FIT, arrows=True, level=0.9)
    assert {centre.get_markerfacecolor() for centre in drawn(ax, "centroid")} == {"none"}
    assert legend(ax)[3:] == ["group mean", "90% of a group", "correlation\nwith the axes"]


def test_new_cases_are_at_their_scores_in_their_allocated_colours(drawn):
    new = IRIS.iloc[[70, 0, 60]].assign(**{"Sepal.Width": [3.2, 3.5, np.nan]})
    ax = plot(FIT, newdata=new)
    (stars,), points = drawn(ax, "new"), drawn(ax, "points")
    assert_allclose(stars.get_offsets(), FIT.predict(new).x[:2])
    assert_allclose(stars.get_facecolor()[:, :3], [points[k].get_facecolor()[0, :3] for k in (2, 0)])
    assert {"70", "0"} <= {text.get_text() for text in ax.texts}
    assert_allclose(drawn(plot(FIT, newdata=new, dimen=1), "new")[0].get_offsets()[:, 0], FIT.predict(new).x.LD1[:2])
    assert len(drawn(pairs(FIT, newdata=new)[1, 0], "new")) == 1


@pytest.mark.parametrize("cost", [None, 1 + np.triu(np.ones((6, 6))) * 4 - 5 * np.eye(6)])
def test_regions_are_those_of_two_discriminants(cost):
    fit = lda("type ~ .", FGL)
    ax = plot(fit, regions=True, cost=cost)
    found, (image,) = fit.predict(dimen=2, cost=cost), ax.images
    corner, size = np.array(image.get_extent())[::2], np.diff(image.get_extent())[::2]
    across, up = ((found.x.to_numpy() - corner) / size * (len(image.get_array()) - 1)).round().astype(int).T
    assert (image.get_array()[up, across] != found.class_.cat.codes.to_numpy()).mean() < 0.02
    assert legend(ax)[-1] == "boundary by\nLD1 and LD2 alone"


@pytest.mark.parametrize("cost", [None, [[0, 1], [3, 0]]])
def test_two_groups_show_their_sizes_and_the_cut_off_that_allocates(drawn, cost):
    ax, found = plot(SEXES, cost=cost), SEXES.predict(cost=cost)
    (cut,) = (line.get_xdata()[0] for line in drawn(ax, "cut"))
    assert pd.crosstab(cut < found.x.LD1, found.class_).min().tolist() == [0, 0]
    assert legend(ax) == [f"cut-off {cut:.2f}"]
    assert [text.get_text() for text in drawn(ax, "size")] == ["n = 60", "n = 100"]


def test_held_out_scores_are_those_of_a_refit(drawn, offsets):
    fit = lda("Species ~ .", IRIS, prior=[1 / 3] * 3, CV=True).flip("LD1")
    ax = plot(fit)
    assert ax.get_title() == "Held-out scores (leave-one-out)"
    for row in (0, 70, 133):
        refit = lda("Species ~ .", IRIS.drop(row), prior=[1 / 3] * 3)
        assert_allclose(np.hypot(*offsets(ax)[row]), np.hypot(*refit.predict(IRIS.loc[[row]]).x.iloc[0]))
    assert np.abs(offsets(ax) - fit.predict().x.to_numpy()).max() < 1


@pytest.mark.parametrize(("p", "options"), [(50, {}), (300, {"shrinkage": 0.5}), (2000, {"select": 20})])
def test_held_out_scores_do_not_separate_noise(offsets, p, options):
    x, g = np.random.default_rng(0).normal(size=(75, p)), np.repeat([0, 1, 2], 25)

    def between(ax):
        xy = offsets(ax)
        return xy.reshape(3, 25, 2).mean(axis=1).var(axis=0).sum() / xy.var(axis=0).sum()

    trained, held = plot(lda(x, g, **options)), plot(lda(x, g, CV=True, **options))
    assert between(trained) > 0.6 and "overstate" in trained.get_title()
    assert between(held) < 0.2 and held.get_title().startswith("Held-out")


def test_a_group_of_one_row_can_be_held_out(offsets):
    with pytest.warns(PyldaWarning, match="one row"):
        fit = lda("Species ~ .", IRIS[:101], CV=True)
    assert np.isfinite(offsets(plot(fit))).all()


def test_without_rows_the_groups_are_circles_and_normal_curves(drawn):
    fit = lda("Species ~ .", IRIS, keep_rows=False)
    ax = plot(fit, regions=True, arrows=True, newdata=IRIS[:1])
    assert_allclose([(one.width, one.height) for one in drawn(ax, "ellipse")], 2 * np.sqrt(-2 * np.log(0.05)))
    assert_allclose([one.center for one in drawn(ax, "ellipse")], summary(FIT).centroids)
    x, y = drawn(plot(fit, dimen=1, sep=False), "density")[0].get_data()
    assert_allclose([x[y.argmax()], y.max()], [summary(FIT).centroids.iloc[0, 0], (2 * np.pi) ** -0.5])
    assert pairs(fit).shape == (2, 2)


@pytest.mark.parametrize("CV", [False, True])
def test_frequencies_draw_as_repeated_rows(drawn, CV):
    counts = np.arange(160) % 3 // 2 + 1
    counted = plot(lda("sex ~ FL + RW", CRABS[:160], freq=counts, CV=CV))
    repeated = plot(lda("sex ~ FL + RW", CRABS.iloc[np.arange(160).repeat(counts)], CV=CV))
    for ours, theirs in zip(counted.containers, repeated.containers, strict=True):
        assert_allclose(ours.datavalues, theirs.datavalues)
    assert [text.get_text() for text in drawn(counted, "size")] == [text.get_text() for text in drawn(repeated, "size")]


@pytest.mark.parametrize("n", [None, [50, 50, 50]])
def test_summary_statistics_draw_as_their_rows_would(drawn, n):
    stats = group_stats("Species ~ .", IRIS)
    fit = lda(GroupStats(stats.means, stats.pooled, n))
    assert_allclose(np.abs([one.center for one in drawn(plot(fit), "ellipse")]), np.abs(summary(FIT).centroids))
    assert len(drawn(plot(fit, dimen=1), "size")) == len(n or [])
    ours, theirs = (
        partimat(qda(*data))[0] for data in ([GroupStats(stats.means, stats.cov, n)], ["Species ~ .", IRIS])
    )
    assert_allclose(*([(one.width, one.height) for one in drawn(ax, "ellipse")] for ax in (ours, theirs)))


def test_the_scale_of_weights_does_not_matter(drawn):
    weights = np.random.default_rng(0).uniform(1, 5, 150)
    one, other = (plot(lda("Species ~ .", IRIS, weights=weights * scale)) for scale in (1, 1000))
    assert_allclose(*([ellipse.width for ellipse in drawn(ax, "ellipse")] for ax in (one, other)))
    assert (np.argsort(drawn(one, "points")[0].get_sizes()) == np.argsort(weights[:50])).all()


@pytest.mark.parametrize(("kind", "field"), [("structure", "structure"), ("standardized", "standardized")])
def test_loadings_are_the_summarys(kind, field):
    for fit in (FIT, SEXES):
        table = getattr(summary(fit), field)
        for ax, axis in zip(np.ravel(plot_loadings(fit, type=kind)), table, strict=True):
            names = ax.yaxis.get_major_formatter().format_ticks(range(len(table)))
            assert_allclose(ax.containers[0].datavalues, table.loc[names, axis])


def test_a_spectrum_is_a_curve_and_other_wide_data_the_strongest_bars(drawn):
    x, g = np.random.default_rng(0).normal(size=(40, 60)), np.repeat(["a", "b"], 20)
    x[20:, 7] += 9
    fit = lda(pd.DataFrame(x, columns=[f"nm{900.5 - 2 * j}" for j in range(60)]), g, shrinkage=0.5)
    at, heights = drawn(plot_loadings(fit, type="raw"), "loadings")[0].get_data()
    assert_allclose([at, heights], [900.5 - 2 * np.arange(60), fit.scaling.LD1])
    ax = plot_loadings(lda(pd.DataFrame(x, columns=[f"gene{j * 7 % 60}" for j in range(60)]), g, shrinkage=0.5))
    assert ax.get_yticklabels()[0].get_text() == "gene49" and ax.get_ylabel() == "The strongest 30 of 60 variables"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot(FIT, col=["red", "blue"]), "each of the 3 groups, or for each of the 150 rows"),
        (lambda: plot(FIT, col=["red", "blue", "bleu"]), "'bleu', which is not a colour"),
        (lambda: plot(FIT, col={"setosa": "red"}), "no entry for the group 'versicolor'"),
        (lambda: plot(FIT, col="bleu"), "bleu"),
        (lambda: plot(FIT, col=IRIS["Sepal.Length"]), "at most 20 categories"),
        (lambda: plot(FIT, col=IRIS.Species[::-1]), "index"),
        (lambda: plot(FIT, pch=[1, 2] * 75), "one symbol"),
        (lambda: plot(FIT, pch="Q"), "labels="),
        (lambda: plot(FIT, cex=0), "cex"),
        (lambda: plot(FIT, ylim=(1, 0)), "ylim must be two increasing"),
        (lambda: plot(FIT, abbrev=1), "labels="),
        (lambda: plot(FIT, newdata=IRIS[:1].assign(**{"Sepal.Width": np.nan})), "no complete row"),
        (lambda: plot(FIT, dimen=1, labels=True), "histograms"),
        (lambda: plot(FIT, dimen=1, hull=True), "no hull"),
        (lambda: plot(lda("Species ~ .", IRIS, keep_rows=False), hull=True), "hull needs the fitted rows"),
        (lambda: plot(FIT, nbins=3), "add dimen=1"),
        (lambda: plot_loadings(FIT, top=101), "top"),
        (lambda: plot_loadings(qda("Species ~ .", IRIS)), "needs an lda fit"),
    ],
)
def test_refusals_leave_no_figure(call, message):
    with pytest.raises(PyldaError, match=message):
        call()
    assert not pyplot.get_fignums()


def wide(groups, seed=0):
    g = np.repeat(range(groups), 15)
    return np.random.default_rng(seed).normal(size=(len(g), 30)) + 0.35 * np.eye(groups, 30)[g] * 4, g


@pytest.mark.parametrize("CV", [False, True])
def test_a_wide_rda_of_two_groups_shows_its_own_log_odds_and_cut_off(drawn, CV):
    x, g = wide(2)
    fit, edges = rda(x, g, [0.7, 0.3], CV=CV, gamma=0.5, lambda_=0.5), np.arange(-99, 100, 0.5)
    ax, odds = (
        plot(fit, breaks=edges, cost=[[0, 1], [3, 0]], newdata=x[:2]),
        np.log(fit.posterior[1] / fit.posterior[0]),
    )
    heights = np.histogram(odds[:15], edges, density=True)[0]
    assert_allclose(ax.containers[0].datavalues, heights[heights > 0])
    assert drawn(ax, "cut")[0].get_xdata()[0] == pytest.approx(-np.log(3))
    new = fit.predict(x[:2]).posterior
    assert_allclose(drawn(ax, "new")[0].get_offsets()[:, 0], np.log(new[1] / new[0]))
    assert ax.get_xlabel() == "Log odds of 1" and ax.get_title().startswith("Held-out" if CV else "Training")
    assert "Apparent error" in plot(rda(x, g), variables=[0, 1]).get_title()


def test_the_regions_of_a_wide_rda_allocate_as_it_does(offsets):
    fit = rda(*wide(3))
    new = wide(3, seed=1)[0]
    ax = plot(fit, regions=True, newdata=new, arrows=True)
    (image,), stars = ax.images, next(each for each in ax.collections if each.get_gid() == "new").get_offsets()
    corner, size = np.array(image.get_extent())[::2], np.diff(image.get_extent())[::2]
    across, up = ((stars - corner) / size * (len(image.get_array()) - 1)).round().astype(int).T
    assert (image.get_array()[up, across] != fit.predict(new).class_.cat.codes.to_numpy()).sum() <= 1
    with pytest.raises(PyldaError, match="need all its 3 axes"):
        plot(rda(*wide(4)), regions=True)


def test_the_axes_of_a_linear_rules_densities_are_its_discriminants(offsets, drawn):
    ours, theirs = (plot(fit, dimen=2, arrows=True) for fit in (rda("Species ~ .", IRIS, gamma=0, lambda_=1), FIT))
    signs = np.sign(offsets(ours)[0] * offsets(theirs)[0])
    assert_allclose(offsets(ours) * signs, offsets(theirs), atol=1e-8)
    assert_allclose([tip.xy * signs for tip in drawn(ours, "arrow")], [tip.xy for tip in drawn(theirs, "arrow")])


def test_an_rda_is_paired_only_where_that_is_the_fit_itself():
    assert plot(rda("Species ~ .", IRIS)).get_xlabel().startswith("LD1")
    assert plot(rda("Species ~ Sepal.Length + Sepal.Width", IRIS)).get_xlabel() == "Sepal.Length"
    with pytest.raises(PyldaError, match="needs the fitted rows"):
        plot(qda("Species ~ .", IRIS, keep_rows=False), dimen=2)


def test_held_out_scores_leave_out_whole_units(offsets):
    rng, subject = np.random.default_rng(0), np.repeat(range(15), 8)
    x, g = rng.normal(size=(15, 10))[subject] + rng.normal(0, 0.2, (120, 10)), subject % 3
    fit = lda(x, g, by=pd.Series(subject, name="subject"), CV=True)
    ax, refit = plot(fit), lda(x[8:], g[8:], prior="equal")
    assert ax.get_title() == "Held-out scores (leave-one-subject-out)"
    assert_allclose(np.hypot(*offsets(ax)[:8].T), np.hypot(*refit.predict(x[:8]).x.to_numpy().T))
    assert "overstate" in plot(lda(x, g, by=subject)).get_title()
    pair = lda(x[:, :2], g, by=subject, CV=True)
    assert partimat(fit, [0, 1]).get_title() == f"Held-out error {(pair.class_ != g).mean():.1%}"


@pytest.mark.parametrize("draw", [plot, lambda fit, **style: pairs(fit, **style)[1, 0], partimat])
def test_hulls_hold_their_groups_and_points_can_be_left_out(drawn, draw):
    fit = lda("Species ~ Sepal.Length + Sepal.Width", IRIS)
    ax, bare = draw(fit, hull=True), draw(fit, hull=True, points=False)
    for hull, same, points in zip(drawn(ax, "hull"), drawn(bare, "hull"), drawn(ax, "points"), strict=True):
        rows, corners = np.asarray(points.get_offsets()), hull.get_xy()
        assert ConvexHull(corners).volume == pytest.approx(ConvexHull(rows).volume)
        assert_allclose(same.get_xy(), corners)
        assert bare.viewLim.count_contains(rows) == 50
    assert not drawn(ax, "ellipse") and not drawn(bare, "points") and not drawn(bare, "error")


def test_gaps_are_drawn_by_the_values_that_a_row_has(offsets, drawn):
    holed = IRIS.mask(np.column_stack([np.random.default_rng(0).random((150, 4)) < 0.15, np.zeros(150, bool)]))[::2]
    fit = lda("Species ~ .", holed, na_action="use")
    assert_allclose(offsets(plot(fit)), fit.predict().x)
    row = holed.index[holed.isna().any(axis=1)][0]
    refit = lda("Species ~ .", holed.drop(row), prior="equal", na_action="use")
    ax = plot(lda("Species ~ .", holed, na_action="use", CV=True))
    assert_allclose(np.hypot(*offsets(ax)[row // 2]), np.hypot(*refit.predict(holed.loc[[row]]).x.iloc[0]))
    assert len(offsets(partimat(fit, ["Sepal.Length", "Petal.Width"]))) == len(holed.iloc[:, [0, 3]].dropna())


def test_components_are_drawn_and_pairs_of_variables_do_without_them(offsets):
    fit = lda("Species ~ .", IRIS, pca=3)
    assert_allclose(offsets(plot(fit)), fit.predict().x)
    assert [ax.get_title() for ax in partimat(fit)] == [ax.get_title() for ax in partimat(FIT)]


def test_a_factor_does_not_crowd_out_the_other_terms():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd")).assign(site=[f"s{i % 60}" for i in range(600)])
    data["g"] = (np.arange(600) % 2 == 0) ^ (rng.random(600) < 0.1)
    names = [text.get_text() for text in plot_loadings(lda("g ~ .", data)).get_yticklabels()]
    assert len(names) == 30 and set("abcd") < set(names)
    assert plot_loadings(lda("g ~ site", data)).containers


def test_colours_by_rs_names_and_numbers_with_a_key(colours):
    assert colours(plot(FIT, col=["sky blue", "Navy Blue", "Gray 50"])) == [["#87ceeb"], ["#000080"], ["#808080"]]
    assert legend(plot(FIT, col=np.arange(150) % 2 + 1))[3:5] == ["1", "2"]
    assert legend(plot(FIT, col=np.arange(150) % 2 * 8 + 2001))[3:5] == ["2001", "2009"]
    for draw in (lambda: plot(FIT, col="sky blew"), lambda: ldahist([1, 2], ["a", "b"], col="sky blew")):
        with pytest.raises(PyldaError, match="'sky blew' is not a colour"):
            draw()


def test_a_row_whose_label_is_missing_stays_a_point(drawn, offsets):
    data = IRIS.assign(tag=pd.Series({3: "odd"}))
    for labels in ("tag", data.tag):
        ax = plot(lda("Species ~ Sepal.Width + Petal.Width", data), labels=labels)
        assert len(offsets(ax)) == 149 and [text.get_text() for text in drawn(ax, "label")] == ["odd"]


def test_a_flexda_shows_held_out_scores_on_its_own_axes(drawn, offsets):
    fit = flexda("Species ~ .", IRIS)
    ax = plot(fit, newdata=IRIS[:3])
    assert ax.get_title().startswith("Held-out")
    assert 1e-6 < np.abs(offsets(ax) - fit.predict().x.to_numpy()).mean() < 0.5
    assert_allclose(drawn(ax, "new")[0].get_offsets(), fit.predict(IRIS[:3]).x)


def test_the_regions_of_a_flexda_can_be_rings():
    x = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    (image,) = partimat(flexda(x, np.abs(np.hypot(*x.T) - 1.2) < 0.4)).images
    middle = image.get_array()[len(image.get_array()) // 2]
    assert middle[np.append(np.flatnonzero(np.diff(middle)), -1)].tolist() == [0, 1, 0, 1, 0]
