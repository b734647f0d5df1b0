"""One query's neighbours under each metric."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from pylda.distances.metrics import METRICS
from pylda.distances.nearest import MetricComparison
from pylda.errors import PyldaError, check_count
from pylda.plots import canvas
from pylda.plots.canvas import INK, Axes
from pylda.plots.points import point_style, thinned, thinning_note


def plot_metrics(
    found: MetricComparison, *, k: int | None = None, variables: Sequence[Hashable] | None = None, ax: Axes = None
) -> np.ndarray:
    """The `k` neighbours under each metric, and the Mahalanobis distance against the Euclidean."""
    points, case = found.compared
    names = points.columns
    pair = [0, 1] if variables is None else canvas.positions("variables", variables, names)
    if len(names) < 2 or len(pair) != 2:
        raise PyldaError("a plot of compare_metrics needs two variables; with one, every metric ranks the rows alike")
    if not found.index.equals(points.index):
        raise PyldaError("the rows of this result have been changed in place; call compare_metrics again")
    complete = found["euclidean"].notna().to_numpy()
    xy, query = points.iloc[:, pair].to_numpy()[complete], case.to_numpy()[pair]
    k = math.isqrt(len(xy)) if k is None else check_count("k", k, most=len(xy))
    distances = {metric: found[metric].to_numpy()[complete] for metric in METRICS}
    ranks = {metric: found[f"{metric}_rank"][complete].to_numpy(int) for metric in METRICS}
    near = {metric: rank <= k for metric, rank in ranks.items()}
    looks = {metric: canvas.look(i) for i, metric in enumerate(METRICS)}
    # Among very many rows the neighbourhood would be a dot, so only its surroundings are drawn.
    around = np.flatnonzero(np.min(list(ranks.values()), axis=0) <= max(20 * k, 1000))
    shown = around[thinned(np.zeros(len(around), np.int8), 1)]
    faint = {**point_style(len(shown)), "color": "0.7"}
    root = np.linalg.qr(xy - xy.mean(axis=0), mode="r") / np.sqrt(len(xy) - 1)
    shapes = {"euclidean": np.eye(2), "standardized": np.diag(np.linalg.norm(root, axis=0)), "mahalanobis": root}
    size = point_style(10 * k)["s"]
    turn = np.linspace(0, 2 * np.pi, 721)
    axes = canvas.panels(ax, 4, 2, (4.2, 3.6), margin=1.7)

    def mark(one: Axes, rows: np.ndarray, metric: str, **style: object) -> None:
        rows = rows[near[metric]]
        rows = rows[thinned(np.zeros(len(rows), np.int8), 1)]
        one.scatter(*rows.T, color=looks[metric].colour, marker=looks[metric].marker, gid=metric, **style)

    for one, metric in zip(axes, METRICS, strict=False):
        one.scatter(*xy[shown].T, **faint)
        mark(one, xy, metric, s=size, linewidths=0)
        one.plot(*query, "*", color="black", markeredgecolor="white", markeredgewidth=0.5, markersize=11, gid="query")
        one.set(xlim=one.get_xlim(), ylim=one.get_ylim(), title=metric.capitalize())
        if len(names) == 2:  # with more, the neighbours fill no outline in two of them
            circle = distances[metric][near[metric]].max() * np.column_stack([np.cos(turn), np.sin(turn)])
            one.plot(*(query + circle @ shapes[metric]).T, color=looks[metric].colour, linewidth=1, gid="reach")
        canvas.name_axes(one, *names[pair])
    both, last = np.column_stack([distances["euclidean"], distances["mahalanobis"]]), axes[3]
    last.scatter(*both[shown].T, **faint)
    mark(last, both, "euclidean", s=3 * size, facecolors="none")
    mark(last, both, "mahalanobis", s=0.7 * size, linewidths=0)
    for metric, line in (("euclidean", last.axvline), ("mahalanobis", last.axhline)):
        line(distances[metric][near[metric]].max(), color=looks[metric].colour, linewidth=0.8, linestyle="--")
    last.set_title(f"{np.count_nonzero(near['euclidean'] & near['mahalanobis']):,} of {k:,} neighbours in common")
    canvas.name_axes(last, "Euclidean distance", "Mahalanobis distance")
    entries = [(metric, canvas.key(look.marker, color=look.colour)) for metric, look in looks.items()]
    entries.append(("query", canvas.key("*", color=INK, markersize=10)))
    note = thinning_note(len(shown), len(xy)) + ",\naround the query" * (len(around) < len(xy))
    canvas.legend(axes, entries, f"{k:,} nearest", shared=ax is None, note=note)
    return canvas.one_or_all(axes)
