"""What the generator promises beyond R's recorded draws."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pylda import PyldaError
from pylda.rng import set_seed
from pylda.rng.sampling import _take_singly, _take_together
from pylda.rng.weighted import _in_turn


def test_generators_share_no_state_and_can_be_copied():
    first, second = set_seed(1), set_seed(1)
    start = first.runif(3)
    assert (second.runif(3) == start).all()
    copies = [copy.deepcopy(first), pickle.loads(pickle.dumps(first))]
    following = first.runif(5000)
    assert all((other.runif(5000) == following).all() for other in copies)


@pytest.mark.parametrize(
    "draw",
    [
        lambda r, n: r.sample(range(40_000), n, True),
        lambda r, n: r.sample(range(300), n, True, np.arange(300)),
        lambda r, n: r.rnorm(n),
    ],
)
def test_draws_in_parts_equal_draws_at_once(draw):
    r = set_seed(4)
    assert (np.concatenate([draw(r, n) for n in (1, 0, 7, 40_000, 2)]) == draw(set_seed(4), 40_010)).all()


def test_without_a_seed_one_is_picked_and_kept():
    first, second = set_seed(None), set_seed(None)
    assert first.seed != second.seed and first.runif(1) == set_seed(first.seed).runif(1)


def test_permutation_is_sample():
    assert set_seed(123).permutation(10).tolist() == [2, 9, 1, 7, 5, 8, 0, 6, 4, 3]


def test_taking_on_whole_arrays_equals_the_loop():
    rng = np.random.default_rng(0)
    for n in rng.integers(1, 40, 500).tolist():
        places = rng.integers(0, n - np.arange(rng.integers(1, n + 1)))
        assert (_take_together(places, n) == _take_singly(places, n)).all()


def test_close_calls_among_weights_go_as_in_a_plain_walk():
    prob, uniforms = np.full(10, 0.1), np.array([0.3, 1 / 3, 0.5, 3 / 7, 0.5, 0.2, 0.75, 2 / 3, 0.5, 1])
    left, total, walked = list(range(10)), 1.0, []
    for uniform in uniforms:
        walked.append(left.pop(int((prob[left].cumsum()[:-1] < total * uniform).sum())))
        total -= 0.1
    assert _in_turn(prob, uniforms) == walked


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pd.Index, pd.Categorical, pl.Series, pa.array])
def test_any_vector_gives_the_same_items(container):
    assert list(set_seed(123).sample(container(list("abcdefghij")), 4)) == list("cjbh")


def test_a_shuffled_column_stays_shuffled_when_assigned(iris):
    iris = iris.set_axis(range(1, 151))
    shuffled = iris.assign(Species=set_seed(1).sample(iris.Species)).Species
    assert shuffled.dtype == iris.Species.dtype
    assert shuffled.tolist() == iris.Species.iloc[set_seed(1).permutation(150)].tolist()


def test_ranges_fractional_sizes_and_single_items():
    assert set_seed(123).sample(range(100, 0, -10), 3.9).tolist() == [80, 10, 90]
    assert set_seed(1).sample([5]).tolist() == [5]
    assert not len(set_seed(1).sample([], 0))


def test_a_small_sample_of_a_huge_range_takes_little_memory():
    tracemalloc.start()
    for n in (10**7, 10**15):
        assert len(set(set_seed(1).sample(range(n), 1000))) == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


def test_splits_take_positions_whatever_the_index_or_library(iris):
    training, testing = set_seed(2).initial_split(iris, strata="Species")
    assert sorted([*training, *testing]) == list(range(150))
    for data in (iris.set_axis(range(300, 0, -2)), pl.from_pandas(iris), pa.table(iris)):
        assert (set_seed(2).initial_split(data, strata="Species").training == training).all()


def test_empirical_draws_have_exactly_the_moments():
    x = set_seed(1).mvrnorm(20, [1, 2], [[2, 1], [1, 3]], empirical=True)
    np.testing.assert_allclose([x.mean(axis=0), *np.cov(x.T)], [[1, 2], [2, 1], [1, 3]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.sample(150, 112), r"range\(150\).*range\(1, 151\)"),
        (lambda r: r.sample(pd.DataFrame({"a": [1, 2]})), "iloc"),
        (lambda r: r.sample({1, 2}), "vector"),
        (lambda r: r.sample(range(3), 4), "replace=True"),
        (lambda r: r.sample([], 1, True), "only 0 items"),
        (lambda r: r.sample(range(3), -1), "size"),
        (lambda r: r.sample(range(10**12)), "size"),
        (lambda r: r.sample(range(10**30), 1), "at most"),
        (lambda r: r.sample(range(3), 2, "yes"), "replace"),
        (lambda r: r.sample(range(3), 2, prob=[1, 2]), "2 weights"),
        (lambda r: r.sample(range(3), 2, prob=[1, 0, 0]), "above zero"),
        (lambda r: r.sample(range(2), 2, prob=[1, -1]), "negative"),
        (lambda r: r.sample(range(2), 2, prob=[1, np.nan]), "prob.*missing"),
        (lambda r: r.max_col([1, 2]), "matrix"),
        (lambda r: r.runif(2, 1, 0), "min"),
        (lambda r: r.rnorm(2, sd=-1), "sd"),
        (lambda r: r.mvrnorm(2, [0, 0], np.eye(3)), "2 by 2"),
        (lambda r: r.mvrnorm(2, [0, 0], [[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda r: r.mvrnorm(2, [0, 0], [[1, 0], [0.5, 1]]), "symmetric"),
        (lambda r: r.mvrnorm(2, np.zeros(40), np.eye(40) + 1), "cannot be repeated"),
        (lambda r: r.create_data_partition(["a", None, "b"]), "missing in 1 rows"),
        (lambda r: r.create_data_partition(["a", "b"], p=80), "p must be a share"),
        (lambda r: r.create_folds([1, 1, 1], 2), "two different numbers"),
        (lambda r: r.sample_split(["a", "b"], 5), "split_ratio"),
        (lambda r: r.sample_split(pd.DataFrame(np.eye(3))), "vector"),
        (lambda r: r.initial_split(pd.DataFrame({"a": [1, 2]}), strata="b"), "no column 'b'"),
        (lambda r: r.initial_split(np.eye(3), strata=[1, 2]), "2 values"),
    ],
)
def test_a_refused_call_says_why_and_uses_no_numbers(call, message):
    r = set_seed(1)
    with pytest.raises(PyldaError, match=message):
        call(r)
    assert r.runif(1) == set_seed(1).runif(1)


@pytest.mark.parametrize("arguments", [("1",), (1.5,), (2**31,), (1, "rounding")])
def test_bad_seeds_are_refused(arguments):
    with pytest.raises(PyldaError, match="seed|sample_kind"):
        set_seed(*arguments)


def test_carets_list_argument_gives_rs_shapes():
    r, g = set_seed(5), ["a", "b"] * 6
    assert r.create_folds(g, 3, list=False).tolist() == [2, 1, 3, 2, 1, 2, 2, 3, 1, 3, 3, 1]
    both = r.create_data_partition(g, 0.5, times=2, list=False)
    assert (both.T + 1).tolist() == [[3, 5, 8, 10, 11, 12], [2, 3, 4, 6, 7, 9]]
    (listed,) = set_seed(5).create_data_partition(g, list=True)
    assert listed.tolist() == set_seed(5).create_data_partition(g, list=False).tolist()


def test_a_fraction_of_n_is_dropped():
    assert np.array_equal(set_seed(7).rnorm(150 / 4), set_seed(7).rnorm(37))
    assert np.array_equal(set_seed(7).runif(2.9), set_seed(7).runif(2))
