from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pylda import PyldaError, knn_rule, lda, qda, rda


def subjects(count, seed=0):
    rng = np.random.default_rng(seed)
    unit = rng.permutation(np.repeat(range(count), rng.integers(2, 6, count)))
    return rng.normal(size=(count, 3))[unit] + rng.normal(0, 0.5, (len(unit), 3)), unit % 2, unit


@pytest.mark.parametrize("make", [lda, qda, partial(lda, method="t"), partial(knn_rule, k=3), rda])
def test_cv_leaves_out_each_unit(make):
    x, g, unit = subjects(12)
    fit = make(x, g, by=unit, CV=True)
    assert fit.scheme == "leave-one-unit-out"
    for out in (unit == 0, unit == 7):
        refit = make(x[~out], g[~out], by=unit[~out])
        assert_allclose(
            fit.posterior[out], refit.predict(x[out], None if "knn" in fit.call else fit.prior).posterior, atol=1e-8
        )


def test_a_tuned_rule_leaves_out_folds_of_many_units_whatever_their_order():
    x, g, unit = subjects(30)
    fit, turned = rda(x, g, by=unit, CV=True), rda(x[::-1], g[::-1], by=-unit[::-1], CV=True)
    assert fit.scheme == "10-fold cross-validation with each unit whole"
    assert_allclose(turned.posterior[::-1], fit.posterior, atol=1e-5)


def test_a_tuned_rule_is_not_judged_by_copies_of_its_rows():
    x, rows = np.random.default_rng(0).normal(size=(40, 30)), np.arange(40).repeat(3)
    fit = rda(x[rows], rows % 2, CV=True)
    assert "copies" in fit.scheme
    assert np.mean(fit.class_ != rows % 2) > 0.3


def test_a_group_of_one_unit_is_refused():
    x, g, _ = subjects(12)
    with pytest.raises(PyldaError, match="in one unit"):
        lda(x, g, by=g, CV=True)
