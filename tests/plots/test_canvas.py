import subprocess
import sys

import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import pylda
from pylda import dataset, lda, ldahist, pairs, partimat, plot

IRIS = dataset("iris")
# As mathematics, the first of each would fail to parse.
LEVELS, NAMES = [r"$\bad{$", "_hidden", "<b>"], [r"$\no{$", "_x"]
X = IRIS.iloc[:, 2:4].set_axis(NAMES, axis=1)
G = IRIS.Species.cat.rename_categories(LEVELS).rename("$_$")


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda: plot(lda(X, G), arrows=True), [*LEVELS, *NAMES, G.name]),
        (lambda: pylda.plot_loadings(lda(X, G)), NAMES),
        (lambda: plot(pylda.composition(lda(X, G), X, n=20, seed=0)), LEVELS),
        (lambda: pairs(lda(X, G)), LEVELS),
        (lambda: ldahist(X.iloc[:, 0], G), [*LEVELS, NAMES[0]]),
        (lambda: partimat(lda(X, G)), [*LEVELS, *NAMES]),
        (lambda: partimat(lda(X.iloc[:, :1], G)), [*LEVELS, NAMES[0]]),
        (lambda: partimat(pylda.knn_rule(X.iloc[:, :1], G)), LEVELS),
        (lambda: plot(pylda.table(G, G)), [*LEVELS, G.name]),
        (lambda: plot(pylda.greedy_wilks(X, G)), NAMES),
        (lambda: plot(pylda.box_m(X, G)), LEVELS),
        (lambda: plot(pylda.compare_metrics(X, [3, 1])), NAMES),
        (lambda: plot(pylda.knn_bootstrap(X.iloc[:, :1], seed=0)), NAMES[:1]),
    ],
)
def test_labels_stay_text(draw, expected):
    draw()
    figure = pyplot.gcf()
    figure.set_layout_engine("none")
    figure.draw_without_rendering()
    shown = [text.get_text() for text in figure.findobj(Text) if text.get_visible()]
    assert all(any(text.startswith(name) for text in shown) for name in expected)


def test_a_group_keeps_its_look_when_another_has_no_rows(drawn):
    whole = drawn(plot(lda("Species ~ .", IRIS)), "points")[2]
    with pytest.warns(pylda.PyldaWarning, match="setosa"):
        fit = lda("Species ~ Petal.Length + Petal.Width", IRIS[50:])
    part = drawn(partimat(fit), "points")[1]
    assert (part.get_paths()[0].vertices == whole.get_paths()[0].vertices).all()
    colours = [
        part.get_facecolor()[0],
        plot(fit).containers[1][0].get_facecolor(),
        ldahist(IRIS["Petal.Width"][50:], IRIS.Species[50:]).containers[1][0].get_facecolor(),
        plot(pylda.box_m(fit)).lines[1].get_color(),
    ]
    assert {tuple(colour[:3]) for colour in colours} == {tuple(whole.get_facecolor()[0, :3])}


def test_in_the_callers_plain_figure_the_legend_stays_inside_its_panel():
    figure, (left, right) = pyplot.subplots(1, 2)
    assert plot(lda("Species ~ .", IRIS), ax=left) is left and pyplot.get_fignums() == [figure.number]
    assert not left.get_legend().get_window_extent().overlaps(right.bbox) and not right.has_data()


def test_without_matplotlib_the_error_names_the_extra():
    script = """
import sys, pylda.plots
assert "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
from pylda import dataset, knn_bootstrap, lda, ldahist, pairs, partimat, plot
fit = lda("Species ~ .", dataset("iris"))
series = knn_bootstrap(dataset("nottem"))
for call, *arguments in [(plot, fit), (pairs, fit), (partimat, fit), (ldahist, [1], [1]), (plot, series)]:
    try:
        call(*arguments)
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.count("pylda[plot]") == 5
