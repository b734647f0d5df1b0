"""What a formula means where formulaic alone would read it otherwise, and what it may not do."""

import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from pylda.chunks import open_rows
from pylda.errors import PyldaError, PyldaWarning


def design(formula, data, **options):
    rows = open_rows(formula, data, **options)
    return rows.labels().frame(rows.head().x.block(), rows.blueprint.columns)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(k^2)", lambda d: d.k**2),
        ("I(k**30)", lambda d: d.k.astype(float) ** 30),
        ("I(k^-1)", lambda d: 1 / d.k),
        ("I(2^k^2)", lambda d: 2.0 ** (d.k**2)),
        ("log(x, 2)", lambda d: np.log2(d.x)),
        ("np.log(x)", lambda d: np.log(d.x)),
        ("np.where(x > 4, x, pi)", lambda d: np.where(d.x > 4, d.x, np.pi)),
        ("scale(x, scale=False)", lambda d: d.x - d.x.mean()),
        ("C(k > 2)", lambda d: d.k > 2),
        ("I(" + " + ".join(["x"] * 3000) + ")", lambda d: 3000 * d.x),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_arithmetic(d, term, expected):
    np.testing.assert_allclose(design(f"y ~ {term}", d).squeeze(), expected(d).astype(float))


def test_small_integers_do_not_overflow(d):
    d["k"] = d.k.astype("int8") * 20
    assert design("y ~ I(k * k) + k:I(k)", d).max().tolist() == [10_000, 10_000]


@pytest.mark.parametrize("name", ["Sepal.Length", "class", "log", "C", "I", "T", "pi", "größe", "Intercept", "True"])
def test_functions_and_variables_are_looked_up_apart(d, name):
    found = design(f"y ~ {name} + log({name}) + I({name}^2)", d.rename(columns={"x": name}))
    assert found.columns.tolist() == [name, f"log({name})", f"I({name}^2)"]
    np.testing.assert_allclose(found, np.c_[d.x, np.log(d.x), d.x**2])


@pytest.mark.parametrize(
    "name", [0, 1, "a b", "TRUE", ".", "a`b", "a\\b", "x\ny", "a:b", "d$x", "_x", "长 度", "exit()"]
)
def test_any_name_works_under_a_dot_and_pasted_back(d, name):
    data = d[["y", "x"]].rename(columns={"x": name})
    (term,) = open_rows("y ~ .", data).blueprint.terms
    sample = open_rows(f"y ~ {term.label}", data).head()
    assert term.label.startswith("`")
    np.testing.assert_array_equal(sample.x.block()[:, 0], d.x)
    np.testing.assert_array_equal(sample.blueprint.apply(data)[0].block()[:, 0], d.x)


def test_terms_give_labels_and_positions(d):
    blueprint = open_rows("y ~ x + z + f * poly(k, 2)", d).blueprint
    assert [(term.label, list(term.positions)) for term in blueprint.terms] == [
        ("x", [0]),
        ("z", [1]),
        ("f", [2, 3]),
        ("poly(k, 2)", [4, 5]),
        ("f:poly(k, 2)", [6, 7, 8, 9]),
    ]
    assert blueprint.variables == ("x", "z", "f", "k")


@pytest.mark.parametrize(
    "term", ["scale(x)", "I(x > 2)", "poly(x, 2)", "bs(x)", "ns(x, 2)", "cut(x, 2)", "factor(x > 4)"]
)
def test_a_missing_value_costs_its_own_row(d, term):
    d.loc[4, "x"] = np.nan
    sample = open_rows(f"y ~ {term}", d)
    assert sample.labels().index.tolist() == [i for i in range(30) if i != 4]
    x = sample.blueprint.apply(d)[0].block()
    assert np.isnan(x).any(axis=1).nonzero()[0].tolist() == [4]


@pytest.mark.parametrize(
    "formula", ["my.y ~ x + my.y", "factor(my.y) ~ .", "my.y ~ x * my.y", "factor(my.y) ~ my.y + x"]
)
def test_the_response_is_no_predictor(d, formula):
    assert design(formula, d[["y", "x"]].rename(columns={"y": "my.y"})).columns.tolist() == ["x"]


