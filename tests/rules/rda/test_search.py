"""The search's closed forms, against refits with the columns' scale held fixed."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from pylda.core.columns import Columns
from pylda.core.moments import group_moments
from pylda.methods.blending import Judge
from pylda.rules.rda.candidates import Candidates, target_scale
from pylda.rules.rda.choice import Choice, Setting, Tails, TriedSetting
from pylda.rules.rda.normal import as_pooled, as_separate
from pylda.rules.rda.search import blended, terms_of
from pylda.rules.rda.space import JudgedRows, Space


def candidates(x, g, scale=None):
    moments = group_moments(Columns.of(x), g, 3, separate=True)
    return Candidates(Space.of(moments, target_scale(moments, np.ptp(x, axis=0)) if scale is None else scale))


def blend(*settings, tails=None):
    trials = tuple(TriedSetting(setting, tails, 1, 0, 0) for setting in settings)
    return Choice(trials, tuple(range(len(trials))), np.linspace(0.3, 0.8, len(trials)), np.zeros(3), 0, 0, 0, 0)


def densities(found, choice, x):
    model = found.space.model(*terms_of(found, choice), choice.offsets, np.full(x.shape[1], np.inf))
    return log_softmax(model.log_densities(x.copy()), axis=1)


@pytest.mark.parametrize("p", [6, 50])
@pytest.mark.parametrize(
    "choice",
    [
        blend(Setting(1, 0.01), Setting(1, 1, 4)),
        blend(Setting(0, 0.2), Setting(1, 0.6), tails=Tails(12, 5)),
        blend(Setting(1, 1, 2)),
    ],
)
def test_leave_one_out_equals_refits(groups, p, choice):
    x, g = groups([8, 11, 6], p, apart=0.3)
    whole = candidates(x, g)
    found = blended(*whole.left_out(JudgedRows(x, g, np.ones(25)), [t.setting for t in choice.trials]), choice)
    for i in range(25):
        refit = candidates(np.delete(x, i, 0), np.delete(g, i), whole.space.scale)
        np.testing.assert_allclose(log_softmax(found[i]), densities(refit, choice, x[[i]])[0], rtol=1e-7, atol=1e-9)


def test_partial_pooling_by_the_definition(groups):
    x, g = groups([8, 11, 6], 4)
    whole = candidates(x, g)
    distances, log_dets = whole.left_out(JudgedRows(x[:1], g[:1], np.ones(1)), [Setting(0.3, 0.1)])
    z, others, share = x / whole.space.scale, g[1:], 0.3 / 0.7 / 3
    dof = np.bincount(others) - 1
    scatters = [dof[k] * np.cov(z[1:][others == k].T) for k in range(3)]
    for k in range(3):
        covariance = 0.9 * (scatters[k] + share * sum(scatters)) / (dof[k] + share * dof.sum()) + 0.1 * np.eye(4)
        gap = z[0] - z[1:][others == k].mean(axis=0)
        assert distances[0, k, 0] == pytest.approx(gap @ np.linalg.solve(covariance, gap))
        assert log_dets[0, k, 0] == pytest.approx(np.linalg.slogdet(covariance)[1])


@pytest.mark.parametrize("p", [6, 50])
def test_a_blend_of_normal_models_is_an_lda_or_a_qda(groups, p):
    (x, g), new = groups([8, 11, 6], p), groups([5], p, seed=1)[0]
    found = candidates(x, g)
    for settings in [Setting(1, 0.01), Setting(1, 0.8)], [Setting(1, 0.1), Setting(1, 1, 4)], [Setting(1, 1, 4)]:
        choice = blend(*settings)
        model = as_pooled(found.space, *terms_of(found, choice), choice)
        np.testing.assert_allclose(
            log_softmax(model.log_densities(new.copy()), 1), densities(found, choice, new), atol=1e-7
        )
    choice = blend(Setting(0, 0.01), Setting(0.3, 0.5))
    model = as_separate(found.space, terms_of(found, choice)[0], choice)
    np.testing.assert_allclose(
        log_softmax(model.log_densities(new.copy()), 1), densities(found, choice, new), atol=1e-6
    )


def test_the_weights_minimise_the_loss():
    rng = np.random.default_rng(0)
    g = rng.integers(3, size=300)
    scores = np.array([3, 0.8, 1])[:, None, None] * (rng.normal(size=(3, 3, 300)) + (np.arange(3)[:, None] == g))
    scores[2] *= -1  # worse than useless
    judge = Judge(scores, g, np.ones(300), np.full(3, 1 / 3))
    found = judge.blend(np.arange(3), *judge.alone()[:2], np.zeros(3), 3)
    costs = 1 + judge.margins / 10
    best = minimize(lambda w: judge(np.tensordot(w, scores, 1)).loss + costs @ w, np.ones(3), bounds=[(0, None)] * 3)
    assert sorted(found.chosen) == [0, 1]
    np.testing.assert_allclose(found.weights, best.x[found.chosen], rtol=0.01)


def test_a_blend_near_the_average_minimises_the_penalised_loss():
    rng = np.random.default_rng(0)
    g = rng.integers(3, size=60)
    scores = np.array([3, 0.8, 1])[:, None, None] * (rng.normal(size=(3, 3, 60)) + (np.arange(3)[:, None] == g))
    judge = Judge(scores, g, np.ones(60), np.full(3, 1 / 3))
    alone, costs = judge.alone()[0], 1 + judge.margins / 10

    def penalised(w):
        return judge(np.tensordot(w, scores, 1)).loss + costs @ w + 10 * np.square(w / alone - 1 / 3).sum()

    np.testing.assert_allclose(judge.near_average(alone, 20).weights, minimize(penalised, alone).x, rtol=0.01)
