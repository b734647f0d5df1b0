"""The one adapter from a `Method` to a scikit-learn classifier."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from pylda.chunks import Batches, open_rows
from pylda.core.blocks import row_blocks
from pylda.core.decision import map_rows
from pylda.core.scoring import ScoringForm
from pylda.data import MatrixLike, Rows
from pylda.data.no_rows import NoRows
from pylda.errors import PyldaError, counted, listing
from pylda.fitting.arguments import Prior
from pylda.fitting.call import FitCall, describe, options_of
from pylda.fitting.fit import SampleRule
from pylda.fitting.prediction import Prediction
from pylda.inputs.frames import open_frame
from pylda.methods.choosing import Select
from pylda.methods.method import Method
from pylda.rules.normal.projection import project
from pylda.sklearn.inputs import (
    NO_ROWS,
    in_fitted_order,
    no_rows_yet,
    read_labels,
    read_weights,
    with_batch,
    with_response,
)

Fit = TypeVar("Fit", bound=SampleRule)


class NoFitYet(PyldaError, NotFittedError):
    """The batches so far give no fit. It is an AttributeError too, so a notebook can still show the estimator."""


class Classifier(ClassifierMixin, BaseEstimator, Generic[Fit]):
    """A subclass has the parameters `formula`, `prior` and `select`, and makes a method from any others."""

    formula: str | None
    prior: Prior
    select: Select

    _names: list[str]
    _labels: pd.Index | None  # of the fitted frame, which scikit-learn keeps only if they are text
    _kind: type[Fit]

    def _method(self) -> Method:
        raise NotImplementedError

    def _takes_batches(self) -> bool:
        return self._method().needs_only_moments

    def _fit_to(self, rows: Rows, method: Any) -> Fit:
        shown = describe({**options_of(method), "select": self.select}, method)
        fit = self._kind.fitted_to(rows, FitCall(method, self.prior, self.select, True, shown))
        return fit.without_rows(NO_ROWS)

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A call that fails leaves the estimator as it was."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _predictors(self, X: MatrixLike, reset: bool) -> MatrixLike:
        """X, in a form that the blueprint reads as the fitted X was read. Missing values are found later."""
        if self.formula is None:
            if not reset and self._is_like_fitted(X):  # so it need not become one array
                return X
            X = X if reset else in_fitted_order(X, self._labels)
            x = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
            if reset:
                self._names = list(getattr(self, "feature_names_in_", (f"x{j}" for j in range(x.shape[1]))))
                self._labels = pd.Index(frame.labels) if (frame := open_frame(X, "X")) else None
            return x if self._labels is None and not reset else pd.DataFrame(x, columns=self._names, copy=False)
        frame = open_frame(X, "X")
        if reset:
            self._names = list(frame.names) if frame else []
            return validate_data(self, X, skip_check_array=True)
        if frame is not None:
            return X
        # An array has the columns of the frame that was fitted, which need not be the formula's, or in its order.
        rows = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        rows = validate_data(self, rows, reset=False, dtype=None, ensure_all_finite=False)
        return pd.DataFrame(rows, columns=self._names).infer_objects()

    def _is_like_fitted(self, X: MatrixLike) -> bool:
        if not isinstance(X, pd.DataFrame) or X.empty or X.columns.tolist() != self._names:
            return False
        return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes)

    def fit(self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit afresh. Missing values are an error, as elsewhere in scikit-learn.

        A `sample_weight` of whole numbers is `lda`'s `freq`, and so repeats rows. Any other is its `weights`.
        """
        with self._all_or_nothing():
            method, x = self._method(), self._predictors(X, reset=True)
            self.classes_, groups = read_labels(y, None, x)
            weights = read_weights(sample_weight, len(groups))
            if weights.values is not None and not weights.values.any():
                raise PyldaError("sample_weight is zero in every row: some weights must be non-zero")
            if len(np.unique(groups.codes[weights.values > 0]) if weights.values is not None else self.classes_) < 2:
                raise PyldaError("y has one class, but at least two are needed")
            first, second = (x, groups) if self.formula is None else with_response(self.formula, x, groups)
            freq, relative = (weights.values, None) if weights.frequencies else (None, weights.values)
            rows = open_rows(
                first, second, na_action="fail", freq=freq, weights=relative, own=method.holds_rows, only_data=True
            )
            self._fit: Fit | None = self._fit_to(rows, method)
            self._seen: Batches | Rows = self._fit.rows
        return self

    @available_if(lambda self: self._takes_batches())
    def partial_fit(
        self, X: MatrixLike, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add a batch of rows to those seen so far, by this or by `fit`. The first call must list all the `classes`."""
        first = not self.__sklearn_is_fitted__()
        if first and classes is None:
            raise PyldaError("The first call of partial_fit needs classes")
        if not first and classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise PyldaError(f"classes must stay {listing(self.classes_)}")
        with self._all_or_nothing():
            x, separate = self._predictors(X, reset=first), self._method().separate
            self.classes_, groups = read_labels(y, classes if first else self.classes_, x)
            weights, seen = read_weights(sample_weight, len(groups)), None if first else self._seen
            if self.formula is None or isinstance(seen, NoRows):
                seen = seen if isinstance(seen, NoRows) else no_rows_yet(x, groups.categories, separate)
                self._seen = with_batch(seen, x, groups, weights, separate)
            else:  # A later batch may bring a factor's further levels, so the design cannot be settled yet.
                formula, columns = with_response(self.formula, x, groups)
                if isinstance(seen, Batches):
                    self._seen = seen.add(columns, weights.values, weights.frequencies)
                else:
                    self._seen = Batches.start(formula, columns, separate, weights.values, weights.frequencies)
            self._fit = None
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_seen" in vars(self)

    @property
    def fit_(self) -> Fit:
        """The pylda fit. After `partial_fit` it is made on first use, since early batches may be too few for one."""
        check_is_fitted(self)
        if self._fit is None:
            try:
                rows = self._seen.rows() if isinstance(self._seen, Batches) else self._seen
                if len(rows.groups.levels) < 2:
                    raise PyldaError("they have fewer than two classes")
                self._fit = self._fit_to(rows, self._method())
            except PyldaError as reason:
                raise NoFitYet(f"The batches so far give no fit: {reason}") from None
        return self._fit

    def _by_class(self, values: np.ndarray, absent: float) -> np.ndarray:
        """A row for each of `classes_`, from one for each group that had rows."""
        groups = self.fit_.groups
        if len(groups.levels) == len(self.classes_):
            return values
        padded = np.concatenate([values, np.full_like(values[:1], absent)])
        return padded[groups.levels.get_indexer(groups.declared)]

    def _predict(self, X: MatrixLike) -> Prediction:
        return self.fit_.predict(self._predictors(X, reset=False))

    def predict(self, X: MatrixLike) -> np.ndarray:
        """The most probable class of each row."""
        codes, groups = self._predict(X).decision.codes, self.fit_.groups
        require_complete(codes < 0)
        return self.classes_[groups.declared.get_indexer(groups.levels)].take(codes)

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """The posterior probabilities, in the order of `classes_`."""
        decision = self._predict(X).decision
        posterior = decision.posterior
        require_complete(decision.codes < 0)
        return self._by_class(posterior.T, 0).T

    def _joint(self, X: MatrixLike, as_odds: bool) -> np.ndarray:
        """Each class's log prior plus log density, a row for each; or `as_odds`, just the second less the first."""
        fit = self.fit_
        x, names = fit.blueprint.apply(self._predictors(X, reset=False))[0], fit.blueprint.columns
        if (linear := fit.scoring_form()) is not None and linear.linear:
            linear = self._with_prior(linear, as_odds)
            joint = project(x, linear.centre, linear.coefficients.T, names).T
            joint += linear.constants[:, None]
        else:
            joint = map_rows(x, fit.model.log_densities, len(fit.groups.levels), names).T
            joint = self._by_class(joint + self._log_prior()[:, None], -np.inf)
            joint = np.diff(joint, axis=0) if as_odds else joint
        require_complete(np.isnan(joint[self.priors_.argmax() * (not as_odds)]))
        return joint

    def _log_prior(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.fit_.prior_and_cost.prior)

    def _with_prior(self, linear: ScoringForm, as_odds: bool) -> ScoringForm:
        coefficients = self._by_class(linear.coefficients, 0)
        constants = self._by_class(linear.constants + self._log_prior(), -np.inf)
        if as_odds:
            coefficients, constants = np.diff(coefficients, axis=0), np.diff(constants)
        return linear._replace(coefficients=coefficients, constants=constants)

    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """The logarithms of the posteriors. They stay finite where `predict_proba` underflows to 0."""
        return log_softmax(self._joint(X, as_odds=False), axis=0).T

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Each class's log posterior, up to a constant in each row. For two classes, the log odds of the second."""
        check_is_fitted(self)
        return self._joint(X, as_odds=True)[0] if len(self.classes_) == 2 else self._joint(X, as_odds=False).T

    def _for_all_columns(self, values: np.ndarray, absent: float = 0, whole_design: bool = False) -> np.ndarray:
        """Values for each column of X or of the formula's design, from those for the columns in use."""
        fit = self.fit_
        design = fit.rows.blueprint.columns
        # A saved index is a column of X, and not of the design.
        places = pd.Index(self._names).get_indexer(design) if self.formula is None else np.arange(len(design))
        wide = np.full((*values.shape[:-1], len(self._names if self.formula is None else design)), absent, float)
        wide[..., places if whole_design or fit.columns is None else places[fit.columns]] = values
        return wide

    def _linear(self) -> ScoringForm:
        if (linear := self.fit_.scoring_form()) is None or not linear.linear:
            raise AttributeError("only a linear fit has coef_ and intercept_; this one has feature_importances_")
        return self._with_prior(linear, as_odds=len(self.classes_) == 2)

    @property
    def coef_(self) -> np.ndarray:
        """For a linear fit, `decision_function` is ``X @ coef_.T + intercept_``. With a formula, X is its design."""
        return self._for_all_columns(self._linear().coefficients)

    @property
    def intercept_(self) -> np.ndarray:
        """The constants that go with `coef_`."""
        linear = self._linear()
        return linear.constants - linear.coefficients @ linear.centre

    @property
    def priors_(self) -> np.ndarray:
        """The prior probability of each class."""
        return self._by_class(self.fit_.prior_and_cost.prior.copy(), 0)

    @property
    def means_(self) -> np.ndarray:
        """Each class's mean of each column."""
        fit = self.fit_
        means = fit.rows.moments(fit.method.separate).means.copy()
        means[:, slice(None) if fit.columns is None else fit.columns] = fit.means
        return self._by_class(self._for_all_columns(means, np.nan, whole_design=True), np.nan)

    @property
    def feature_importances_(self) -> np.ndarray:
        """How far the log odds move when a column moves by its standard deviation, either way from each class's mean.

        It is a root mean square, scaled to sum to 1. It is free of units, and lets `RFE` rank the columns of any fit.
        """
        fit = self.fit_
        means, shares, p = fit.moments.means, fit.mix(), len(fit.blueprint.columns)
        within = np.sqrt(fit.moments.sums_of_squares / fit.moments.total)
        steps, squares = np.where(fit.moments.constant, np.ptp(means, axis=0) / 2, within), np.zeros(p)
        for mean, share in zip(means, shares, strict=True):
            start = fit.model.log_densities(mean[None].copy())
            for block in row_blocks(p, p):
                moves = np.eye(len(steps[block]), p, block.start) * steps
                for moved in mean + moves, mean - moves:
                    change = fit.model.log_densities(moved) - start
                    squares[block] += share * (change - (change @ shares)[:, None]) ** 2 @ shares
        return self._for_all_columns(np.sqrt(squares) / (np.sqrt(squares).sum() or 1))


def require_complete(missing: np.ndarray) -> None:
    """Refuse rows without a result, as scikit-learn has no missing class."""
    if missing.any():
        rows = counted(int(missing.sum()), "row")
        raise PyldaError(f"X has missing values (NaN) in {rows}, the first at position {missing.argmax()}")