@pytest.mark.parametrize(
    ("response", "levels"),
    [
        ("I(x > 5)", [False, True]),
        ("x > 5", [False, True]),
        ("factor(k)", [1, 2, 3, 4, 5]),
        ("factor(k, levels = c(3, 1, 2, 4, 5))", [3, 1, 2, 4, 5]),
        ("interaction(k > 2, f)", ["FALSE.a", "TRUE.a", "FALSE.B", "TRUE.B", "FALSE.c", "TRUE.c"]),
        ("ifelse(x > 5, 'hi', 'Lo')", ["hi", "Lo"]),
    ],
)
def test_the_response_may_be_an_expression(d, response, levels):
    found = open_rows(f"{response} ~ z", d).groups.levels.tolist()
    assert found == levels
    assert list(map(type, found)) == list(map(type, levels))


def test_callers_variables(d):
    group, size, cutoff, wanted, both = d.y, d.x.tolist(), 4, {"a", "c"}, d[["x", "z"]]  # noqa: F841
    np.testing.assert_array_equal(open_rows("group ~ size").head().x.block()[:, 0], d.x)
    assert [open_rows("d$y ~ both").blueprint.columns.tolist() for _ in "."] == [["bothx", "bothz"]]
    sample = open_rows("y ~ I(x > cutoff) + I(f %in% wanted)", d).head()
    cutoff = 100  # noqa: F841
    np.testing.assert_array_equal(sample.blueprint.apply(d)[0].block(), np.c_[d.x > 4, d.f != "B"])
    np.testing.assert_array_equal(open_rows("d$y ~ d$x").blueprint.apply(d.head(2))[0].block()[:, 0], d.x[:2])
    assert "y" not in open_rows("d$y ~ .", d).blueprint.variables


def test_dates_compare_with_text(d):
    d["day"] = pd.date_range("2020-01-01", periods=30)
    assert len(design("y ~ x", d, subset="day < '2020-01-26' & day != '2020-01-02'")) == 24


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + z - zz", "'zz' is not a column.*Did you mean 'z'"),
        ("y ~ foo(x)", "cannot call 'foo'.*as a column"),
        ("y ~ design(x)", "cannot call 'design'"),
        ("y ~ __import__('os')", "cannot call '__import__'"),
        ("y ~ x.mean()", "cannot call 'x.mean'"),
        ("y ~ np$pi", r"'np\$pi' is not"),
        ("y ~ d$__class__", "'__class__' is not a column of 'd'"),
        ("y ~ x[1]", "index only the columns"),
        ("y ~ my x", "backticks"),
        ("y ~ log(x", "ends early"),
        ("y ~ I(x = 2 & k && 1)", "Write &"),
        ("y + x", "one '~'"),
        ("~ x", "one '~'"),
        ("y ~ 1", "no predictors"),
        ("y ~ x - x", "no predictors"),
        ("y ~ x * 2", r"I\(\)"),
        ("y ~ x / 1", r"I\(\)"),
        ("y ~ x^0.5", r"I\(x\^2\)"),
        ("y ~ log(f)", "'f' holds text"),
        ("y ~ I(f == c('a', 'c'))", "%in%"),
        ("y ~ poly(k, 5)", "distinct values"),
        ("y ~ poly(x, z, degree = 2)", "too many arguments"),
        ("y ~ log(x, bass = 2)", "'bass'"),
        ("y ~ relevel(f, 'd')", "levels are 'a', 'B', 'c'"),
        ("y ~ I(x - mean(ifelse(k > 1, x, NA)))", "na.rm = TRUE"),
        ("y ~ log(k - 1)", r"infinite values in 'log\(k - 1\)'"),
        ("y ~ scale(1/(k - 1))", "infinite"),
        ("y ~ mean(x)", "has 1 values"),
        ("cbind(k, x) ~ z", "several columns"),
        ("y ~ " + "(" * 1000 + "x" + ")" * 1000, "limit is 50"),
        ("y ~ I(" + "-" * 1000 + "x)", "limit is 50"),
        ("y ~ I(" + "x^" * 1000 + "x)", "limit is 50"),
        ("y ~ " + "x + " * 300_000 + "x", "limit is 1,000,000"),
        ("y ~ I(x %in% 1:1e12)", "limit is 1,000,000"),
        ("y ~ poly(x, 1e9, raw = TRUE)", "from 1 to 100"),
        ("y ~ " + ":".join(f"factor(k + {i})" for i in range(9)), "limit is 10,000"),
    ],
    ids=lambda text: text[:30],
)
def test_refused(d, formula, message):
    with pytest.raises(PyldaError, match=message):
        open_rows(formula, d)


