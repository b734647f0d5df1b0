"""``pca=``: normal groups in a few principal components, written in the original columns."""

import numbers
from dataclasses import replace

import numpy as np
import pandas as pd

from pylda.core.moments import Moments, stack_roots
from pylda.core.rank import mean_gaps, principal_axes
from pylda.core.whitening import Whitening
from pylda.data import Blueprint
from pylda.errors import PyldaError


def check_pca(pca: object) -> None:
    """Refuse what is neither a number of components nor a share of the variance. 1.0 could be either."""
    if isinstance(pca, numbers.Real) and not isinstance(pca, bool):
        whole = isinstance(pca, numbers.Integral) or (float(pca) > 1 and float(pca).is_integer())
        if 0 < float(pca) < 1 or (whole and float(pca) >= 1):
            return
    raise PyldaError(f"pca must be a whole number of components, or a share of the variance below 1, not {pca!r}")


def principal_components(moments: Moments, pca: float) -> np.ndarray:
    """The leading axes of all the rows' covariance, a column each, as `prcomp` finds them without scaling.

    They are as many as asked for and the rows allow, or the fewest that hold that share of the variance.
    """
    root = np.vstack([moments.root, np.sqrt(moments.weights)[:, None] * mean_gaps(moments)])
    variances, axes = principal_axes(root / np.linalg.norm(root), 1e-24)
    count = int(pca) if pca >= 1 else np.searchsorted(variances.cumsum(), pca * (1 - 1e-12)) + 1
    axes = axes[:, :count]
    return axes * np.sign(axes[np.abs(axes).round(9).argmax(axis=0), np.arange(axes.shape[1])])


def on_components(moments: Moments, axes: np.ndarray) -> tuple[Moments, Blueprint]:
    """The moments of the components' scores, and their names."""
    roots = tuple(stack_roots([root @ axes]) for root in moments.roots)
    scores = replace(moments, means=moments.means @ axes, roots=roots, precision=None)  # type: ignore[arg-type]
    return scores, Blueprint.for_variables(pd.Index([f"PC{j + 1}" for j in range(axes.shape[1])]).tolist())


def in_columns(metric: Whitening, axes: np.ndarray) -> Whitening:
    """The whitening of the components' scores, as one of the rows themselves."""
    return replace(metric, matrix=axes @ metric.coefficients(np.eye(metric.rank)), axes=None, rest=None, upper=False)
