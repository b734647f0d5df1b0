"""The options that lda and qda share, and what follows from them."""

import math
import numbers
import sys
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities
from pylda.core.moments import Moments
from pylda.core.separate import Separate
from pylda.data import Blueprint, Sample
from pylda.errors import PyldaError, check_choice, counted, listing
from pylda.inputs.arguments import Seed, read_number, read_seed
from pylda.methods.method import Method
from pylda.rules.normal.components import (
    check_pca,
    components_left_out,
    on_components,
    principal_components,
)
from pylda.rules.normal.projection import project
from pylda.rules.normal.robust import mve_moments
from pylda.rules.normal.shrinkage import PooledLeftOut, SeparateLeftOut

Estimate: TypeAlias = Literal["moment", "mle", "t", "mve"]
Shrinkage: TypeAlias = float | Literal["auto"] | None


@dataclass(frozen=True)
class NormalMethod(Method):
    """The arguments of `lda` and `qda` that say how to estimate.

    `fit`, `from_moments` and `left_out` see to `pca`. A subclass writes those for the columns as they are given.
    """

    method: Estimate = "moment"
    nu: float = 5
    tol: float = 0
    shrinkage: Shrinkage = 0
    seed: Seed | np.random.SeedSequence = None
    pca: float | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("moment", "mle", "t", "mve"))
        read_number("nu", self.nu, math.nextafter(2, 3), sys.float_info.max, "a finite number above 2")
        read_number("tol", self.tol, 0, math.nextafter(1, 0), "at least 0 and below 1")
        if self.shrinkage is not None and not self.tunes:
            read_number("shrinkage", self.shrinkage, 0, 1, "from 0 to 1, or 'auto'")
        if self.pca is not None:
            check_pca(self.pca)
        if self.shrinkage and self.robust:
            raise PyldaError(f"shrinkage goes with method 'moment' or 'mle', not {self.method!r}")
        if isinstance(self.seed, numbers.Integral):
            read_seed(self.seed)
        elif self.method == "mve" or self.seed is not None:  # one draw, so that every refit is repeatable
            object.__setattr__(self, "seed", self._drawn_seed())

    def _drawn_seed(self) -> np.random.SeedSequence:
        if isinstance(self.seed, np.random.SeedSequence):
            return self.seed
        return np.random.SeedSequence(int(read_seed(self.seed).integers(2**63)))

    @property
    def robust(self) -> bool:
        return self.method in ("t", "mve")

    @property
    def tunes(self) -> bool:
        return isinstance(self.shrinkage, str) and self.shrinkage == "auto"

    @property
    def fixed_shrinkage(self) -> float:
        return 0.0 if isinstance(self.shrinkage, str) else float(self.shrinkage or 0)

    @property
    def needs_only_moments(self) -> bool:
        return not self.robust and not self.tunes

    @property
    def weighted(self) -> bool:
        return not self.robust

    @property
    def takes_gaps(self) -> bool:
        return not self.robust and not self.pca

    @property
    def title(self) -> str:
        return "shrinkage='auto'" if self.tunes else f"method={self.method!r}" if self.robust else self.name

    def fit(self, sample: Sample) -> Any:
        if self.needs_only_moments:
            return self.from_moments(sample.moments(self.separate), sample.levels, sample.blueprint)
        if not self.pca:
            return self._fit(sample)
        axes = principal_components(moments := sample.moments(self.separate), self.pca)
        scores = Columns.of(project(sample.x, np.zeros(len(axes)), axes, sample.blueprint.columns))
        model = self._fit(replace(sample, x=scores, blueprint=on_components(moments, axes)[1]))
        return self._in_columns(model, moments.means + (model.means - moments.means @ axes) @ axes.T, axes)

    def from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Any:
        if not self.pca:
            return self._from_moments(moments, levels, blueprint)
        axes = principal_components(moments, self.pca)
        scores, names = on_components(moments, axes)
        return self._in_columns(self._from_moments(scores, levels, names), moments.means, axes)

    def review(self, model: Any, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> None:
        if (
            self.pca
            and self.pca > model.rank
            and self.pca > (count := principal_components(moments, self.pca).shape[1])
        ):
            raise PyldaError(f"pca is {self.pca:g}, but the rows have only {counted(count, 'principal component')}")

    def left_out(self, model: Any, sample: Sample, moments: Moments) -> BlockDensities | None:
        if not self.pca:
            return self._left_out(model, sample, moments)
        if not self.needs_only_moments:
            return None

        def closed_form(scores: Moments, names: Blueprint) -> BlockDensities | None:
            return self._left_out(self._from_moments(scores, sample.levels, names), sample, scores)

        return components_left_out(closed_form, sample, moments, self.pca)

    @abstractmethod
    def _fit(self, sample: Sample) -> Any:
        """The robust or the tuned model."""

    @abstractmethod
    def _from_moments(self, moments: Moments, levels: pd.Index, blueprint: Blueprint) -> Any: ...

    @abstractmethod
    def _left_out(self, model: Any, sample: Sample, moments: Moments) -> BlockDensities | None: ...

    @abstractmethod
    def _in_columns(self, model: Any, means: np.ndarray, axes: np.ndarray) -> Any:
        """A model of the scores on these components, as one of the columns, with these means."""

    def plain_normal(self) -> tuple[int, float] | None:
        return None if self.shrinkage or self.robust or self.pca else (int(self.method != "mle"), self.tol)

    def check_left_out(self, model: Any, levels: pd.Index) -> None:
        """Refuse a model that cannot be estimated without one of its rows."""

    def require_rows(self, model: Separate, levels: pd.Index, least: int, purpose: str) -> None:
        if small := levels[model.counts < least].tolist():
            remedy = "" if self.shrinkage else ": use fewer variables, lda or rda"
            raise PyldaError(f"{purpose} needs {least} rows in each group, and {listing(small)} has fewer{remedy}")

    def _shrunk_left_out(
        self, kind: type[PooledLeftOut | SeparateLeftOut], model: Any, sample: Sample, moments: Moments
    ) -> BlockDensities | None:
        if self.fixed_shrinkage <= self.tol**2 or moments.constant.any() or moments.within_dof < 2:
            return None
        closed_form, codes = kind(model, moments), sample.codes
        weights = None if sample.frequencies else sample.weights
        return lambda x, rows: closed_form(x, codes[rows], np.ones(len(x)) if weights is None else weights[rows])

    def _mve_moments(self, x: Columns, codes: np.ndarray, start: Moments, blueprint: Blueprint) -> Moments:
        return mve_moments(x, codes, start, self.tol, np.random.default_rng(self._drawn_seed()), blueprint.sources)
