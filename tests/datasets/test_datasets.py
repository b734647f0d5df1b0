import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from pylda import PyldaError, dataset

RECORDED = json.loads((Path(__file__).parents[1] / "reference" / "datasets.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_holds_what_r_holds(name):
    frame, recorded = dataset(name), RECORDED[name]
    assert (len(frame), list(frame)) == (recorded["rows"], recorded["columns"])
    levels = {title: list(column.cat.categories) for title, column in frame.select_dtypes("category").items()}
    assert levels == dict(recorded["levels"])
    for title, total in recorded["sums"].items():
        values = frame[title].cat.codes + 1 if title in levels else frame[title]
        assert values @ np.arange(1, len(frame) + 1) == pytest.approx(total, rel=1e-12)


@pytest.mark.parametrize(("name", "shape"), [("cuckoos", (120, 4)), ("Smarket", (1250, 9)), ("Default", (10_000, 4))])
def test_is_complete(name, shape):
    frame = dataset(name)
    assert frame.dropna().shape == shape
    assert isinstance(frame.index, pd.RangeIndex)


@pytest.mark.parametrize(("name", "step", "shape"), [("nottem", "MS", (240, 1)), ("clemson_temps", "D", (7305, 2))])
def test_series_have_no_gaps(name, step, shape):
    frame = dataset(name)
    assert frame.index.freqstr == step
    assert frame.dropna().shape == shape


def test_smarket_gives_islrs_table():
    market = dataset("Smarket")
    train, test = market[market.Year < 2005], market[market.Year == 2005]
    fit = LinearDiscriminantAnalysis().fit(train[["Lag1", "Lag2"]], train.Direction)
    counts = pd.crosstab(fit.predict(test[["Lag1", "Lag2"]]), test.Direction)
    assert counts.to_numpy().tolist() == [[35, 35], [76, 106]]


@pytest.mark.parametrize(("threshold", "counts"), [(0.5, [[9644, 252], [23, 81]]), (0.2, [[9432, 138], [235, 195]])])
def test_default_gives_islrs_tables(threshold, counts):
    credit = dataset("Default")
    x, yes = np.column_stack([credit.balance, credit.student.cat.codes]), credit.default == "Yes"
    means = np.array([x[~yes].mean(0), x[yes].mean(0)])
    residuals = x - means[yes.astype(int)]
    direction = np.linalg.solve(residuals.T @ residuals / (len(x) - 2), means[1] - means[0])
    log_odds = (x - means.mean(0)) @ direction + np.log(yes.sum() / (~yes).sum())
    assert pd.crosstab(log_odds > np.log(threshold / (1 - threshold)), yes).to_numpy().tolist() == counts


def test_each_call_gives_a_new_frame():
    edited = dataset("iris")
    edited.iloc[0, 0] = -1
    assert dataset("iris").iloc[0, 0] == 5.1


@pytest.mark.parametrize("name", ["Iris", "iris.csv", None, ["iris"]])
def test_an_unknown_name_lists_them_all(name):
    with pytest.raises(PyldaError, match="'iris', .*'clemson_temps'$"):
        dataset(name)
