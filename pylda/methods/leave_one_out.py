"""Leave-one-out for a fit's rows, whether they are in memory or in chunks."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pylda.core.blocks import row_blocks
from pylda.core.columns import Columns
from pylda.core.decision import BlockDensities
from pylda.core.moments import Moments, merge
from pylda.data import Rows, Sample
from pylda.errors import PyldaError
from pylda.methods.method import Method
from pylda.methods.refits import Measure, left_out, log_densities, with_refits, without_one_case


def leave_one_out(
    method: Method,
    rows: Rows,
    closed_form: Callable[[Sample], BlockDensities | None],
    measure: Measure = log_densities,
) -> Callable[[Sample], BlockDensities]:
    """A function from the fitted sample, or one chunk of it, to its leave-one-out values.

    For chunks this makes a pass to find the few rows that have no closed form, and refits those from moments.
    """
    if rows.in_memory:
        return lambda sample: left_out(method, sample, closed_form, measure)
    rows.require_second_pass("Leave-one-out")
    if closed_form(rows.head()) is None:
        raise PyldaError(
            "Leave-one-out refits this rule for each row, so it needs the rows in memory, not in chunks. "
            "Fit to a sample of them"
        )
    held = rows.reduce("Leave-one-out", lambda chunk: _Held.of(chunk, closed_form(chunk), method), _Held.merged)
    everyone = np.arange(len(held.sample.codes))
    models = without_one_case(method, held.sample, everyone, held.others) if len(everyone) else ()
    # Rows are found again by value, as Dask may number its partitions anew.
    found = {
        _key(held.sample, row): measure(model, held.sample.x.block(slice(row, row + 1)))[0]
        for row, model in enumerate(models)
    }
    return lambda chunk: with_refits(
        closed_form(chunk), lambda at: np.array([found[_key(chunk, row)] for row in at]), len(chunk.levels)
    )


def _key(sample: Sample, row: int) -> tuple[float, ...]:
    weight = 1 if sample.weights is None else sample.weights[row]
    return sample.codes[row], weight, *sample.x.block(slice(row, row + 1))[0].tolist()


@dataclass(frozen=True, eq=False)
class _Held:
    """The rows whose leaving out lowers the rank, and the moments of all the `others`."""

    sample: Sample
    others: Moments

    @classmethod
    def of(cls, chunk: Sample, closed_form: BlockDensities | None, method: Method) -> "_Held":
        unknown = np.zeros(len(chunk.codes), bool)
        for rows in row_blocks(len(unknown), chunk.x.shape[1] + len(chunk.levels)):
            unknown[rows] = closed_form is None or np.isnan(closed_form(chunk.x.block(rows), rows)).any(axis=1)
        held = chunk.take(np.flatnonzero(unknown))
        others = chunk.take(np.flatnonzero(~unknown)).moments(method.separate)
        return cls(replace(held, x=Columns.of(held.x.block())), others)

    def merged(self, other: "_Held") -> "_Held":
        a, b = self.sample, other.sample
        weights = None if a.weights is None or b.weights is None else np.append(a.weights, b.weights)
        x = Columns.of(np.vstack([a.x.block(), b.x.block()]))
        return _Held(
            replace(a, x=x, codes=np.append(a.codes, b.codes), weights=weights), merge(self.others, other.others)
        )
