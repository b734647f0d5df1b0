"""R's functions that learn from a numeric column: scale, poly, bs, ns and cut.

Each fills its `state` when that is empty, and otherwise replays it, so new rows are treated as the fitted ones were.
The state's type declares what is learnt, and so what a saved fit holds.
"""

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias, TypedDict

import numpy as np

from pylda.core.decision import code_type
from pylda.errors import PyldaError, check_count
from pylda.formula.terms import b_splines
from pylda.inputs.factors import Factor, logical
from pylda.inputs.values import Matrix, Value, is_float32, labels, matrix, numbers, scalar, vector

MAX_BASIS = 100
MAX_LEVELS = 1_000

State: TypeAlias = dict[str, Any]
TRUE, FALSE = logical(np.ones(1, bool)), logical(np.zeros(1, bool))
ONE, THREE = np.array([1.0]), np.array([3.0])


def _observed(x: np.ndarray) -> np.ndarray:
    """The values to learn from."""
    x = x[~np.isnan(x)]
    if np.isinf(x).any():
        raise PyldaError("there are infinite values. Make them missing, or leave those rows out of the data")
    if len(x) == 0:
        raise PyldaError("all the values are missing")
    return x


def _varying(x: np.ndarray) -> np.ndarray:
    """The values from which to learn a basis or breaks."""
    if (x := _observed(x)).min() == x.max():
        raise PyldaError("all the values are the same")
    return x


def _count(value: Value, argument: str, least: int = 1, most: int = MAX_BASIS) -> int:
    return check_count(argument, scalar(value, argument), least, most)


class Scaling(TypedDict, total=False):
    centre: np.ndarray
    scale: np.ndarray


def scale(state: Scaling, x: Value, center: Value = TRUE, scale: Value = TRUE) -> Value:
    columns = np.atleast_2d(numbers(x).T)

    def setting(given: Value, neutral: float, estimate: Callable[[int, np.ndarray], float]) -> np.ndarray:
        if isinstance(given, Factor):
            learn = scalar(given, "center or scale")
            return np.array([estimate(j, _observed(x)) if learn else neutral for j, x in enumerate(columns)])
        if len(vector(given)) != len(columns):
            raise PyldaError("center and scale need one number for each column")
        return vector(given)

    if not state:
        centres = setting(center, 0.0, lambda j, x: x.mean())

        def spread(j: int, x: np.ndarray) -> float:
            """A constant column stays constant, so that the fit leaves it out."""
            return 1.0 if x.min() == x.max() else np.sqrt(np.sum((x - centres[j]) ** 2) / (len(x) - 1))

        state.update({"centre": centres, "scale": setting(scale, 1.0, spread)})
    return matrix((columns.T - state["centre"]) / state["scale"], x.suffixes if isinstance(x, Matrix) else ())


class Recurrence(TypedDict, total=False):
    """Orthogonal polynomials of ``z = (x - centre) / range``. In x's own units their recurrence could overflow."""

    centre: float
    range: float
    alpha: np.ndarray
    squared_norms: np.ndarray


def orthogonal_polynomials(x: np.ndarray, degree: int, state: Recurrence) -> np.ndarray:
    """The recurrence ``P[k+1] = (z - alpha[k]) P[k] - beta[k] P[k-1]``, where beta is a ratio of squared norms."""
    if learning := not state:
        state.update({"centre": float(np.nanmean(x)), "range": float(np.nanmax(x) - np.nanmin(x))})
        state.update({"alpha": np.zeros(degree), "squared_norms": np.full(degree + 1, np.sum(x == x), float)})
    z, alpha, norms = (x - state["centre"]) / state["range"], state["alpha"], state["squared_norms"]
    monic = np.ones((degree + 1, len(z)))
    for k in range(degree):
        if learning:
            alpha[k] = np.nansum(z * monic[k] ** 2) / norms[k]
        monic[k + 1] = (z - alpha[k]) * monic[k] - (norms[k] / norms[k - 1] * monic[k - 1] if k else 0)
        if learning:
            norms[k + 1] = np.nansum(monic[k + 1] ** 2)
    return monic[1:].T / np.sqrt(norms[1:])


def poly(state: Recurrence, x: Value, degree: Value = ONE, *, raw: Value = FALSE) -> Value:
    x, order = vector(x), _count(degree, "degree")
    if scalar(raw, "raw"):
        return matrix(np.array([x**power for power in range(1, order + 1)]).T)
    if not state:
        observed = _varying(x)
        if len(np.unique(observed[:1000])) <= order and len(np.unique(observed)) <= order:
            raise PyldaError("degree must be less than the number of distinct values")
    return matrix(orthogonal_polynomials(x, order, state))


class Knots(TypedDict, total=False):
    knots: np.ndarray


def _knots(x: np.ndarray, df: Value | None, knots: Value | None, boundary: Value | None, spent: int) -> np.ndarray:
    """The boundary knots with the inner ones between them. Without inner knots the basis has `spent` columns."""
    x = _varying(x)
    ends = np.array([x.min(), x.max()]) if boundary is None else np.sort(vector(boundary))
    if len(ends) != 2 or not np.isfinite(ends).all() or not len(x := x[(x >= ends[0]) & (x <= ends[1])]):
        raise PyldaError("Boundary.knots must be two numbers with some of the data between them")
    if knots is not None:
        inner = np.sort(vector(knots))
    else:
        count = 0 if df is None else _count(df, "df", least=spent) - spent
        inner = np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])
        # As R documents, a quantile on the boundary moves inside by an eighth of the way to the next knot.
        for end, nearest in zip(ends, (np.min, np.max), strict=True):
            if (inner == end).any() and (inner != end).any():
                inner[inner == end] += (nearest(inner[inner != end]) - end) / 8
    if len(inner) > MAX_BASIS or not ((inner > ends[0]) & (inner < ends[1])).all() or ends[0] == ends[1]:
        raise PyldaError(f"the knots, {MAX_BASIS} at most, must lie strictly inside the range of the data")
    return np.r_[ends[0], inner, ends[1]]


