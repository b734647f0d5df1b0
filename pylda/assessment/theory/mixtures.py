"""The likeliest shares of a mixture whose densities are known."""

import numpy as np

_TOLERANCE, _MOST_STEPS = 1e-10, 200


def likeliest_shares(likelihoods: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For many problems at once, the shares that maximise ``weights @ log(shares @ likelihoods)``.

    `likelihoods` is problems x groups x cases, and `weights` is problems x cases. EM has the same limit, but takes
    hundreds of steps where groups overlap, and never brings a share to 0. This is Newton's method from the interior,
    which takes about ten. Taking the shares' sum from the objective frees them, since they then add up to 1 anyway.
    """
    (problems, groups, _), weights = likelihoods.shape, weights / weights.sum(axis=1, keepdims=True)
    # At the maximum, a group has a share or else a `slack`, the rate at which giving it one would lose likelihood.
    shares, slack = np.full((problems, groups), 1 / groups), np.full((problems, groups), 0.1)
    for _ in range(_MOST_STEPS):
        ratios = likelihoods / (shares[:, None] @ likelihoods)
        weighted = ratios * weights[:, None]
        loss = 1 - weighted.sum(axis=2)
        if max((shares * slack).max(), np.abs(loss - slack).max()) < _TOLERANCE:
            break
        target = np.maximum(0.02 * (shares * slack).mean(axis=1, keepdims=True), _TOLERANCE / 100) / shares
        curvature = weighted @ ratios.transpose(0, 2, 1) + np.eye(groups) * (slack / shares)[:, None]
        step = np.linalg.solve(curvature, (target - loss)[..., None])[..., 0]
        slack_step = target - slack - slack * step / shares
        # Neither may reach 0, and a share that fell far too low would take long to recover.
        shares = shares + step * _stride(step / shares, 0.95)
        slack = slack + slack_step * _stride(slack_step / slack, 0.99)
    shares[(shares < slack) & (shares < 1e-5)] = 0
    return shares / shares.sum(axis=1, keepdims=True)


def _stride(change: np.ndarray, most: float) -> np.ndarray:
    """How much of a step to take, so that nothing falls by over `most` of itself."""
    return most / np.maximum(-change.min(axis=1, keepdims=True), most)
