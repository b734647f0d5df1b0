import datetime
import json
import os
import pickle
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pylda
from pylda import PyldaError, fisher_rule, lda, load, lr_rule, qda, rda, summary, update
from pylda.export.saving import files

pytestmark = pytest.mark.filterwarnings(
    "ignore:variables are collinear", "ignore:.* constant in the fitted rows", "ignore:The fit cannot use"
)


@pytest.fixture
def reloaded(path):
    def again(fit, **options):
        fit.save(path, **options)
        loaded, text = load(path), path.read_text("utf-8")
        loaded.save(path, **options)
        assert path.read_text("utf-8") == text
        return loaded

    return again


def assert_identical(found, expected):
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(found, expected, check_exact=True)
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        for key in expected:
            assert_identical(found[key], expected[key])
    elif isinstance(expected, pylda.display.Result):
        assert str(found) == str(expected)
        assert_fields_identical(found, expected)
    else:
        assert found == expected


def assert_fields_identical(found, expected):
    # An lda's file has only the pooled covariance, and its rows can give each group's.
    pooled_only = isinstance(expected, pylda.inference.LDASummary)
    assert set(expected.keys()) - set(found.keys()) <= {"class", "posterior", "grouping", "casewise", "error_rates"}
    for name in set(found.keys()) - {"densities", "stats" if pooled_only else ""}:
        try:
            value = found[name]
        except PyldaError as refusal:
            if "loaded from a file" not in str(refusal):
                with pytest.raises(PyldaError):
                    expected[name]
        else:
            assert_identical(value, expected[name])


def assert_same_rule(found, expected, newdata):
    assert type(found) is type(expected)
    assert_identical(found, expected)
    for rows in newdata, newdata[-1:]:
        assert_identical(found.predict(rows), expected.predict(rows))
    if isinstance(expected, pylda.RDA):
        assert str(summary(found)) == str(summary(expected))
    if isinstance(expected, pylda.LDA | pylda.QDA):
        assert_identical(summary(found), summary(expected))
        assert_identical(found.distances(newdata), expected.distances(newdata))


def test_every_kind_of_term(reloaded, formula, people, others):
    fit = lda(formula, people)
    assert_same_rule(reloaded(fit), fit, others)


SHARED = [{}, {"CV": True}, {"freq": "k"}, {"select": 2}, {"select": "stepwise"}, {"subset": "a > 0"}]
NORMAL = [{"method": "mle"}, {"method": "t"}, {"method": "mve"}, {"shrinkage": 0.2}, {"shrinkage": "auto"}]
PRIORS = [{"weights": "b"}, {"prior": "equal"}, {"prior": [0.6, 0, 0.4]}, {"keep_rows": False}]
CALLS = [(fn, each) for fn in (lda, qda, rda, fisher_rule, lr_rule) for each in SHARED]
CALLS += [(fn, each) for fn in (lda, qda) for each in NORMAL + PRIORS] + [(rda, each) for each in PRIORS]
CALLS += [(rda, {"gamma": 0.1, "lambda_": 0.5}), (rda, {"lambda_": 1}), (lr_rule, {"covariance": "separate"})]


@pytest.mark.parametrize(("fn", "options"), CALLS)
def test_every_rule_and_option(reloaded, fn, options, people, others):
    people.loc[7, "c"] = np.nan
    fit = fn(f"g ~ one + a + log(b) + c{'' if 'method' in options else ' + town'}", people.assign(one=1), **options)
    assert_same_rule(reloaded(fit), fit, others.assign(one=1))