@pytest.mark.parametrize("terms", [".^5", ".^1000", ".*.*.*.", ".:.:."])
def test_too_many_terms(terms):
    wide = pd.DataFrame(np.eye(100)).assign(y=[0, 1] * 50)
    with pytest.raises(PyldaError, match="limit is 10,000"):
        open_rows(f"y ~ {terms}", wide)


def test_an_undefined_value_is_not_dropped_silently(d):
    with pytest.warns(PyldaWarning, match=rf"sqrt\(z\) is undefined in {(d.z < 0).sum()} of"):
        assert open_rows("y ~ sqrt(z)", d).origin.dropped == (d.z < 0).sum()


def fuzzed(rng, functions):
    """A well-formed expression with no regard for types, and then perhaps a typing slip."""
    atoms = "x z k f y o l day . 0 1 2 3 -1 0.5 1e308 TRUE NA NULL Inf 'a' '' `x` c(1,2) c('a','B') cbind(x,z)"
    keywords = "degree raw df knots levels labels ref center scale na.rm sep drop right breaks ordered x"
    operators = "+ - * / : ^ %in% %% %/% == < & | ~"

    def grow(depth):
        shape = rng.random()
        if depth == 0 or shape < 0.25:
            return rng.choice(atoms.split())
        if shape < 0.5:
            return f"{grow(depth - 1)} {rng.choice(operators.split())} {grow(depth - 1)}"
        if shape < 0.6:
            return f"{rng.choice(['-', '!', ''])}({grow(depth - 1)})"
        more = [
            rng.choice(["", "", rng.choice(keywords.split()) + "="]) + grow(depth - 1)
            for _ in range(rng.choice([0, 0, 1, 1, 2]))
        ]
        return f"{rng.choice(functions)}({', '.join([grow(depth - 1), *more])})"

    text = f"{grow(1) if rng.random() < 0.2 else 'y'} ~ {grow(rng.choice([1, 2, 3]))}"
    at = rng.randrange(len(text))
    return text if rng.random() < 0.8 else text[:at] + rng.choice(["", *"()[]`'\"\\,=$%#\n\0²é"]) + text[at + 1 :]


@pytest.mark.filterwarnings("ignore::pylda.errors.PyldaWarning")
def test_fuzz_gives_only_results_or_our_error(d):
    from pylda.formula.functions import FUNCTIONS

    d = d.assign(o=pd.cut(d.x, 3), l=d.z > 0, day=pd.date_range("2020", periods=30), z=d.z.mask(d.k == 2))
    rng, results = random.Random(1), 0
    for _ in range(4000):
        formula = fuzzed(rng, list(FUNCTIONS))
        try:
            rows = open_rows(formula, d)
        except PyldaError:
            continue
        results += 1
        with np.errstate(over="ignore"):
            again = rows.blueprint.apply(d.loc[rows.labels().index])[0].block()
            np.testing.assert_allclose(again, rows.head().x.block(), atol=1e-12, err_msg=formula)
    assert results > 200


def test_a_plain_sum_loads_no_formula_library():
    script = (
        "import sys, pandas; from pylda.chunks import open_rows;"
        "open_rows('y ~ . + log(x) - z', pandas.DataFrame({'y': [1, 1, 2], 'x': [1, 2, 4], 'z': 0, 'f': list('aba')}));"
        "print({'formulaic', 'narwhals', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
