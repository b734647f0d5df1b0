"""Released formats must open in every later release. Never rewrite their samples: add a new format beside them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pylda import load, summary
from pylda.export.saving import files

SAMPLES = sorted(Path(__file__).parent.glob("format*/*.json"))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file_gives_what_its_fit_gave(path):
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


@pytest.mark.parametrize("path", [path for path in SAMPLES if path.parent.name == f"format{files.FORMAT_VERSION}"])
def test_no_saved_class_has_changed_its_fields(path, tmp_path):
    """If one has since a release, give the new field a default for older files, and raise the format's version."""

    def records(file):
        found = set()
        json.loads(file.read_text("utf-8"), object_hook=lambda each: found.add((each.get("class"), *sorted(each))))
        return {record for record in found if record[0]}

    load(path).save(tmp_path / "again.json", allow_rows=True)
    assert records(tmp_path / "again.json") == records(path)
