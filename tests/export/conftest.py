import numpy as np
import pandas as pd
import pytest


def make_people(n, seed, spread=1):
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.arange(n) % 3)
    return pd.DataFrame(
        {
            "g": np.array(["low", "mid", "top"])[g],
            "a": (spread * rng.normal(size=n) + g).round(2),
            "b": rng.lognormal(g / 3, 0.5 * spread),
            "c": spread * rng.normal(size=n) * (1 + g) - g,
            "k": rng.integers(1, 5, n),
            "tenth": rng.integers(1, 4, n) / 10,
            "town": rng.choice(["Ayr", "Bath", "O'Neill"], n),
            "home": rng.choice(["Ayr", "Bath"], n),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L"], ordered=True),
            "grade": pd.Categorical(rng.choice([30, 10, 20], n), [30, 10, 20]),
            "flag": rng.random(n) < 0.3 + g / 5,
            "id": 2**60 + rng.integers(0, 3, n),
        }
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.fixture
def people():
    """Three groups, with a predictor of each kind."""
    return make_people(240, 0)


@pytest.fixture
def others():
    """New rows that reach beyond `people`, and in which each column but id has a missing value."""
    frame = make_people(60, 1, spread=2).astype({"flag": "boolean"})
    for row, name in enumerate(frame.columns.drop("id")):
        frame[name] = frame[name].mask(frame.index == row)
    return frame


TERMS = [
    "a * town + size + flag + grade",
    "town:home + a:b - 1",
    "size:a + flag:town",
    "log(b) + sqrt(b) + exp(a/4) + abs(c) + log1p(b) + log(b, 3):c + np.log10(b):a + log2(b):k",
    "sin(a) + cos(c) + tan(a/50) + asin(a/40) + floor(c) + ceiling(b) + as.integer(c * 2) + floor(log10(10^k))",
    "round(a, 1) + round(c) + I(a %% 0.3) + I(c %/% -2) + I(-k %% 3) + I(a/b) + I(k/3 * a) + I(b^a/1e3 > 0.001)",
    "pmin(a, c, 1) + pmax(a, b, na.rm = TRUE) + pmax(log(k - 1), -1) + I(1/(k - 1) > 0.7)",
    "scale(a) + poly(b, 3) + poly(c, 2, raw = TRUE):flag + scale(cbind(a * c, k^2), scale = FALSE)",
    "bs(a, df = 5) + ns(c, df = 3) + bs(b, degree = 1, knots = 1.2)",
    "I((a - mean(a))^2/sd(c)) + I(b > median(b)) + I(c/max(c) - min(as.numeric(size)))",
    "cut(a, c(-Inf, 0, 1, Inf)) + cut(k, c(1, 2, 4), include.lowest = TRUE) + cut(c, 3, ordered_result = TRUE)",
    "cut(k, 1:4, right = FALSE, include.lowest = TRUE, labels = FALSE) + cut(b, c(0, 1, 99), c('x', 'y')):a",
    "factor(k) + factor(tenth) + factor(id) + relevel(factor(town), 'Bath') + as.factor(a > 1)",
    "ordered(k) + factor(town, lev = c('Bath', 'Ayr', \"O'Neill\"), labels = c('x', 'y', 'x')) + as.character(grade)",
    "interaction(town, flag) + as.numeric(size) + as.numeric(grade) + as.numeric(as.character(grade)):a",
    "I(factor(k):size) + as.character(tenth)",
    "I(town == 'Ayr') + I(town != home) + I(size > 'S') + I(k %in% c(1, 3)) + I(home %in% c('Ayr', NA)) + a",
    "I(0 < a < 1) + I(!flag | c > 0) + I(a > 0 & k != 2) + I(grade == 10) + I(id > 1152921504606846976) + I(flag * b)",
    "ifelse(a > 1, b, 0) + ifelse(flag, town, 'none') + ifelse(c > 0, flag, k > 2) + I(is.na(a) + is.na(town) + k)",
    "I(a > 0.12345678901234567) + I(c * 1.2345678901234567e-3) + as.matrix(cbind(b, k))",
]


@pytest.fixture
def formulas():
    return TERMS


@pytest.fixture(params=TERMS, ids=lambda terms: terms[:20])
def formula(request):
    """Between them, these use every function and operator of the formula language."""
    return f"g ~ {request.param}"
