from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pylda.methods.splits import bootstrap_draws, draw_folds, shuffler


def subjects(seed, mixed=False):
    rng = np.random.default_rng(seed)
    units = rng.permutation(np.repeat(np.arange(23), rng.integers(1, 9, 23)))
    return rng.integers(0, 3, len(units)) if mixed else units % 3, units


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_units_whole_and_spread_each_group_evenly(seed):
    codes, units = subjects(seed)
    rows = pd.DataFrame(
        {"unit": units, "group": codes, "fold": draw_folds(codes, units, 4, np.random.default_rng(seed))}
    )
    each = rows.drop_duplicates()
    assert len(each) == 23
    counts = pd.crosstab(each.group, each.fold).to_numpy()
    assert np.ptp(counts, axis=1).max() <= 1 >= np.ptp(counts.sum(axis=0))


def test_a_rare_group_within_mixed_units_is_spread_over_the_folds():
    units = np.arange(200) // 10
    codes = np.isin(np.arange(200), [3, 57]).astype(int)
    for seed in range(30):
        assert len(set(draw_folds(codes, units, 2, np.random.default_rng(seed))[codes == 1])) == 2


def test_a_bootstrap_draws_whole_units_within_groups():
    codes, units = subjects(0)
    for times in islice(bootstrap_draws(codes, units, np.random.default_rng(0)), 5):
        each = pd.DataFrame({"unit": units, "group": codes, "times": times}).drop_duplicates()
        assert each.groupby("group").times.sum().tolist() == [8, 8, 7]


def test_units_of_one_group_swap_their_labels():
    codes, units = subjects(0)
    for labels in shuffler(codes, units, np.random.default_rng(0))(5):
        assert Counter(label for _, label in set(zip(units, labels, strict=True))) == {0: 8, 1: 8, 2: 7}


def test_mixed_units_shuffle_within_themselves_and_every_order_is_as_likely():
    codes, units = np.array([0, 0, 1, 1, 2]), np.array([1, 0, 1, 0, 1])
    shuffles = shuffler(codes, units, np.random.default_rng(0))(2400)
    assert (np.sort(shuffles[:, units == 0]) == [0, 1]).all()
    seen = Counter(map(tuple, shuffles))
    assert len(seen) == 12
    assert stats.chisquare(list(seen.values())).pvalue > 0.01
