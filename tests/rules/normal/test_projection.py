"""The quick paths of prediction give what the plain arithmetic gives."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from pylda import PyldaWarning, lda, predict

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "frame": pd.DataFrame,
    "reversed frame": lambda x: pd.DataFrame(x[:, ::-1], columns=range(x.shape[1])[::-1]),
    "separate columns": lambda x: pd.concat([pd.Series(column.copy()) for column in x.T], axis=1),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("count", [2, 5, 100])
@pytest.mark.parametrize("offset", [0, 1e8])
def test_classes_and_posteriors(groups, layout, count, offset):
    x, g = groups([6000 // count] * count, 4)
    x = (x + offset) - offset  # so that adding the offset loses nothing
    means = np.array([x[g == k].mean(axis=0) for k in range(count)])
    inverse = np.linalg.inv((x - means[g]).T @ (x - means[g]) / (6000 - count))
    want = softmax(x @ inverse @ means.T - np.vecdot(means @ inverse, means) / 2, axis=1)
    fit = lda(layout(x + offset), g)
    x[7, 2] = want[7] = np.nan
    classes, posterior = predict(fit, layout(x + offset)).class_, predict(fit, layout(x + offset)).posterior
    np.testing.assert_allclose(posterior, want, atol=1e-6 if offset else 1e-12)
    assert (classes.cat.codes == np.where(np.isnan(want[:, 0]), -1, want.argmax(axis=1))).all()
    x[9, 1] = np.inf
    with pytest.warns(PyldaWarning, match="'1' is infinite in 1 row, such as row 9"):
        assert np.flatnonzero(predict(fit, layout(x)).class_.isna()).tolist() == [7, 9]


def test_a_later_edit_reaches_no_field_that_waits(groups):
    x, g = groups([50, 50], 3)
    fit = lda(x, g)
    result, want = predict(fit, x), predict(fit, x).posterior
    x[:] = 0
    scores = result.x
    scores.iloc[:] = 0
    assert result.posterior.equals(want)


@pytest.mark.parametrize("count", [2, 70])
def test_a_tie_goes_to_the_first_group(count):
    g = np.repeat(np.arange(count), 2)
    # The first two groups lie in the middle, where the log densities are small enough for a tie to be exact.
    fit = lda((g + count // 2 - 1) % count + np.tile([-0.5, 0.5], count), g)
    middle = fit.means.iloc[:2, 0].mean()
    for rows in (1, 1000):
        assert predict(fit, [middle, middle + 1e-7] * rows).class_.tolist() == [0, 1] * rows


def test_two_groups_keep_small_posteriors_and_do_not_overflow():
    fit = lda([-1.0, 0, 1, 9, 10, 11], list("aaabbb"))
    got = predict(fit, [-25.0, 35, 1e6, -1e6]).posterior.to_numpy()
    np.testing.assert_allclose(got, [[1, np.exp(-300)], [np.exp(-300), 1], [0, 1], [1, 0]], rtol=1e-10)
