"""The one check that vectors which pair up by position are not labelled in different orders."""

from collections.abc import Iterable

import pandas as pd

from pylda.errors import PyldaError


def shared_index(indexes: Iterable[tuple[str, pd.Index]], n: int) -> pd.Index:
    """The first of these named indexes that has `n` labels. One that contradicts another is refused."""
    fitting = [(name, index) for name, index in indexes if len(index) == n]
    for i, (name, index) in enumerate(fitting):
        for owner, earlier in fitting[:i]:
            if index.equals(earlier):
                break
            if _contradict(earlier, index):
                raise PyldaError(
                    f"{name} has the same index labels as {owner}, or most of them, in another order. Line them up "
                    "with .loc or .reindex, or pair them by position with .to_numpy()"
                )
    return fitting[0][1] if fitting else pd.RangeIndex(n)


def _contradict(a: pd.Index, b: pd.Index) -> bool:
    """Whether two indexes of one length label mostly the same rows, but not at the same positions."""
    a, b = a.to_flat_index(), b.to_flat_index()
    in_a, in_b = a.isin(b).nonzero()[0], b.isin(a).nonzero()[0]
    # An index that was reset shares many labels with the old one by chance, as after a split into train and test.
    reset = any(index.equals(pd.RangeIndex(len(a))) for index in (a, b))
    if min(len(in_a), len(in_b)) <= (0.92 if reset else 0.5) * len(a):
        return False
    if not a[in_a].astype(object).equals(b[in_b].astype(object)):
        return True
    shifts = in_a - in_b  # One shift throughout is a lag, which is meant.
    return not reset and bool((shifts != shifts[0]).any())
