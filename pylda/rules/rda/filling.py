"""Filling gaps without the groups, so that the search can hold a row out and judge it on its own values alone."""

from dataclasses import replace

import numpy as np

from pylda.core.columns import Columns
from pylda.data import Sample
from pylda.selection.units import observed_means

_ROUNDS = 12


def has_room_for_em(sample: Sample) -> bool:
    return sample.x.shape[1] < sample.counts.sum() - len(sample.levels)


def filled_blindly(sample: Sample) -> Sample:
    """Each gap at its expected value given the row's other values, were all the rows of one group."""
    if not sample.gaps:
        return sample
    if not has_room_for_em(sample):
        return replace(sample, x=Columns.of(_by_components(sample.x.block(), sample.weights)), gaps=False)
    filled = replace(sample, codes=np.zeros_like(sample.codes), levels=sample.levels[:1]).filled()
    return replace(filled, codes=sample.codes, levels=sample.levels)


def _by_components(x: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Fill from those principal components that stand out from noise, each shrunk, and repeat with the filled rows."""
    missing, mass = np.isnan(x), np.ones(len(x)) if weights is None else weights
    seen, centre = (mass @ ~missing).clip(1e-300), observed_means(x, weights)
    z = np.where(missing, 0, x - centre)
    sd = np.sqrt(mass @ z**2 / seen)
    z /= np.where(sd > 0, sd, 1)
    roots = np.sqrt(mass)[:, None]
    for _ in range(_ROUNDS):
        values, vectors = np.linalg.eigh(roots * (z @ z.T) * roots.T)
        noise = np.median(values) * (1 + np.sqrt(len(z) / z.shape[1])) ** 2 + 1e-12 * values[-1]  # Marchenko and Pastur
        kept = values > noise
        scores = vectors[:, kept] * (1 - noise / values[kept]) / roots
        np.copyto(z, scores @ ((vectors[:, kept] * roots).T @ z), where=missing)
    return np.where(missing, centre + z * sd, x)