@pytest.mark.parametrize(
    ("fn", "options"),
    [
        *((fn, each) for fn in (lda, qda, rda) for each in ({"by": np.arange(240) // 3}, {"na_action": "use"})),
        (lda, {"pca": 3}),
        (qda, {"pca": 0.9}),
    ],
)
def test_units_gaps_and_components(reloaded, fn, options, people, others):
    people.loc[::9, "c"] = np.nan
    fit = fn("g ~ a + log(b) + c + town", people, **options)
    loaded = reloaded(fit)
    assert str(loaded) == str(fit)
    assert_identical(loaded.predict(others), fit.predict(others))
    found, expected = (each.predict(others, na_action="use").posterior for each in (loaded, fit))
    np.testing.assert_allclose(found, expected, rtol=1e-10)
    assert summary(loaded).confusion.equals(summary(fit).confusion)
    np.testing.assert_allclose(summary(loaded).manova.p_value, summary(fit).manova.p_value, rtol=1e-8)


@pytest.mark.parametrize(("sizes", "p"), [([6, 7, 8], 60), ([900, 800, 700], 12), ([9, 9], 1)])
@pytest.mark.parametrize(
    ("fn", "options"),
    [(lda, {}), (lda, {"shrinkage": "auto"}), (qda, {"shrinkage": 0.5}), (rda, {}), (fisher_rule, {})],
)
def test_matrices_of_any_shape(reloaded, groups, sizes, p, fn, options):
    x, g = groups(sizes, p, apart=0.3)
    fit = fn(x, g, **options)
    assert_same_rule(reloaded(fit, allow_rows=p > sizes[0]), fit, x[:20] * 1.1)


@pytest.mark.parametrize("fn", [lda, qda])
@pytest.mark.filterwarnings("ignore:method=")
def test_predicts_options_and_update(reloaded, fn, people, others):
    fit = fn("g ~ a + b + c", people)
    fit = fit.flip("LD2") if fn is lda else fit
    loaded = reloaded(fit)
    for options in [
        {"prior": "equal"},
        *({"method": each} for each in ("geisser", "unbiased", "predictive", "debiased")),
    ]:
        assert_identical(loaded.predict(others, **options), fit.predict(others, **options))
    assert_identical(loaded.typicality(others), fit.typicality(others))
    changed = [update(each, prior="equal", shrinkage=0.2, select=2) for each in (loaded, fit)]
    np.testing.assert_allclose(*(each.predict(others).posterior for each in changed))
    for needs_rows in (loaded.predict, lambda: update(loaded, CV=True), lambda: summary(changed[0]).confusion):
        with pytest.raises(PyldaError, match="loaded from a file"):
            needs_rows()


@pytest.mark.parametrize("fn", [lda, qda])
def test_fits_from_chunks_statistics_and_selection(reloaded, fn, people, others):
    stats = pylda.group_stats("g ~ a + b + c", people)
    chosen = pylda.stepwise("g ~ a + b + c + k", people, enter=0.01, remove=0.02)
    for fit in (
        fn("g ~ a + town", [people[:100], people[100:]]),
        fn(stats),
        fn(stats.only("c", "a")),
        fn(pylda.GroupStats(stats.means, stats.cov), prior="equal"),
        fn("g ~ a + b + c + k", people, select=chosen.select),
    ):
        assert_same_rule(reloaded(fit), fit, others)


def test_rda_of_skewed_columns(reloaded, people, others):
    fit = rda("g ~ exp(a) + I(b^3) + c", people)
    assert fit.transformed
    assert_same_rule(reloaded(fit), fit, others)


@dataclass(frozen=True)
class Medians(pylda.Model):
    medians: np.ndarray
    spreads: tuple

    def log_densities(self, x):
        return -(np.abs(x[:, None] - self.medians) / self.spreads[0]).sum(axis=2) * self.spreads[1]


@dataclass(frozen=True)
class NearestMedian(pylda.Method):
    sharpness: object = 1.0

    name = "lda"

    def fit(self, sample):
        x = sample.x.block()
        medians = np.array([np.median(x[sample.codes == k], axis=0) for k in range(len(sample.levels))])
        return Medians(medians.astype(np.float32), (x.std(axis=0), self.sharpness))


def test_a_rule_of_ones_own(path, people, others):
    fit = pylda.SampleRule.learn(NearestMedian(2), "g ~ a + b + town", people, select=2)
    fit.save(path)
    assert_same_rule(load(path, classes=[Medians, NearestMedian]), fit, others)
    with pytest.raises(PyldaError, match="Pass its classes, 'Medians', 'NearestMedian'"):
        load(path, classes=[Medians])
    with pytest.raises(PyldaError, match="Cannot save 'model.spreads.2'"):
        replace(fit, model=Medians(fit.model.medians, (1, 1, Fraction(1, 2)))).save(path)


def test_a_rule_of_ones_own_in_format_1(iris):
    path = Path(__file__).with_name("own_rule_in_format1.json")
    fit = pylda.SampleRule.learn(NearestMedian(2.0), "Species ~ .", iris)
    loaded = load(path, classes=[Medians, NearestMedian])
    expected = update(fit, ". ~ Petal.Length + Petal.Width").posterior
    np.testing.assert_allclose(loaded.predict(iris).posterior, expected)
    with pytest.raises(PyldaError, match="Pass its classes"):
        load(path)


class Bounds(NamedTuple):
    lower: float
    upper: float


@dataclass(frozen=True)
class Whitening:
    """It has the name of one of pylda's classes."""

    bounds: tuple[Bounds, ...]
    anything: object
    cache: dict = field(default_factory=dict, init=False)


@dataclass(frozen=True)
class Nested(Medians):
    inner: Whitening


def test_nested_classes_are_found_from_type_hints(path, iris):
    fit = pylda.SampleRule.learn(NearestMedian(), "Species ~ .", iris)
    table = np.diag(np.r_[np.nan, -np.inf, 1:30])
    anything = {1: [1, 1.0, 2**70, -np.inf, None], ("a", 2.5): frozenset("xy"), "ids": np.array([2**60 + 1, -3])}
    inner = Whitening((Bounds(0.0, np.inf),), (anything, table, table.copy(), np.array(True)))
    inner.cache["secret"] = 1
    replace(fit, model=Nested(**vars(fit.model), inner=inner)).save(path)
    found = load(path, classes=[NearestMedian, Nested]).model.inner
    assert repr(found) == repr(replace(inner)) and type(found) is Whitening
    assert len(path.read_text().split(",")) < table.size / 2
    assert "secret" not in path.read_text() and __name__ not in path.read_text()


def test_the_callers_variables(reloaded, people, others):
    d, limit, towns, breaks = people, np.float32(0.5), ["Ayr", "Bath"], np.array([-99, 0, 99])  # noqa: F841
    m = people[["a", "c"]].to_numpy() ** 2  # noqa: F841
    fit = lda("d$g ~ d[, 2:3] + I(d$c > limit) + I(d$town %in% towns) + cut(d$a, breaks) + m + I(m[, 2]^2)")
    loaded, new = reloaded(fit), {**others, "m": others[["a", "c"]].to_numpy()}
    assert_identical(loaded.predict(new), fit.predict(new))


days = pd.to_datetime(["2020-01-01 00:00", "2020-07-01 12:30", "2021-01-01 00:00"])
LABELS = [
    ['a"\\', "Zoë\n", "1"],
    [-1, 7, 2**62],
    np.array([1, 2, 3], np.uint8),
    [0.1, 2.0, 1e300],
    [False, True, True],
    pd.array([1, 2, 3], "Int32"),
    pd.array(["x", "y", "z"], "string"),
    pd.Categorical(["z", "b", "a"], ["z", "b", "a"], ordered=True),
    pd.Categorical([3, 1, 2], np.array([3, 2, 1], np.int16)),
    days,
    days.as_unit("s").tz_localize("Europe/Paris"),
    days.tz_localize("UTC"),
    days.date,
    days.to_period("M"),
    days - days[0],
    [datetime.time(hour) for hour in (1, 2, 3)],
    pd.cut([1, 2, 3], [0, 1, 2.5, np.inf]),
    [Decimal("0.10"), Decimal(2), Decimal(3)],
    [("a", 1), ("a", 2), ("b", 1)],
    [b"a", b"b", b"\xff"],
]


@pytest.mark.parametrize("labels", LABELS)
def test_labels_keep_their_types(reloaded, labels, people):
    column = pd.Series(labels)
    frame = people.assign(
        g=column[people.g.factorize()[0]].set_axis(people.index), f=column[people.k % 3].set_axis(people.index)
    )
    fit = lda("factor(g) ~ a + factor(f)", frame)
    loaded = reloaded(fit)
    assert_same_rule(loaded, fit, frame)
    assert list(map(type, loaded.lev)) == list(map(type, fit.lev))


@pytest.mark.parametrize("names", [[10, 5], [("a", 1), ("a", 2)], days[:2], [0.5, "x y"]])
def test_columns_keep_their_labels(reloaded, names, people):
    x = people[["a", "c"]].set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    fit = lda(x, people.g)
    assert_same_rule(reloaded(fit), fit, x.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        (pylda.cutpoint_rule([-2, 0.1], [1, 2, 1], variable="x"), [-3, 0.1, 0.2]),
        (pylda.ml_rule({"a": stats.norm(0, 1), "b": stats.gamma(2, scale=1.5)}), [-1, 0.5, 3]),
        (pylda.bayes_rule({0: stats.poisson(2), 1: stats.binom(9, 0.6)}, [0.9, 0.1], [[0, 1], [5, 0]]), [1, 4, 12]),
        (
            pylda.ml_rule(
                {"n": stats.multivariate_normal([0, 1], [[2, 1], [1, 2]]), "t": stats.multivariate_t([1, 0], df=3)},
                variables=["u", "v"],
            ),
            [[0, 0.3], [2, -1]],
        ),
        (
            pylda.ml_rule({"a": stats.multinomial(4, [0.1, 0.2, 0.7]), "b": stats.multinomial(4, [0.3, 0.3, 0.4])}),
            [[1, 1, 2]],
        ),
        (pylda.ml_rule({"a": stats.dirichlet([1, 2, 3]), "b": stats.dirichlet([3, 2, 2])}), [[0.25, 0.25, 0.5]]),
    ],
)
def test_rules_without_a_sample(reloaded, rule, rows):
    assert_same_rule(reloaded(rule), rule, np.array(rows))


def test_what_cannot_be_saved_is_refused_by_name(path, people):
    class Mine(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * x

    for rule, message in [
        (pylda.ml_rule({"x": stats.norm(), "y": stats.gaussian_kde(people.a)}), "densities.*a gaussian_kde"),
        (pylda.ml_rule({"x": stats.norm(), "y": Mine(a=0, b=1, name="uniform")()}), "densities.*named families"),
        (pylda.cutpoint_rule(0, [int, frozenset()]), "cannot hold"),
    ]:
        with pytest.raises(PyldaError, match=message):
            rule.save(path)
    assert not list(path.parent.iterdir())


def numbers_in(value):
    if isinstance(value, dict | list):
        return [found for each in (value.values() if isinstance(value, dict) else value) for found in numbers_in(each)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize(("fn", "options"), [(lda, {}), (qda, {"shrinkage": 0.5}), (rda, {})])
@pytest.mark.parametrize("p", [4, 40])
@pytest.mark.parametrize("constant", [False, True])
def test_no_row_and_no_residual_is_in_the_file(path, groups, fn, options, p, constant):
    x, g = groups([8, 9], p)
    fn(np.c_[np.ones((17, int(constant))), x], g, **options).save(path, allow_rows=p > 4)
    stored = np.abs(numbers_in(json.loads(path.read_text())))
    for secret in x, x - np.array([x[g == k].mean(axis=0) for k in (0, 1)])[g]:
        assert np.abs(np.abs(secret).reshape(-1, 1) - stored).min() > 1e-11


def test_labels_that_no_coefficient_has_stay_out(path, reloaded, people):
    frame = people.assign(name=[f"customer {i}" for i in range(240)], day=pd.date_range("2020-01-01", periods=240))
    term = "I(name %in% c('customer 1', 'customer 2')) + I(day > '2020-03-01')"
    for data in frame, frame.astype({"name": "category"}):
        fit = lda(f"g ~ a + {term}", data, subset=data.name != "customer 3")
        assert_same_rule(reloaded(fit), fit, data)
        assert "customer 77" not in path.read_text() and "2020-05" not in path.read_text()


def test_the_size_does_not_grow_with_the_rows(path):
    lda("default ~ .", pylda.dataset("Default")).save(path)
    assert path.stat().st_size < 7000


@pytest.fixture
def saved(path, people):
    lda("g ~ scale(a) + town", people).save(path)
    return json.loads(path.read_text())


def sealed(content):
    content = {name: value for name, value in content.items() if name != "checksum"}
    return json.dumps({**content, "checksum": files.checksum(content)})


def test_spacing_and_line_endings_are_no_edit(path, saved):
    printed = str(load(path))
    path.write_bytes(json.dumps(saved, indent=8, sort_keys=True).replace("\n", "\r\n").encode("utf-8-sig"))
    assert str(load(path)) == printed


@pytest.mark.parametrize(
    "respell",
    [{"parse_int": float}, {"parse_float": lambda text: int(float(text)) if float(text) % 1 == 0 else float(text)}],
)
def test_another_tool_may_respell_the_numbers(path, respell, people, others):
    for fit in lda("factor(tenth * 10) ~ a + factor(id)", people, shrinkage="auto"), qda("k ~ a", people, method="mve"):
        fit.save(path)
        path.write_text(json.dumps(json.loads(path.read_text(), **respell), sort_keys=True))
        assert_same_rule(load(path), fit, others)


def test_damaged_files(path, saved):
    text = path.read_text()
    for content, message in [
        *((text[:end], "cut short") for end in (0, 30, len(text) // 2, len(text) - 3)),
        (text.replace('"low"', '"lo"'), "edited"),
        (json.dumps(saved | {"prior": [0.5, 0.25, 0.25]}), "edited"),
        (json.dumps(saved | {"prior": [float("nan")] * 3}), "edited"),
        (json.dumps(saved | {"checksum": None}), "edited"),
        (json.dumps(saved | {"format_version": 3}), "version 3, which is newer.*Upgrade"),
        ("[1, 2]", "not a file that"),
        ("a,b\n1,2\n", "not a file that"),
        ("[" * 100_000, "not a file that"),
    ]:
        path.write_text(content)
        with pytest.raises(PyldaError, match=f"fit.json.*{message}"):
            load(path)
    path.write_bytes(pickle.dumps(saved))
    with pytest.raises(PyldaError, match="pickle is never opened"):
        load(path)


def test_a_file_from_a_faulty_writer_is_refused_or_works(path, saved, others):
    """Whichever field is wrong, the error is pylda's."""

    def spoilt(value):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            kept = value[key]
            for wrong in None, [], "x", -1:
                value[key] = wrong
                yield
            value[key] = kept
            if isinstance(kept, dict | list):
                yield from spoilt(kept)

    refused = 0
    for _ in spoilt(saved):
        path.write_text(sealed(saved))
        try:
            load(path)
        except PyldaError:
            refused += 1
    assert refused > 250


def test_a_file_names_no_function_to_call(path):
    pylda.ml_rule({"a": stats.norm(), "b": stats.norm(1)}).save(path)
    content = json.loads(path.read_text())
    content["fit"]["densities"]["dict"][0][1]["family"] = "describe"
    path.write_text(sealed(content))
    with pytest.raises(PyldaError, match="must be a distribution"):
        load(path)


def test_a_file_past_the_limit_is_not_read(path, saved, monkeypatch, people):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    for call in load, lda("g ~ a", people).save:
        with pytest.raises(PyldaError, match="limit"):
            call(path)


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_save_leaves_the_old_file_whole(path, saved, people, monkeypatch, step):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, step, full)
    with pytest.raises(OSError, match="No space"):
        qda("g ~ a", people).save(path)
    assert json.loads(path.read_text()) == saved
    assert list(path.parent.iterdir()) == [path]


def test_paths(path, saved, people):
    fit, link = qda("g ~ a", people), path.with_name("latest.json")
    path.chmod(0o600)
    link.symlink_to(path)
    fit.save(str(link))
    assert link.is_symlink() and str(load(path)) == str(fit) and path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit.save(path.parent / "absent" / "fit.json")
    with pytest.raises(FileNotFoundError):
        load(path.with_name("absent.json"))
    for wrong in path.parent, None:
        with pytest.raises(PyldaError, match="fit.json"):
            fit.save(wrong)
