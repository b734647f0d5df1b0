"""Estimating normal groups, with one covariance or with one each. Every normal-theory rule and test starts here."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from pylda.core.blocks import BLOCK_CELLS, in_parallel
from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities
from pylda.core.downdating import linear_left_out, quadratic_left_out
from pylda.core.moments import Moments, group_rows
from pylda.core.pooled import Pooled
from pylda.core.rank import collinear_columns, marker_spread
from pylda.core.separate import Separate, no_density, triangular_whitening
from pylda.core.whitening import Whitening, whitening
from pylda.data import Blueprint, Sample
from pylda.errors import PyldaError, counted, listing, warn
from pylda.rules.normal.components import in_columns, on_components, principal_components
from pylda.rules.normal.options import NormalMethod
from pylda.rules.normal.robust import t_moments, with_trimmed_means
from pylda.rules.normal.shrinkage import PooledLeftOut, SeparateLeftOut
from pylda.rules.rda.tuner import LINEAR, honest_left_out, quadratic_scope, require_variation, tuned

POOLED_TOL, SEPARATE_TOL = 1e-4, 1e-7


def relative_weights(sample: Sample, moments: Moments, rows: slice | np.ndarray) -> tuple[Moments, np.ndarray] | None:
    """What the closed forms need to leave out whole weighted rows. With frequencies they leave out one case."""
    return None if sample.weights is None or sample.frequencies else (moments, sample.weights[rows])


@dataclass(frozen=True)
class Linear(NormalMethod):
    """One covariance for all groups."""

    tol: float = POOLED_TOL

    name = "lda"

    def _from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Pooled:
        moments = moments.normalised()
        dof = moments.total if self.method == "mle" else moments.within_dof
        return self._pooled(moments, moments, dof)

    def _in_columns(self, model: Pooled, means: np.ndarray, axes: np.ndarray) -> Pooled:
        return replace(model, means=means, whitening=in_columns(model.whitening, axes))

    def _pooled(self, ordinary: Moments, estimates: Moments, dof: float) -> Pooled:
        # R's signs come from scaling each column by its ordinary spread within groups, on N - 1 degrees of freedom.
        spread = None if self.shrinkage else np.sqrt(ordinary.sums_of_squares / max(ordinary.total - 1, 1))
        metric = whitening(estimates, max(dof, 1), self.tol, shrinkage=self.fixed_shrinkage, spread=spread)
        return Pooled(ordinary.counts, estimates.means, metric, dof)

    def _fit(self, sample: Sample) -> Pooled:
        if self.tunes:
            return tuned(sample, LINEAR)
        moments, x, codes = sample.moments(False), sample.x, sample.codes
        if self.method == "t":
            estimates = t_moments(x, codes, moments, self.nu, self.tol)
            return self._pooled(moments, estimates, moments.total * (1 - 2 / self.nu))
        core = self._mve_moments(x, codes, moments, sample.blueprint)
        dof = core.total - int(np.count_nonzero(moments.counts))
        return self._pooled(moments, with_trimmed_means(x, codes, core, self.tol), dof)

    def review(self, model: Pooled, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
        super().review(model, moments, levels, blueprint)
        if self.pca:
            moments, blueprint = on_components(moments, principal_components(moments, self.pca))
        if self.tunes:
            return
        check_pooled(moments, blueprint)
        metric, p, dof = model.whitening, len(blueprint.columns), moments.within_dof
        if metric.rank - metric.perfect == p:
            return
        if p > dof:
            warn(
                f"variables are collinear: there are {p:,} of them and only {dof:,} degrees of freedom within groups; "
                "rda, or shrinkage='auto', suits such data"
            )
            return
        names = listing(blueprint.sources(np.flatnonzero(collinear_columns(moments, self.tol))))
        if metric.perfect:
            warn(
                f"variables are collinear within groups but not between them: a combination of {names} separates "
                "groups perfectly, and decides. It may be the label in disguise"
            )
        else:
            warn(f"variables are collinear: {names}. The redundant direction adds nothing; rda suits such data")

    def _left_out(self, model: Pooled, sample: Sample, moments: Moments) -> BlockDensities | None:
        if self.tunes:
            return honest_left_out(sample, LINEAR)
        if self.shrinkage:
            return self._shrunk_left_out(PooledLeftOut, model, sample, moments)
        if self.robust or model.means.shape[1] >= moments.within_dof:
            return None
        codes, tol = sample.codes, self.tol
        return lambda x, rows: linear_left_out(model, x, codes[rows], tol, relative_weights(sample, moments, rows))


def check_pooled(moments: Moments, blueprint: Blueprint) -> None:
    """Refuse a sample in which a column that is not wholly constant has no variance within groups."""
    require_variation(moments)
    if moments.constant.any():
        raise PyldaError(
            f"{listing(blueprint.sources(np.flatnonzero(moments.constant)))} is constant within groups and differs "
            "between them, so it separates the groups perfectly. If it is the label in disguise, leave it out; "
            "otherwise rda uses it"
        )


@dataclass(frozen=True)
class Quadratic(NormalMethod):
    """A covariance for each group."""

    tol: float = SEPARATE_TOL

    name = "qda"

    @property
    def separate(self) -> bool:
        return True

    def _fit(self, sample: Sample) -> Separate:
        if self.tunes:
            return tuned(sample, quadratic_scope(sample))
        return self._estimate(sample.moments(True), sample.levels, sample.blueprint, sample)

    def _from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Separate:
        return self._estimate(moments, levels, blueprint, None)

    def _in_columns(self, model: Separate, means: np.ndarray, axes: np.ndarray) -> Separate:
        return replace(model, means=means, whitenings=tuple(in_columns(own, axes) for own in model.whitenings))

    def _estimate(self, moments: Moments, levels: pd.Index, blueprint: Blueprint, rows: Sample | None) -> Separate:
        """The `rows` are given for a robust fit."""
        groups, p = moments.means.shape
        members = group_rows(rows.codes, groups) if rows else []
        if not self.shrinkage and moments.constant.any():
            check_pooled(moments, blueprint)

        def estimate(k: int) -> tuple[np.ndarray, Whitening, float]:
            if moments.counts[k] == 0:
                return moments.means[k], no_density(p), 1
            # Robust fits pass over a group again and again, so its rows are gathered once.
            x = Columns.of(rows.x.block(members[k])) if rows else None
            try:
                return self._one_group(moments.group(k).normalised(), x, moments, blueprint)
            except PyldaError as error:
                raise PyldaError(f"group {listing([levels[k]])} {error}") from None

        each = partial(in_parallel, estimate) if moments.total * p > BLOCK_CELLS else partial(map, estimate)
        means, whitenings, dofs = zip(*each(range(groups)), strict=True)
        return Separate(moments.counts, np.array(means), whitenings, np.array(dofs, dtype=float))

    def _one_group(
        self, group: Moments, x: Columns | None, everyone: Moments, blueprint: Blueprint
    ) -> tuple[np.ndarray, Whitening, float]:
        """One group's mean, whitening and degrees of freedom. An error's text follows the group's name."""
        n, p, shrinkage = group.total, len(blueprint.columns), self.fixed_shrinkage
        if n < 2 or (n <= p and not self.shrinkage):
            raise PyldaError(
                f"is too small for a covariance of its own: it has {counted(n, 'row')} for {counted(p, 'variable')}, "
                f"and needs {p + 1} rows, or 2 in qda with shrinkage; "
                f"use {'' if n < 2 else 'fewer variables, '}lda or rda"
            )
        if not self.shrinkage and group.constant.any():
            names = listing(blueprint.sources(np.flatnonzero(group.constant)))
            raise PyldaError(f"is rank deficient: it is constant in {names}; leave that out, or use lda or rda")
        dof = n - (self.method != "mle")
        if x is not None:
            codes = np.zeros(n, np.int8)
            if self.method == "t":
                group, dof = t_moments(x, codes, group, self.nu, self.tol), n
            else:
                try:
                    group = self._mve_moments(x, codes, group, blueprint)
                except PyldaError as error:
                    raise PyldaError(f"cannot be fitted: {error}") from None
                dof = group.total - 1
        metric: Whitening | None
        if shrinkage:
            metric = whitening(group, dof, self.tol, shrinkage=shrinkage, spread=_target(group, dof, everyone))
        else:
            metric = triangular_whitening(group, dof, self.tol)
            # A faint direction is no defect where the rule for rank keeps it, as it separates the groups.
            if metric is None and whitening(everyone.normalised(), everyone.within_dof, self.tol).rank == p:
                metric = triangular_whitening(group, dof, 0) if self._faint_in_all(everyone) else None
        if metric is None or metric.rank < p:
            names = listing(blueprint.sources(np.flatnonzero(collinear_columns(group, self.tol))))
            raise PyldaError(
                f"is rank deficient: {names} are collinear in it; remove one, or use lda, rda or qda with shrinkage=0.1"
            )
        return group.means[0], metric, dof

    def _faint_in_all(self, everyone: Moments) -> bool:
        return triangular_whitening(everyone.normalised(), everyone.within_dof, 10 * self.tol) is None

    def check_left_out(self, model: Separate, levels: pd.Index) -> None:
        self.require_rows(model, levels, 3 if self.shrinkage else model.means.shape[1] + 2, "leave-one-out")

    def _left_out(self, model: Separate, sample: Sample, moments: Moments) -> BlockDensities | None:
        if self.tunes:
            return honest_left_out(sample, quadratic_scope(sample))
        self.check_left_out(model, sample.levels)
        if self.shrinkage:
            return self._shrunk_left_out(SeparateLeftOut, model, sample, moments)
        if self.robust or model.means.shape[1] >= moments.total:
            return None
        codes, tol = sample.codes, self.tol
        return lambda x, rows: quadratic_left_out(model, x, codes[rows], tol, relative_weights(sample, moments, rows))


def _target(group: Moments, dof: float, everyone: Moments) -> np.ndarray:
    """The standard deviations toward which a group is shrunk: its own or, where it has none, the pooled ones."""
    own = np.sqrt(group.sums_of_squares / dof)
    if not group.constant.any():
        return own
    pooled = np.sqrt(everyone.normalised().sums_of_squares / everyone.within_dof)
    return np.where(group.constant, np.where(everyone.constant, marker_spread(everyone), pooled), own)