def bs(
    state: Knots,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value = THREE,
    intercept: Value = FALSE,
    Boundary_knots: Value | None = None,
) -> Value:
    x, order, whole = vector(x), _count(degree, "degree", most=20), bool(scalar(intercept, "intercept"))
    if not state:
        state["knots"] = _knots(x, df, knots, Boundary_knots, order + whole)
    return matrix(b_splines(x, state["knots"], order)[:, 1 - whole :])


class NaturalSpline(Knots, total=False):
    weights: np.ndarray  # of each B-spline in each column


def ns(
    state: NaturalSpline,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value = FALSE,
    Boundary_knots: Value | None = None,
) -> Value:
    """Cubic B-splines, combined to have no curvature at the boundary and continued beyond it as straight lines."""
    from scipy.interpolate import BSpline  # formulaic's natural splines are another basis, and it has no derivatives.

    x, whole = vector(x), bool(scalar(intercept, "intercept"))
    if not state:
        padded = np.pad(_knots(x, df, knots, Boundary_knots, 1 + whole), 3, mode="edge")
        splines = np.eye(len(padded) - 4)[:, 1 - whole :]
        curvature = BSpline(padded, splines, 3)(padded[[0, -1]], nu=2)
        state.update({"knots": padded, "weights": splines @ np.linalg.qr(curvature.T, mode="complete")[0][:, 2:]})
    basis = BSpline.construct_fast(state["knots"], state["weights"], 3)
    inside = x.clip(*state["knots"][[0, -1]])
    return matrix(basis(inside) + (x - inside)[:, None] * basis(inside, nu=1))


def interval_names(breaks: np.ndarray, digits: int, right: bool, closed: bool) -> list[str]:
    """The names that R gives the intervals between breaks, such as ``(0,5]``."""
    for shown in range(digits, max(digits, 12) + 1):
        ends = [f"{end + 0.0:.{shown}g}".replace("-inf", "-Inf").replace("inf", " Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    else:
        return [f"Range_{i}" for i in range(1, len(breaks))]
    names = [("({},{}]" if right else "[{},{})").format(*pair) for pair in zip(ends, ends[1:], strict=False)]
    if closed:
        outer = 0 if right else -1
        names[outer] = f"[{names[outer][1:-1]}]"
    return names


class Breaks(TypedDict, total=False):
    breaks: np.ndarray
    names: list[str]


def cut(
    state: Breaks,
    x: Value,
    breaks: Value,
    labels: Value | None = None,
    include_lowest: Value = FALSE,
    right: Value = TRUE,
    dig_lab: Value = THREE,
    ordered_result: Value = FALSE,
) -> Value:
    # A value of 5.1 in float32 is on a break of 5.1, though it is below it in float64.
    precision = np.float32 if is_float32(x) else float
    x, upper, closed = vector(x), bool(scalar(right, "right")), bool(scalar(include_lowest, "include.lowest"))
    if not state:
        if len(vector(breaks)) == 1:
            observed = _varying(x)
            ends = np.linspace(observed.min(), observed.max(), _count(breaks, "breaks", 2, MAX_LEVELS) + 1)
            ends[[0, -1]] += np.ptp(observed) / 1000 * np.array([-1, 1])
        else:
            ends = np.sort(vector(breaks))
        if not 2 <= len(ends) <= MAX_LEVELS + 1 or not (ends[1:] > ends[:-1]).all():
            raise PyldaError(f"breaks must be distinct numbers that give from 1 to {MAX_LEVELS:,} intervals")
        state["breaks"] = ends
        state["names"] = interval_names(ends, _count(dig_lab, "dig.lab", most=22), upper, closed)
    ends, count = state["breaks"].astype(precision), len(state["names"])
    codes = np.searchsorted(ends, x, side="left" if upper else "right") - 1
    codes[codes == count] = -1
    if closed:
        codes[x == ends[0 if upper else -1]] = 0 if upper else count - 1
    if isinstance(labels, Factor) and labels.kind == "logical" and not scalar(labels, "labels"):
        return np.where(codes < 0, np.nan, codes + 1)
    ordered = scalar(ordered_result, "ordered_result")
    result = Factor(codes.astype(code_type(count)), state["names"], "ordered" if ordered else "category")
    return result if labels is None else relabel(result, labels)


def entries(value: Value) -> list[Hashable]:
    """A short vector, such as ``c("a", "b")``, as a list without its missing values."""
    factor = labels(value)
    return [factor.levels[code] for code in factor.codes.tolist() if code >= 0]


def relabel(factor: Factor, names: Value) -> Factor:
    """Rename the levels. Levels that get the same name merge."""
    given = entries(names)
    if len(given) != len(factor.levels):
        raise PyldaError(f"there are {len(given)} labels for {len(factor.levels)} levels")
    return factor.renamed(given)._replace(dtype=None)
