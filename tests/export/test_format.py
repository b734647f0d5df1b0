"""Files of format 1 must open in every later release. Never rewrite those in format1/: add a new format beside it."""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pylda import load, summary
from pylda.core.moments import Moments
from pylda.core.pooled import Discriminants, Pooled
from pylda.core.separate import Separate
from pylda.core.whitening import Whitening
from pylda.data import Blueprint, Groups, Origin
from pylda.rules.rda.choice import Choice, Setting, Tails, Trial
from pylda.rules.rda.model import Covariance, Regularised, Term
from pylda.rules.rda.transformation import Transformation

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


def test_the_manual_names_every_field():
    def names(value, are_fields=True):
        if isinstance(value, dict):
            for name, each in value.items():
                yield from [name] if are_fields else []
                yield from names(each, name not in ("inputs", "constants", "learnt", "indexing", "keywords"))
        elif isinstance(value, list):
            for each in value:
                yield from names(each)

    manual = (Path(__file__).parents[2] / "docs/file-format.md").read_text("utf-8")
    used = {name for path in SAMPLES for name in names(json.loads(path.read_text("utf-8")))}
    assert len(used) > 100
    assert not used - set(re.findall(r"`(\w+)`", manual))


def test_no_class_has_gained_a_field_that_saving_would_drop():
    """If one has, save it, give it a default for older files, and raise the format's version."""
    saved = {
        Blueprint: 9, Groups: 2, Origin: 6, Moments: 5, Pooled: 4, Separate: 4, Whitening: 8, Discriminants: 5,
        Regularised: 10, Term: 3, Covariance: 3, Transformation: 3, Choice: 8, Trial: 5, Setting: 3, Tails: 2,
    }  # fmt: skip
    assert {kind: len(dataclasses.fields(kind)) for kind in saved} == saved
