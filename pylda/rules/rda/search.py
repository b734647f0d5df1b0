"""The search: judge every setting by leave-one-out, and blend the few that do best together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from pylda.errors import PyldaError
from pylda.methods.blending import Judge, geometric_mean
from pylda.rules.rda.candidates import LEAST_SEPARATE_GAMMA, Candidates
from pylda.rules.rda.choice import Choice, Setting, Tails, TriedSetting
from pylda.rules.rda.model import DistanceTerm

LAMBDAS = (1.0, 0.3, 0.0)
STUDENT_DF = 12.0
_KEPT = (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
# Separate covariances are preferred only if they lower the summed loss by this much.
_WORTH_OF_POOLING = 1.0
# A model of the screened columns alone is preferred unless its summed loss is higher by this much.
_WORTH_OF_FEW_COLUMNS = 1.0
# Each group's own covariance costs a decomposition. Past this many groups and this many groups times
# columns cubed, they would take minutes and many times the data's memory, and only the pooled one is tried.
_MANY_GROUPS, _MUCH_WORK = 8, 1e10

# For some settings: held-out rows' squared distances and log determinants, each as settings x groups x rows.
HeldOut: TypeAlias = Callable[[Sequence[Setting]], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Scope:
    """What the search may try. `gamma` is None if it is free; `most` is the number of settings that may be blended.

    `form` is the kind of model that it gives.
    """

    lambdas: tuple[float, ...] = LAMBDAS
    gamma: float | None = None
    screening: bool = True
    student: bool = True
    offsets: bool = True
    transforming: bool = False
    most: int = 3
    form: Literal["rda", "lda", "qda"] = "rda"

    @property
    def separate(self) -> bool:
        """Whether it needs each group's own scatter."""
        return self.lambdas != (1,)


def _settings(candidates: Candidates, scope: Scope) -> list[Setting]:
    groups, rank = candidates.space.means.shape
    lambdas = scope.lambdas
    if groups > _MANY_GROUPS and groups * rank**3 > _MUCH_WORK:
        lambdas = lambdas[:1]
    if scope.gamma is not None and scope.gamma < LEAST_SEPARATE_GAMMA:
        lambdas = tuple(value for value in lambdas if not candidates.singular(value))
        if not lambdas:
            raise PyldaError(
                f"with gamma={scope.gamma:g} the covariance is singular: leave gamma out, so that rda chooses it"
            )
    found = [Setting(value, gamma) for value in lambdas for gamma in candidates.gammas(value)]
    # At gamma = 1 no covariance is left to pool, so one lambda_ is enough.
    found = [setting for setting in found if setting.gamma < 1 or setting.lambda_ == lambdas[0]]
    if scope.screening:
        found += [Setting(1.0, 1.0, kept) for kept in _KEPT if kept < len(candidates.space.scale)]
    return found


def _handicap(setting: Setting, p: int) -> float:
    """How much more a setting must gain than the plainest. A few columns picked from many can gain by luck."""
    return np.log(p / setting.kept) / 2 if setting.kept else _WORTH_OF_POOLING * (setting.lambda_ < 1)


def search(
    candidates: Candidates,
    held_out: HeldOut,
    codes: np.ndarray,
    counted: np.ndarray,
    units: np.ndarray | None,
    scope: Scope,
) -> Choice:
    """Choose by the log loss of some held-out rows, of groups `codes` and perhaps `units`, each `counted` so often."""
    settings, counts = _settings(candidates, scope), candidates.space.counts
    distances, log_dets = held_out(settings)
    tried: list[tuple[int, Tails | None]] = [(at, None) for at in range(len(settings))]
    if scope.student:
        typical = geometric_mean(distances[:, codes, np.arange(len(codes))], counted).tolist()
        tried += [(at, Tails(STUDENT_DF, typical[at])) for at, setting in enumerate(settings) if not setting.kept]
    scores = np.array([_log_densities(distances[at], log_dets[at], tails) for at, tails in tried])
    del distances, log_dets

    judge = Judge(scores, codes, counted, counts / counts.sum(), units)
    weights, losses, errors = judge.alone()
    handicaps = np.array([_handicap(settings[at], len(candidates.space.scale)) for at, _ in tried])
    blend = judge.blend(np.arange(len(tried)), weights, losses, handicaps, scope.most)
    screened = np.flatnonzero([bool(settings[at].kept) for at, _ in tried])
    if 0 < np.isin(blend.chosen, screened).sum() < len(blend.chosen):
        narrow = judge.blend(screened, weights, losses, handicaps, scope.most)
        blend = narrow if narrow.loss < blend.loss + _WORTH_OF_FEW_COLUMNS else blend
    if scope.offsets:
        blend = judge.with_offsets(blend)
    blend = judge.shrunk_toward_prior(blend)

    alone = np.column_stack([weights, losses, errors]).tolist()
    trials = tuple(TriedSetting(settings[at], tails, *own) for (at, tails), own in zip(tried, alone, strict=True))
    order = np.argsort(-blend.weights / weights[blend.chosen])
    chosen = tuple(blend.chosen[at] for at in order)
    figures = *judge.held_out(blend), judge.prior_loss, round(judge.weights.sum())
    width = len(candidates.space.scale)
    return Choice(trials, chosen, blend.weights[order], blend.offsets, *figures, width, units is not None)


def _log_densities(distances: np.ndarray, log_dets: np.ndarray, tails: Tails | None) -> np.ndarray:
    return ((tails.deviances(distances) if tails else distances) + log_dets) / -2


def terms_of(candidates: Candidates, choice: Choice) -> tuple[list[DistanceTerm], np.ndarray]:
    """The chosen settings on all the columns, as terms, and the screened ones, as a precision for each column."""
    terms, precision = [], np.zeros(len(candidates.space.scale))
    for trial, weight in choice.parts:
        if trial.setting.kept:
            precision += weight * candidates.screen.precision(trial.setting.kept)
        else:
            terms.append(DistanceTerm(weight, candidates.covariances(trial.setting), trial.tails))
    return terms, precision


def blended(distances: np.ndarray, log_dets: np.ndarray, choice: Choice) -> np.ndarray:
    """Log densities, rows by groups, from the chosen settings' squared distances and log determinants."""
    scores = [_log_densities(distances[at], log_dets[at], trial.tails) for at, (trial, _) in enumerate(choice.parts)]
    return np.tensordot(choice.weights, np.array(scores), 1).T + choice.offsets
