"""What a chunk leaves behind: its moments, and a few witness rows. Summaries merge.

The witnesses are the first row with each level of each factor. Preparing them as an ordinary sample, at the end,
gives the levels, their order, the contrasts and the checks that the whole data would get in memory.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pylda.design.checks import MAX_GROUPS, Doubts, row_number_doubts
from pylda.design.factors import Factor
from pylda.design.terms import MAX_TERMS
from pylda.design.variables import lost_row_doubts
from pylda.errors import PyldaError
from pylda.numerics.moments import Moments, group_moments, group_rows, merge
from pylda.streaming.chunk import DROPPED, KEPT, Chunk, Key
from pylda.streaming.columns import Column, Kinds, join, kinds_of, same_kinds, take

# What a witness shows: a factor's position (the response is 0), its level there, and the row's status.
Tag: TypeAlias = tuple[int, Any, int]


@dataclass(frozen=True, eq=False)
class Summary:
    """`moments` are those of `groups` and of the fully coded columns `keys`, both in order of appearance."""

    moments: Moments
    groups: list[Any]
    keys: list[Key]
    separate: bool
    witnesses: dict[str, Column]
    tags: list[list[Tag]]
    kinds: Kinds
    dropped: int
    doubts: Doubts
    fingerprint: int


def _leading(keys: list[Key], separate: bool) -> int:
    """How many of each group's first rows are witnesses. R's signs of qda's scaling depend on the first p."""
    return len(keys) + 50 if separate else 1


def summarise_chunk(chunk: Chunk, where: str, separate: bool) -> Summary:
    response = chunk.of_kept(chunk.response)
    keys: list[Key] = []
    moments = Moments(np.zeros(0, int), np.zeros((0, 0)), () if separate else (np.zeros((0, 0)),))
    if response.levels:
        x, keys = chunk.indicators()
        codes = response.codes if chunk.kept is None else response.codes[chunk.kept]
        moments = group_moments(x, codes, len(response.levels), separate=separate)

    factors = [chunk.response, *(value for value in chunk.variables.values.values() if isinstance(value, Factor))]
    first = [
        rows[: _leading(keys, separate) if factor is chunk.response else 1]
        for factor in factors
        for rows in group_rows((factor.codes.astype(np.int16) + 1) * 3 + chunk.status, 0)
    ]
    rows = np.unique(np.concatenate(first))
    tags = [
        [(i, [*factor.levels, None][factor.codes[row]], int(chunk.status[row])) for i, factor in enumerate(factors)]
        for row in rows
    ]
    witnesses = {name: take(column, rows) for name, column in chunk.columns.items()}

    plan, dropped = chunk.recipe.plan, np.flatnonzero(chunk.status == DROPPED)
    doubts = lost_row_doubts(plan, chunk.response, chunk.variables, chunk.reader, dropped)
    doubts |= row_number_doubts(chunk.reader.blocks, plan.dotted)
    kinds = kinds_of(chunk.columns, where)
    return Summary(
        moments, response.levels, keys, separate, witnesses, tags, kinds, len(dropped), doubts, chunk.fingerprint
    )


def aligned(summary: Summary, groups: list[Any], keys: list[Key]) -> Moments:
    """The moments in a wider layout. A level's indicator is 0 in rows that lack it, so padding is exact."""
    own = summary.moments
    if summary.groups == groups and summary.keys == keys:
        return own
    at_group, at_key = ({name: i for i, name in enumerate(names)} for names in (groups, keys))
    rows = np.array([at_group[group] for group in summary.groups], dtype=int)
    columns = np.array([at_key[key] for key in summary.keys], dtype=int)

    def widened(values: np.ndarray) -> np.ndarray:
        wide = np.zeros((len(values), len(keys)))
        wide[:, columns] = values
        return wide

    counts, means = np.zeros(len(groups), int), np.zeros((len(groups), len(keys)))
    counts[rows], means[rows] = own.counts, widened(own.means)
    roots = list(map(widened, own.roots))
    if summary.separate:
        by_group = dict(zip(summary.groups, roots, strict=True))
        roots = [by_group.get(group, np.zeros((0, len(keys)))) for group in groups]
    return Moments(counts, means, tuple(roots))


def merge_summaries(a: Summary, b: Summary) -> Summary:
    kinds = same_kinds(a.kinds, b.kinds)
    groups, keys = list(dict.fromkeys(a.groups + b.groups)), list(dict.fromkeys(a.keys + b.keys))
    if len(groups) > MAX_GROUPS:
        raise PyldaError(f"The response has over {MAX_GROUPS:,} groups, the limit. Is it an identifier, or continuous?")
    if len(keys) > max(MAX_TERMS, len(a.keys)):
        raise PyldaError(f"The factors' levels give over {MAX_TERMS:,} columns, the limit. Is one an identifier?")
    moments = merge(aligned(a, groups, keys), aligned(b, groups, keys)) if groups else a.moments

    seen, new, leading = Counter(tag for tags in a.tags for tag in tags), [], _leading(keys, a.separate)
    for row, tags in enumerate(b.tags):
        if any(seen[tag] < (leading if tag[::2] == (0, KEPT) else 1) for tag in tags):
            seen.update(tags)
            new.append(row)
    witnesses = a.witnesses
    if new:
        witnesses = {name: join(name, [witnesses[name], take(b.witnesses[name], np.array(new))]) for name in witnesses}
    tags_kept, dropped = a.tags + [b.tags[row] for row in new], a.dropped + b.dropped
    doubts = Counter(a.doubts) + Counter(b.doubts)
    fingerprint = hash((a.fingerprint, b.fingerprint))
    return Summary(moments, groups, keys, a.separate, witnesses, tags_kept, kinds, dropped, doubts, fingerprint)
