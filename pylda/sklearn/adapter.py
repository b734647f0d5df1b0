"""The one adapter from a `Method` to a scikit-learn classifier."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from pylda.chunks import Batches, open_rows
from pylda.core.blocks import row_blocks
from pylda.core.scoring import ScoringForm
from pylda.data import MatrixLike, Rows
from pylda.data.checks import counter_notes
from pylda.data.no_rows import NoRows
from pylda.errors import PyldaError, check_choice, counted, listing, warn
from pylda.fitting.arguments import Prior
from pylda.fitting.call import FitCall, describe, options_of
from pylda.fitting.fit import SampleRule
from pylda.fitting.prediction import Prediction
from pylda.formula.syntax import names_in
from pylda.inputs.factors import index_of
from pylda.inputs.frames import ArrayFrame, open_frame
from pylda.methods.choosing import Select
from pylda.methods.method import Method
from pylda.selection.selectors import term_variables
from pylda.sklearn.inputs import (
    NO_ROWS,
    in_fitted_order,
    missing_rows,
    no_rows_yet,
    read_labels,
    read_units,
    read_weights,
    with_batch,
    with_response,
)

Fit = TypeVar("Fit", bound=SampleRule)
Missing: TypeAlias = Literal["fail", "use"]


class NoFitYet(PyldaError, NotFittedError):
    """The batches so far give no fit. It is an AttributeError too, so a notebook can still show the estimator."""


class Classifier(ClassifierMixin, BaseEstimator, Generic[Fit]):
    """A subclass has the parameters below, and makes a method from any others."""

    formula: str | None
    prior: Prior
    select: Select
    na_action: Missing

    # Under metadata routing, the subjects that a splitter is given reach the tuning too.
    __metadata_request__fit: ClassVar = {"groups": True}

    _labels: pd.Index  # of X's columns, which scikit-learn keeps only if they are text
    _framed: bool  # whether X had labels of its own
    _kind: type[Fit]

    def _method(self) -> Method:
        raise NotImplementedError

    def _takes_batches(self) -> bool:
        return self._method().needs_only_moments

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.na_action == "use"
        return tags

    def _fit_to(self, rows: Rows, method: Any) -> Fit:
        shown = describe({**options_of(method), "select": self.select}, method)
        fit = self._kind.fitted_to(rows, FitCall(method, self.prior, self.select, True, shown))
        if rows.origin.notes:  # An estimator has no printout in which they would be seen.
            for note in sorted({*rows.origin.notes} & {*counter_notes(map(str, self._labels))}):
                warn(note.strip("()"))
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
        if self.formula is None and not reset and self._is_like_fitted(X):  # so it needs no check, and no copy
            return X
        frame = None if issparse(X) else open_frame(X, "X")  # one kind of sparse matrix is a dict
        if reset:
            self._framed = frame is not None
        if self.formula is not None and frame is not None and self._framed:
            if reset:
                self._labels = index_of(frame.labels)
                validate_data(self, pd.DataFrame(columns=self._labels), skip_check_array=True)
            return X
        if self.formula is None:
            X = X if reset or not self._framed else in_fitted_order(X, self._labels)
            x = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        else:
            rows = X if hasattr(X, "shape") else np.array(X, dtype=object)
            x = validate_data(self, rows, reset=reset, dtype=None, ensure_all_finite=False)
        if reset:
            self._labels = index_of(frame.labels if frame else [f"x{j}" for j in range(x.shape[1])])
        if self.formula is None and not self._framed:  # A matrix is all predictors, even a column that counts.
            return ArrayFrame(x, self._labels.tolist(), len(x), named=False) if reset else x
        # An array has the columns of the X that was fitted, which need not be the formula's, or in its order.
        labelled = pd.DataFrame(x, columns=self._labels, copy=False)
        return labelled.infer_objects() if x.dtype == object else labelled

    def _is_like_fitted(self, X: MatrixLike) -> bool:
        if type(X) is np.ndarray:
            return not self._framed and X.dtype == float and X.size > 0 and X.shape[1:] == (len(self._labels),)
        if not isinstance(X, pd.DataFrame) or X.empty or not self._framed or not X.columns.equals(self._labels):
            return False
        return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in X.dtypes)

    def fit(
        self, X: MatrixLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit afresh. `groups` is `lda`'s `by`: each row's unit, such as a subject, which tuning holds out whole.

        A `sample_weight` of whole numbers is `lda`'s `freq`, and so repeats rows. Any other is its `weights`.
        """
        with self._all_or_nothing():
            check_choice("na_action", self.na_action, ("fail", "use"))
            method, x = self._method(), self._predictors(X, reset=True)
            self.classes_, labels = read_labels(y, None, x)
            weights = read_weights(sample_weight, len(labels))
            if weights.values is not None and not weights.values.any():
                raise PyldaError("sample_weight is zero in every row: some weights must be non-zero")
            if len(np.unique(labels.codes[weights.values > 0]) if weights.values is not None else self.classes_) < 2:
                raise PyldaError("y has one class, but at least two are needed")
            first, second = (x, labels) if self.formula is None else with_response(self.formula, x, labels)
            about_rows: dict[str, Any] = {"by": read_units(groups, len(labels)), weights.kind or "freq": weights.values}
            rows = open_rows(
                first, second, na_action=self.na_action, own=method.holds_rows, only_data=True, **about_rows
            )
            self._fit: Fit | None = self._fit_to(rows, method)
            self._seen: Batches | Rows = self._fit.rows
        return self

    @available_if(lambda self: self.na_action != "use" and self._takes_batches())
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

    def _predict(self, X: MatrixLike, read: Callable[[Prediction], np.ndarray], uninformed: ArrayLike) -> np.ndarray:
        """What is `read` from the prediction. A row with no usable value gets the `uninformed` result, the prior's."""
        fit, x = self.fit_, self._predictors(X, reset=False)
        # A level that the fit has not seen is a gap, which is no fault of the caller's.
        gaps = self.na_action == "use" or bool(fit.blueprint.codings)
        if gaps and self.na_action != "use":
            require_complete(missing_rows(fit.blueprint, x))
        found = read(fit.predict(x, na_action="use" if gaps else "omit"))
        if (missing := found < 0 if found.ndim == 1 else np.isnan(found[:, :1]).any(axis=1)).any():
            require_complete(missing & (not gaps))
            found[missing] = uninformed
        return found

    def predict(self, X: MatrixLike) -> np.ndarray:
        """The most probable class of each row."""
        groups, prior = self.fit_.groups, self.fit_.prior_and_cost.prior
        codes = self._predict(X, lambda found: found.decision.codes, prior.argmax())
        classes = self.classes_[groups.declared.get_indexer(groups.levels)] if groups.empty else self.classes_
        return classes.take(codes)

    def predict_proba(self, X: MatrixLike) -> np.ndarray:
        """The posterior probabilities, in the order of `classes_`."""
        return self._by_class(self._predict(X, lambda found: found.decision.posterior, self.fit_.mix()).T, 0).T

    def _log_joint(self, X: MatrixLike) -> np.ndarray:
        """Each class's log prior plus log density, a row for each."""
        return self._by_class(self._predict(X, lambda found: found.decision.log_joint, self._log_prior()).T, -np.inf)

    def _log_prior(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.fit_.prior_and_cost.prior)

    def predict_log_proba(self, X: MatrixLike) -> np.ndarray:
        """The logarithms of the posteriors. They stay finite where `predict_proba` underflows to 0."""
        return log_softmax(self._log_joint(X), axis=0).T

    def decision_function(self, X: MatrixLike) -> np.ndarray:
        """Each class's log posterior, up to a constant in each row. For two classes, the log odds of the second."""
        joint = self._log_joint(X)
        return joint[1] - joint[0] if len(joint) == 2 else joint.T

    def _for_columns_of_x(self, values: np.ndarray, names: Iterable[object], absent: float = 0) -> np.ndarray:
        """Values for each column of X, from those for the columns with these names."""
        wide = np.full((*values.shape[:-1], len(self._labels)), absent, float)
        places = {str(name): j for j, name in enumerate(self._labels)}
        wide[..., [places[str(name)] for name in names]] = values
        return wide

    def _linear(self) -> ScoringForm:
        linear, blueprint = self.fit_.scoring_form(), self.fit_.blueprint
        if linear is None or not linear.linear or blueprint.codings:
            raise AttributeError("only a fit that is linear in X has coef_ and intercept_: see feature_importances_")
        coefficients = self._by_class(linear.coefficients, 0)
        constants = self._by_class(linear.constants + self._log_prior(), -np.inf)
        if len(self.classes_) == 2:
            coefficients, constants = np.diff(coefficients, axis=0), np.diff(constants)
        return linear._replace(coefficients=coefficients, constants=constants)

    @property
    def coef_(self) -> np.ndarray:
        """For a fit that is linear in X, `decision_function` is ``X @ coef_.T + intercept_``."""
        return self._for_columns_of_x(self._linear().coefficients, self.fit_.blueprint.selected)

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
        """Each class's mean of each column of X, or with a formula, of its design."""
        fit = self.fit_
        means = fit.rows.moments(fit.method.separate).means.copy()
        means[:, slice(None) if fit.columns is None else fit.columns] = fit.means
        if self.formula is None:  # A saved index is a column of X, and not of the design.
            means = self._for_columns_of_x(means, fit.rows.blueprint.columns, np.nan)
        return self._by_class(means, np.nan)

    @property
    def feature_importances_(self) -> np.ndarray:
        """How far the log odds move when a column moves by its standard deviation, either way from each class's mean.

        It is a root mean square, scaled to sum to 1. It is free of units, and lets `RFE` rank the columns of any fit.
        A formula's term counts for each column of X that it reads.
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
        totals: dict[str, float] = {}
        for term, variables in zip(fit.blueprint.terms, term_variables(fit.blueprint), strict=True):
            for name in {name for each in variables for name in names_in(each)} - fit.blueprint.constants.keys():
                totals[name] = totals.get(name, 0) + squares[term.positions].sum()
        sizes = np.sqrt(list(totals.values()))
        return self._for_columns_of_x(sizes / (sizes.sum() or 1), totals)


def require_complete(missing: np.ndarray) -> None:
    """Refuse rows without a result, as scikit-learn has no missing class."""
    if missing.any():
        rows = counted(int(missing.sum()), "row")
        raise PyldaError(
            f"X has missing values (NaN), or infinite ones, in {rows}, the first at position {missing.argmax()}. "
            "Impute them, or give the estimator na_action='use'"
        )
