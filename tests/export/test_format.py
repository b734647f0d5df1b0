"""Files of format 1 must open in every later release. Never rewrite those in format1/: add a new format beside it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pylda import load, summary

SAMPLES = sorted((Path(__file__).parent / "format1").glob("*.json"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_file_of_format_1_gives_what_its_fit_gave(path):
    fit, expected = load(path), json.loads(path.with_suffix(".expected").read_text("utf-8"))
    found = fit.predict(pd.DataFrame(expected["rows"]))
    assert list(map(str, fit.lev)) == expected["groups"]
    assert list(map(str, found.class_)) == expected["class"]
    np.testing.assert_allclose(found.posterior, expected["posterior"], rtol=1e-9, atol=1e-12)
    assert str(fit)
    if "scores" in expected:
        np.testing.assert_allclose(found.x, expected["scores"], rtol=1e-9, atol=1e-12)
    if "F" in expected:
        np.testing.assert_allclose(summary(fit).univariate.F, expected["F"], rtol=1e-9)
        assert "Confusion table" in str(summary(fit))
