"""`set_seed`, and the generator that it returns: R's calls, with their arguments checked."""

import numbers
from collections.abc import Callable, Sized
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pylda.errors import PyldaError, check_choice, check_count
from pylda.inputs.arguments import read_flag
from pylda.rng import arguments, splits
from pylda.rng.normal import covariance_root, exactly_standard, standard_normals
from pylda.rng.sampling import without_replacement
from pylda.rng.stream import Stream
from pylda.rng.ties import greatest_columns
from pylda.rng.weighted import weighted

SampleKind = Literal["Rejection", "Rounding"]


class InitialSplit(NamedTuple):
    """The positions of the training rows and of the test rows, each in rsample's order."""

    training: np.ndarray
    testing: np.ndarray


class RRandom:
    """R's random numbers from one seed. `set_seed` makes one.

    Each call goes on from where the last one stopped, so make the same calls as the R script, in the same order.
    Positions count from 0. A call that is refused uses no numbers.
    """

    def __init__(self, seed: int, sample_kind: SampleKind = "Rejection") -> None:
        check_choice("sample_kind", sample_kind, ["Rejection", "Rounding"])
        self.seed, self.sample_kind = check_count("seed", seed, 1 - 2**31, 2**31 - 1), sample_kind
        self._stream = Stream(self.seed, rounding=sample_kind == "Rounding")

    def __repr__(self) -> str:
        return f"<R's random numbers from set_seed({self.seed}, sample_kind={self.sample_kind!r})>"

    def permutation(self, n: int) -> np.ndarray:
        """The positions 0 to `n` - 1 in random order: R's ``sample(n) - 1``."""
        n = check_count("n", n, 0, arguments.MAX_DRAWS)
        return without_replacement(self._stream, n, n)

    def sample(
        self, x: ArrayLike, size: float | None = None, replace: bool = False, prob: ArrayLike | None = None
    ) -> np.ndarray | pd.Categorical:
        """Draw from the items of `x`, as R's ``sample`` does.

        Parameters
        ----------
        x : range or vector
            ``range(n)`` gives positions, and ``range(1, n + 1)`` gives R's own numbers.
        size : number, optional
            How many to draw; by default as many as `x` has. As in R, a fraction is dropped.
        replace : bool
            Whether an item can be drawn again.
        prob : vector, optional
            A weight for each item. They need not add up to 1.

        Returns
        -------
        An array, or a Categorical if `x` is categorical. It has no index that could put it back in order.
        """
        items = arguments.items(x)
        n = len(items)
        size = arguments.count("size", n if size is None else size)
        replace = read_flag("replace", replace)
        if size > n and not (replace and n):
            advice = ". Draw fewer, or pass replace=True" if n else ""
            raise PyldaError(f"size is {size:,}, but x has only {n:,} items{advice}")
        if prob is not None:
            drawn = weighted(self._stream, arguments.weights(prob, n, 1 if replace else size), size, replace)
        else:
            drawn = self._stream.below(n, size) if replace else without_replacement(self._stream, n, size)
        if isinstance(items, range):
            return drawn if items == range(n) else items.start + items.step * drawn
        return items[drawn]

    def runif(self, n: float, min: ArrayLike = 0, max: ArrayLike = 1) -> np.ndarray:
        """`n` uniform numbers. Vectors of limits are recycled, as in R."""
        n = arguments.count("n", n)
        low, high = arguments.recycled("min", min, n), arguments.recycled("max", max, n)
        if (low > high).any():
            raise PyldaError("min must not be greater than max")
        return _stretched(self._stream.uniforms, n, low, high - low)

    def rnorm(self, n: float, mean: ArrayLike = 0, sd: ArrayLike = 1) -> np.ndarray:
        """`n` normal numbers. Vectors of means and standard deviations are recycled, as in R."""
        n = arguments.count("n", n)
        centre, spread = arguments.recycled("mean", mean, n), arguments.recycled("sd", sd, n)
        if (spread < 0).any():
            raise PyldaError("sd must not be negative")
        return _stretched(lambda count: standard_normals(self._stream, count), n, centre, spread)

    def mvrnorm(
        self, n: int, mu: ArrayLike, Sigma: ArrayLike, tol: float = 1e-6, empirical: bool = False
    ) -> np.ndarray:
        """`n` rows from a multivariate normal distribution, as MASS draws them.

        With `empirical`, the rows have exactly the mean `mu` and the covariance `Sigma`. An eigenvalue of `Sigma`
        may be below zero by `tol` times the greatest. The result is a matrix, even of one row.
        """
        centre, sigma = arguments.numbers("mu", mu).ravel(), np.atleast_2d(arguments.numbers("Sigma", Sigma))
        p = len(centre)
        n = check_count("n", n, p + 1 if empirical else 0, arguments.MAX_DRAWS // p)
        if sigma.shape != (p, p):
            raise PyldaError(f"Sigma must be a {p} by {p} matrix, to match mu, but has the shape {sigma.shape}")
        scale = np.sqrt(np.abs(sigma.diagonal()))
        if (np.abs(sigma - sigma.T) > 1e-6 * np.outer(scale, scale)).any():
            raise PyldaError("Sigma must be symmetric. If R was given it so, it used the lower triangle: mirror that")
        root = covariance_root(sigma, tol)
        x = standard_normals(self._stream, n * p).reshape(p, n).T
        return (exactly_standard(x) if empirical else x) @ root.T + centre

    def max_col(self, m: ArrayLike) -> np.ndarray:
        """The position of each row's greatest value, with near ties broken at random: R's ``max.col(m) - 1``.

        MASS does this to its posteriors in ``predict`` and with ``CV = TRUE``. Do the same, and the draws that
        follow are still R's. A row with a missing value gets -1.
        """
        return greatest_columns(self._stream, arguments.matrix("m", m))

    def create_data_partition(
        self, y: ArrayLike, p: float = 0.5, *, times: int = 1, groups: int = 5, list: bool | None = None
    ) -> np.ndarray | list[np.ndarray]:
        """The positions of a training set with the share `p` of each group: caret's ``createDataPartition``.

        Numbers are first cut at `groups` quantiles, so make `y` categorical if it is a factor in R. With `times`
        above 1, the result is a list of that many sets. As in R, ``list=True`` always gives a list, and
        ``list=False`` a column for each set.
        """
        strata, count = arguments.outcome("y", y), check_count("times", times, most=10**6)
        groups = min(check_count("groups", groups), len(strata.codes))
        found = splits.caret_partitions(self._stream, strata, arguments.share("p", p), count, groups)
        if list or (list is None and count > 1):
            return found
        return found[0] if count == 1 else np.column_stack(found)

    def create_folds(
        self, y: ArrayLike, k: int = 10, *, list: bool = True, return_train: bool = False
    ) -> list[np.ndarray] | np.ndarray:
        """The positions in each of `k` folds, with the groups spread evenly: caret's ``createFolds``.

        With `return_train`, the positions outside each fold. With ``list=False``, each row's fold, numbered from 1.
        Numbers are first cut at their quantiles.
        """
        fold = splits.caret_folds(self._stream, arguments.outcome("y", y), check_count("k", k))
        if not list:
            return fold + 1
        folds = splits.rows_by_code(fold)
        return [np.delete(np.arange(len(fold)), rows) for rows in folds] if return_train else folds

    def sample_split(self, y: ArrayLike, split_ratio: float = 2 / 3) -> np.ndarray:
        """A mask that is true for the share `split_ratio` of each group: caTools' ``sample.split``.

        A `split_ratio` of 1 or more is the number of rows to choose.
        """
        strata = arguments.outcome("y", y)
        if isinstance(split_ratio, numbers.Real) and split_ratio >= 1:
            ratio: float = check_count("split_ratio", split_ratio, most=len(strata.codes) - 1)
        else:
            ratio = arguments.share("split_ratio", split_ratio)
        return splits.catools_split(self._stream, strata, ratio)

    def initial_split(
        self,
        data: pd.DataFrame | Sized,
        prop: float = 0.75,
        strata: str | ArrayLike | None = None,
        breaks: int = 4,
        pool: float = 0.1,
    ) -> InitialSplit:
        """The positions of a training set with the share `prop` of the rows, and of the rest, as rsample splits them.

        `strata` is a column's name or a vector. Numbers are cut into `breaks` strata, and the rows of a level with
        less than the share `pool` are dealt among the other levels.
        """
        if not isinstance(data, Sized) or isinstance(data, str | dict):
            raise PyldaError(f"data must be a data frame or a matrix, not {type(data).__name__}")
        n, prop = len(data), arguments.share("prop", prop)
        if strata is None:
            training = without_replacement(self._stream, n, int(n * prop))
        else:
            name, vector = (strata, arguments.column(data, strata)) if isinstance(strata, str) else ("strata", strata)
            y = arguments.outcome(name, vector)
            if len(y.codes) != n:
                raise PyldaError(f"strata has {len(y.codes):,} values, but data has {n:,} rows")
            pool = 0 if pool == 0 else arguments.share("pool", pool)
            training = splits.rsample_training(self._stream, y, prop, check_count("breaks", breaks), pool)
        return InitialSplit(training, np.delete(np.arange(n), training))


def set_seed(seed: int | None, sample_kind: SampleKind = "Rejection") -> RRandom:
    """Start R's random numbers, as ``set.seed(seed)`` does. Nothing global changes: draw from the result.

    Parameters
    ----------
    seed : int or None
        None, like R's NULL, picks a seed at random, for a script that sets none. The result's `seed` says which.
    sample_kind : {"Rejection", "Rounding"}
        "Rounding" repeats the samples of R before version 3.6, of April 2019.

    Examples
    --------
    >>> r = set_seed(123)
    >>> r.sample(range(1, 11))
    array([ 3, 10,  2,  8,  6,  9,  1,  7,  5,  4])
    >>> set_seed(1).rnorm(3).round(7)
    array([-0.6264538,  0.1836433, -0.8356286])
    """
    return RRandom(int(np.random.default_rng().integers(2**31)) if seed is None else seed, sample_kind)


def _stretched(draw: Callable[[int], np.ndarray], n: int, origin: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """`origin` plus `scale` times a draw. Where the scale is 0, R draws nothing."""
    if scale.all():
        found = draw(n)
    else:
        found, varies = np.zeros(n), np.broadcast_to(scale != 0, n)
        found[varies] = draw(int(varies.sum()))
    found *= scale
    found += origin
    return found
