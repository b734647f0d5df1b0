"""Features in combination: each call gives a sound result, or is refused with the name of what does not combine."""

import numpy as np
import pandas as pd
import pytest

from pylda import (
    PyldaError,
    confusion,
    cross_validate,
    fisher_rule,
    lda,
    load,
    predict,
    qda,
    rda,
    summary,
    update,
)

N = 48
GAPS, BY, CV = {"na_action": "use"}, {"by": np.arange(N) // 4}, {"CV": True}
FREQ, WEIGHTS = {"freq": np.resize([1, 2, 3], N)}, {"weights": np.linspace(1, 3, N)}


def frame(p=4, gaps=False):
    rng, g = np.random.default_rng(0), np.arange(N) // 4 % 2
    d = pd.DataFrame(rng.normal(size=(N, p)) + 2.5 * g[:, None] * (np.arange(p) < 3), 7 + 3 * np.arange(N))
    d = d.add_prefix("x").assign(f=rng.choice(["u", "v"], N))
    return d.mask(rng.random(d.shape) < 0.1 * gaps).assign(g=np.array(["a", "b"])[g])


def named(value):
    return getattr(value, "__name__", None) or ("+".join(value) if isinstance(value, dict) else None)


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (lda, GAPS | BY | CV),
        (lda, GAPS | FREQ | {"select": 3}),
        (lda, GAPS | WEIGHTS | {"shrinkage": 0.3}),
        (lda, BY | CV | {"pca": 2, "select": 3}),
        (lda, WEIGHTS | CV | {"pca": 0.9}),
        (lda, FREQ | BY | {"method": "t"}),
        (qda, GAPS | BY | FREQ),
        (qda, FREQ | CV | {"pca": 2, "shrinkage": 0.2}),
        (qda, WEIGHTS | {"select": "forward"}),
        (rda, GAPS | BY),
    ],
    ids=named,
)
def test_a_fit_does_every_job(rule, options, tmp_path):
    d, new = frame(gaps="na_action" in options), frame().assign(x1=np.nan)
    fit = rule("g ~ .", d, **options)
    assert (fit.class_ == d.g).mean() > 0.8 and cross_validate(fit, 3, seed=1).error < 0.2
    assert confusion(fit, threshold=0.6).coverage > 0.8 and fit.call in str(fit) and str(summary(fit))
    own = fit.typicality().to_numpy()[np.arange(N), (d.g == "b").astype(int)]
    assert 0.35 < own.mean() < 0.65

    want = predict(fit, new, na_action="use")
    assert (want.class_ == new.g).mean() > 0.8
    fit.save(tmp_path / "fit.json")
    for other in fit, load(tmp_path / "fit.json"), update(fit, CV=False, keep_rows=False):
        found = predict(other, [new[:20], new[20:]], na_action="use").posterior
        pd.testing.assert_frame_equal(found, want.posterior, atol=1e-9)


def test_a_file_without_the_covariance_refuses_only_rows_with_gaps(tmp_path):
    d = frame(p=80)
    fit = lda("g ~ .", d, shrinkage=0.5)
    fit.save(tmp_path / "fit.json")
    np.testing.assert_allclose(load(tmp_path / "fit.json").predict(d, **GAPS).posterior, fit.posterior, atol=1e-9)
    with pytest.raises(PyldaError, match="allow_rows"):
        load(tmp_path / "fit.json").predict(d.assign(x1=np.nan), **GAPS)


@pytest.mark.parametrize(
    ("rule", "options", "use", "message"),
    [
        (lda, GAPS | {"pca": 2}, {}, "not for pca"),
        (qda, GAPS | {"method": "mve"}, {}, "not for method='mve'"),
        (fisher_rule, GAPS, {}, "not for Fisher's rule"),
        (lda, WEIGHTS | {"method": "t"}, {}, "method='t' cannot use weights"),
        (lda, CV | {"keep_rows": False}, {}, "keep_rows"),
        (lda, {"pca": 3, "select": 2}, {}, "pca is 3"),
        (lda, {"pca": 2, "method": "t"}, GAPS, "method='t' and pca"),
        (lda, {"pca": 2}, {"method": "predictive"}, "pca"),
        (qda, BY, {"method": "geisser"}, "by"),
        (lda, GAPS, {"dimen": 1}, "dimen"),
    ],
    ids=named,
)
def test_the_rest_is_refused_by_name(rule, options, use, message):
    with pytest.raises(PyldaError, match=message):
        predict(rule("g ~ .", frame(), **options), frame(gaps=True), **use)
