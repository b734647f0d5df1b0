from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pylda.core.columns import Columns
from pylda.data import Blueprint, Sample
from pylda.methods.splits import bootstrap_draws, deal, inner_folds, shuffler, with_copies


def sample_of(codes, units=None, x=None, freq=None):
    x = np.zeros((len(codes), 1)) if x is None else x
    blueprint = Blueprint.for_variables(list(range(x.shape[1])))
    return Sample(Columns.of(x), codes, pd.RangeIndex(codes.max() + 1), blueprint, freq, freq is not None, units)


def subjects(seed, mixed=False):
    rng = np.random.default_rng(seed)
    units = rng.permutation(np.repeat(np.arange(23), rng.integers(1, 9, 23)))
    return rng.integers(0, 3, len(units)) if mixed else units % 3, units


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_units_whole_and_spread_each_group_evenly(seed):
    codes, units = subjects(seed)
    rows = pd.DataFrame(
        {"unit": units, "group": codes, "fold": deal(sample_of(codes, units), 4, np.random.default_rng(seed))}
    )
    each = rows.drop_duplicates()
    assert len(each) == 23
    counts = pd.crosstab(each.group, each.fold).to_numpy()
    assert np.ptp(counts, axis=1).max() <= 1 >= np.ptp(counts.sum(axis=0))


def test_a_rare_group_within_mixed_units_is_spread_over_the_folds():
    units = np.arange(200) // 10
    codes = np.isin(np.arange(200), [3, 57]).astype(int)
    for seed in range(30):
        assert len(set(deal(sample_of(codes, units), 2, np.random.default_rng(seed))[codes == 1])) == 2


def test_a_bootstrap_draws_whole_units_within_groups():
    codes, units = subjects(0)
    for times in islice(bootstrap_draws(sample_of(codes, units), np.random.default_rng(0)), 5):
        each = pd.DataFrame({"unit": units, "group": codes, "times": times}).drop_duplicates()
        assert each.groupby("group").times.sum().tolist() == [8, 8, 7]


def test_units_of_one_group_swap_their_labels():
    codes, units = subjects(0)
    for labels in shuffler(sample_of(codes, units), np.random.default_rng(0))(5):
        assert Counter(label for _, label in set(zip(units, labels, strict=True))) == {0: 8, 1: 8, 2: 7}


def test_a_mixed_unit_exchanges_its_own_groups_whole_and_every_way_is_as_likely():
    codes, units = np.array([0, 0, 1, 0, 1, 1, 2, 2]), np.array([4, 4, 4, 0, 1, 1, 2, 2])
    shuffles = shuffler(sample_of(codes, units), np.random.default_rng(0))(2400)
    assert set(map(tuple, shuffles[:, :3])) == {(0, 0, 1), (1, 1, 0)}
    seen = Counter(map(tuple, shuffles))
    assert len(seen) == 2 * 6
    assert stats.chisquare(list(seen.values())).pvalue > 0.01


@pytest.mark.parametrize("kind", ["rows", "units", "mixed units", "two values"])
def test_folds_without_a_generator_owe_nothing_to_order_units_or_names(kind):
    rng = np.random.default_rng(1)
    codes, units = subjects(1, mixed=kind == "mixed units")
    units, order = units if "units" in kind else None, rng.permutation(len(codes))
    x = rng.integers(0, 2, (len(codes), 6)) if kind == "two values" else rng.normal(size=(len(codes), 6))
    folds = deal(sample_of(codes, units, x), 4)
    other = sample_of((codes + 1) % 3, None if units is None else 50 - 2 * units, x * 10.0 ** np.arange(6) + 7)
    assert np.array_equal(deal(other.take(order), 4), folds[order])
    assert len(set(zip(folds, codes, strict=True))) == 12
    assert units is None or len(set(zip(folds, units, strict=True))) == 23


def test_inner_folds_take_one_case_from_each_cell_of_a_table_and_units_whole():
    codes, x, freq = np.arange(8) % 2, np.arange(8)[:, None] // 2, np.arange(11.0, 19)
    _, rests = inner_folds(sample_of(codes, None, x, freq), 4)
    assert sum(freq - rest.weights for rest in rests).tolist() == [1] * 8
    folds, rests = inner_folds(sample_of(codes, np.arange(8), x, freq), 4)
    assert [rest.units.tolist() for rest in rests] == [np.flatnonzero(folds != i).tolist() for i in range(4)]


def test_copies_become_units_unless_chance_explains_them():
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(40), np.arange(40) % 3 + 1)
    x = rng.normal(size=(40, 5))
    assert np.array_equal(with_copies(sample_of(rows % 2, None, x[rows])).units, rows)
    assert np.array_equal(with_copies(sample_of(np.arange(40) % 2, None, x, np.full(40, 2.0))).units, np.arange(40))
    assert with_copies(sample_of(np.arange(40) % 2, None, x)).units is None
    assert with_copies(sample_of(np.arange(300) % 2, None, rng.integers(0, 3, (300, 4)))).units is None
