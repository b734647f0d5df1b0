"""Write sample files of the current format, with the results that they must always give.

    python tests/export/write_samples.py FOLDER

A file that exists is never written again: the point of it is that an earlier release made it.
"""

import datetime
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import pylda
from pylda import fisher_rule, lda, lr_rule, qda, rda


def samples():
    """Each rule's name, the rule, and new rows for it."""
    from conftest import TERMS, make_people

    d, new = make_people(90, 0).assign(one=1), make_people(4, 1, spread=2).assign(one=1)
    d.loc[5, "c"] = np.nan
    rng, g = np.random.default_rng(0), np.arange(8) % 2
    wide = pd.DataFrame(rng.normal(size=(11, 14)) + np.outer(np.arange(11) % 2, np.arange(14) < 3)).add_prefix("x")
    limit, towns, breaks = 0.5, ["Ayr", "Bath"], np.array([-99, 0, 99])  # noqa: F841
    whole = make_people(90, 2)
    summaries = pylda.group_stats("g ~ a + c", d)

    yield "lda", lda("g ~ one + a + c * town", d, prior=[0.5, 0.3, 0.2], CV=True, freq="k").flip("LD2"), new
    for name, at in [("factors", 0), ("bases", 7), ("splines", 8), ("summaries", 9), ("cuts", 10), ("crossed", 14)]:
        yield f"lda_{name}", lda(f"g ~ {TERMS[at]}", whole), new
    yield "lda_caller", lda("d$g ~ d[, 2:3] + I(d$a > limit) + I(d$town %in% towns) + cut(d$c, breaks)"), new
    yield "lda_selected", lda("g ~ a + b + c", d, select=pylda.stepwise("g ~ a + b + c", d, enter=0.01).select), new
    yield "lda_robust", lda("g ~ a + c", d, method="mve", seed=np.random.default_rng(0)), new
    yield "lda_wide_tuned", lda(wide[:8], g, shrinkage="auto"), wide[8:]
    yield "lda_statistics", lda(pylda.GroupStats(summaries.means, summaries.pooled), prior="equal"), new
    yield "qda", qda("g ~ a + b + c", d, weights="tenth", select=2), new
    yield "qda_chunks", qda("g ~ a + home", [d[:40], d[40:]]), new
    yield "qda_wide", qda(wide[:8], g, shrinkage=0.5), wide[8:]
    yield "rda", rda("g ~ exp(a) + I(b^3) + c + I(k == 1)", d), new
    yield "rda_wide", rda(wide[:8], g, gamma=0.2, lambda_=0.5), wide[8:]
    yield "rda_screened", rda(wide[:8] + np.outer(g, np.arange(14) == 0) * 9, g), wide[8:]
    yield "lda_units", lda("g ~ a + c", d, by=np.arange(90) // 3), new
    yield "lda_pca", lda("g ~ a + b + c", d, pca=2), new
    yield "qda_gaps", qda("g ~ a + b + c", d, na_action="use"), new.assign(a=[1, np.nan, 0, np.nan])
    yield "qda_tuned", qda("g ~ a + c", d, shrinkage="auto"), new
    yield "flexda", pylda.flexda("g ~ a + c", d[:30]), new
    yield "knn_rule", pylda.knn_rule("g ~ a + c", d[:30], k=3), new
    yield "kernel_rule", pylda.kernel_rule("g ~ a + c", d[:30]), new
    yield "fisher_rule", fisher_rule("g ~ a + c", d), new
    yield "lr_rule", lr_rule("g ~ a + c", d, "separate"), new
    yield "cutpoint_rule", pylda.cutpoint_rule([0, 1.5], [True, False, True], variable="a"), new
    yield (
        "bayes_rule",
        pylda.bayes_rule({0: stats.poisson(1), 1: stats.binom(5, p=0.6)}, [0.8, 0.2], [[0, 1], [5, 0]], variables="k"),
        new,
    )
    joint = {0.5: stats.multivariate_normal([0, 1], [[2, 1], [1, 2]]), 2.0: stats.multivariate_t([1, 0], df=3)}
    yield "ml_rule", pylda.ml_rule(joint, variables=["a", "c"]), new
    days = pd.date_range("2020-01-01", periods=4, tz="Europe/Paris").as_unit("s")
    yield "labels_times", lda(d[["a"]], pd.Categorical.from_codes(d.g.factorize()[0] + 1, days)), new
    mixed = [datetime.date(2020, 1, 1), pd.Interval(0, np.inf), pd.Period("2020-03"), ("a", 1), b"\xff", "Zoë", 7]
    yield "labels_mixed", pylda.cutpoint_rule(np.arange(6) - 2, mixed, variable="a"), new


def main(folder):
    warnings.simplefilter("ignore", pylda.PyldaWarning)
    for name, rule, rows in samples():
        if not (path := folder / f"{name}.json").exists():
            rule.save(path, allow_rows=name in ("qda_wide", "rda_wide", "flexda", "knn_rule", "kernel_rule"))
            found = rule.predict(rows)
            expected = {
                "rows": rows[[name.rpartition("$")[2] for name in rule.blueprint.variables]].to_dict("list"),
                "groups": list(map(str, rule.prior.index)),
                "class": list(map(str, found.class_)),
                "posterior": found.posterior.to_numpy().tolist(),
            }
            if isinstance(rule, pylda.LDA):
                expected["scores"] = found.x.to_numpy().tolist()
            if isinstance(rule, pylda.LDA | pylda.QDA | pylda.RDA) and name not in ("lda_statistics", "lda_units"):
                expected["F"] = pylda.summary(rule).univariate.F.tolist()
            path.with_suffix(".expected").write_text(json.dumps(expected) + "\n", "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
