"""The estimators: each one's parameters, and what only it has."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from pylda.data import MatrixLike, Rows
from pylda.errors import PyldaError, check_count, counted, warn
from pylda.fitting.arguments import Prior
from pylda.fitting.fit import SampleRule
from pylda.inputs.arguments import Seed
from pylda.methods.choosing import Select
from pylda.methods.method import Method
from pylda.rules.flexda.fit import FlexDA, Flexing
from pylda.rules.normal.linear import LDA, axis_names
from pylda.rules.normal.methods import Linear, Quadratic
from pylda.rules.normal.options import Estimate, NormalMethod, Shrinkage
from pylda.rules.normal.quadratic import QDA
from pylda.rules.rda.fit import RDA, Regularising
from pylda.sklearn.adapter import Classifier, Fit, Missing

# With fewer degrees of freedom, a column may well be constant within classes, or a class too small, by chance.
_FEW_DOF = 30


class NormalClassifier(Classifier[Fit]):
    """The parameters that lda and qda share."""

    _options: ClassVar[type[NormalMethod]]
    _last_resort: ClassVar[Shrinkage]  # for very few rows that give no fit without shrinkage

    def __init__(
        self,
        formula: str | None = None,
        *,
        prior: Prior = None,
        method: Estimate = "moment",
        nu: float = 5,
        tol: float | None = None,
        shrinkage: Shrinkage = None,
        pca: float | None = None,
        select: Select = None,
        na_action: Missing = "fail",
        random_state: Seed = None,
    ) -> None:
        self.formula = formula
        self.prior = prior
        self.method = method
        self.nu = nu
        self.tol = tol
        self.shrinkage = shrinkage
        self.pca = pca
        self.select = select
        self.na_action = na_action
        self.random_state = random_state

    def _method(self) -> NormalMethod:
        tol = self._options.tol if self.tol is None else self.tol
        return self._options(self.method, self.nu, tol, self.shrinkage, self.random_state, pca=self.pca)

    def _takes_batches(self) -> bool:
        return self._options(self.method, shrinkage=self.shrinkage).needs_only_moments  # without drawing a seed

    def _fit_to(self, rows: Rows, method: NormalMethod) -> Fit:
        try:
            return super()._fit_to(rows, method)
        except PyldaError as reason:
            if self.shrinkage is not None or method.robust or rows.moments(method.separate).within_dof >= _FEW_DOF:
                raise
            shrunk = replace(method, shrinkage=self._last_resort)
            if not (rows.in_memory or shrunk.needs_only_moments):
                raise
            fit = super()._fit_to(rows, shrunk)
            warn(f"{type(self).__name__} used shrinkage={shrunk.shrinkage!r}. Without it, {reason}")
            return fit


class Scoring(TransformerMixin, Classifier[Fit]):
    """A classifier whose predictions have scores, which make it a transformer too."""

    def _axes(self) -> int:
        raise NotImplementedError

    def transform(self, X: MatrixLike) -> np.ndarray:
        """The discriminant scores."""
        count = self._axes()
        return self._predict(X, lambda found: found.x.to_numpy()[:, :count].copy("K"), 0)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """LD1, LD2 and so on."""
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # for its checks of the fit and the names
        return np.array(axis_names(self._axes()), dtype=object)


class LDAClassifier(Scoring[LDA], NormalClassifier[LDA]):
    """`pylda.lda` as a scikit-learn classifier and transformer.

    Parameters
    ----------
    formula : str, optional
        The predictors, such as ``"~ log(a) + b"``; an array's columns are x0, x1 and so on. The groups come from y.
    n_components : int, optional
        How many discriminants `transform` gives; by default, all.
    prior, method, nu, tol, pca, select
        As for `lda`. A sequence of priors follows `classes_`.
    shrinkage : float or "auto", optional
        As for `lda`. By default there is none, unless the rows outnumber the classes by under 30 and give no fit
        without it. Then it shrinks and warns, so that a tiny fold does not end a search. 0 refuses such rows.
    na_action : {"fail", "use"}
        Whether a missing value is an error, or a row is fitted and allocated by the values that it has.
    random_state : int or Generator, optional
        The seed for ``method="mve"``.

    Attributes
    ----------
    fit_ : LDA
    classes_, coef_, intercept_, means_, priors_, explained_variance_ratio_, feature_importances_ : ndarray
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> from pylda import dataset
    >>> iris = dataset("iris")
    >>> LDAClassifier("~ Petal.Length * Petal.Width").fit(iris, iris.Species).score(iris, iris.Species)
    0.96
    """

    _kind, _options, _last_resort = LDA, Linear, "auto"

    def __init__(
        self,
        formula: str | None = None,
        *,
        n_components: int | None = None,
        prior: Prior = None,
        method: Estimate = "moment",
        nu: float = 5,
        tol: float | None = None,
        shrinkage: Shrinkage = None,
        pca: float | None = None,
        select: Select = None,
        na_action: Missing = "fail",
        random_state: Seed = None,
    ) -> None:
        super().__init__(formula, prior=prior, method=method, nu=nu, tol=tol, shrinkage=shrinkage, select=select)
        self.n_components, self.pca, self.na_action, self.random_state = n_components, pca, na_action, random_state

    def _fit_to(self, rows: Rows, method: NormalMethod) -> LDA:
        fit = super()._fit_to(rows, method)
        if self.n_components is not None:
            wanted, p = check_count("n_components", self.n_components), len(rows.blueprint.columns)
            if wanted > (most := min(p, len(self.classes_) - 1)):
                raise PyldaError(
                    f"n_components is {wanted}, but {len(self.classes_)} classes and {counted(p, 'column')} "
                    f"have at most {counted(most, 'discriminant')}"
                )
            if wanted > fit.axes.rank:
                warn(f"n_components is {wanted}, but this fit has only {counted(fit.axes.rank, 'discriminant')}")
        return fit

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        """Each discriminant's share of the variance between classes: R's proportion of trace."""
        fit = self.fit_
        squares = fit.axes.svd[: fit.axes.rank] ** 2
        return (squares / squares.sum())[: None if self.n_components is None else int(self.n_components)]

    def _axes(self) -> int:
        return len(self.explained_variance_ratio_)


class QDAClassifier(NormalClassifier[QDA]):
    """`pylda.qda` as a scikit-learn classifier. Its parameters are those of `LDAClassifier`, but for `n_components`.

    Examples
    --------
    >>> from pylda import dataset
    >>> iris = dataset("iris")
    >>> x = iris.drop(columns="Species")
    >>> QDAClassifier().fit(x, iris.Species).score(x, iris.Species)
    0.98
    """

    _kind, _options, _last_resort = QDA, Quadratic, 0.1


class RDAClassifier(Classifier[RDA]):
    """`pylda.rda` as a scikit-learn classifier. It tunes and calibrates itself, so it needs no grid search.

    Parameters
    ----------
    formula, na_action
        As for `LDAClassifier`.
    gamma, lambda_, prior, select
        As for `rda`. With both numbers, it has `partial_fit`.

    Examples
    --------
    >>> from pylda import dataset
    >>> iris = dataset("iris")
    >>> x = iris.drop(columns="Species")
    >>> RDAClassifier(gamma=0, lambda_=1).fit(x, iris.Species).score(x, iris.Species)
    0.98
    """

    _kind = RDA

    def __init__(
        self,
        formula: str | None = None,
        *,
        gamma: float | None = None,
        lambda_: float | None = None,
        prior: Prior = None,
        select: Select = None,
        na_action: Missing = "fail",
    ) -> None:
        self.formula = formula
        self.gamma = gamma
        self.lambda_ = lambda_
        self.prior = prior
        self.select = select
        self.na_action = na_action

    def _method(self) -> Method:
        return Regularising(self.gamma, self.lambda_)


class FlexDAClassifier(Scoring[FlexDA]):
    """`pylda.flexda` as a scikit-learn classifier and transformer. It has nothing to tune, and it holds rows.

    The parameters are those of `LDAClassifier`.

    Examples
    --------
    >>> from pylda import dataset
    >>> iris = dataset("iris")
    >>> FlexDAClassifier("Species ~ .").fit(iris, iris.Species).predict(iris[:1]).tolist()
    ['setosa']
    """

    _kind = FlexDA

    def __init__(
        self, formula: str | None = None, *, prior: Prior = None, select: Select = None, na_action: Missing = "fail"
    ) -> None:
        self.formula = formula
        self.prior = prior
        self.select = select
        self.na_action = na_action

    def _method(self) -> Method:
        return Flexing()

    def _axes(self) -> int:
        return self.fit_.model.axes.rank


class RuleClassifier(Classifier[SampleRule]):
    """A `Method` of your own as a scikit-learn classifier. The other parameters are those of `LDAClassifier`."""

    _kind = SampleRule

    def __init__(
        self,
        method: Method,
        formula: str | None = None,
        *,
        prior: Prior = None,
        select: Select = None,
        na_action: Missing = "fail",
    ) -> None:
        self.method = method
        self.formula = formula
        self.prior = prior
        self.select = select
        self.na_action = na_action

    def _method(self) -> Method:
        return self.method
