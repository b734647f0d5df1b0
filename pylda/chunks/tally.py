"""What chunks leave behind: their moments, and a few example rows. The tallies of two sets of chunks merge.

A chunk cannot know which levels the others have, so its moments are those of a column for every level that it has.
The examples are the first row with each level of each factor. Learning from them at the end gives the levels, their
order, the contrasts and the checks that the whole data would get in memory.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias, cast

import numpy as np
import pandas as pd

from pylda.chunks.columns import Column, Kinds, columns_of, join, kinds_of, same_kinds, take
from pylda.core.columns import Columns
from pylda.core.moments import Moments, group_rows, merge, stack_roots
from pylda.data.blueprint import Blueprint, Coding, contrast_table
from pylda.data.checks import MAX_GROUPS, Findings, check_predictor, check_response, check_text
from pylda.data.model_frame import ModelFrame
from pylda.data.subsets import missing_counts
from pylda.data.variables import code_terms
from pylda.errors import PyldaError
from pylda.formula.syntax import deparse, names_in
from pylda.formula.terms import MAX_TERMS, Interaction, Plan, Run
from pylda.inputs.factors import Factor, used_levels
from pylda.inputs.types import Label

# A column with every factor fully coded: its term's position, then each variable's level or column number.
Key: TypeAlias = tuple[int, tuple[Label, ...]]
# What an example shows: a factor's position (the response is 0), its level there, and the row's status.
Shown: TypeAlias = tuple[int, Label, int]

UNSELECTED, DROPPED, KEPT = range(3)


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of the data, what each one shows, and their weights. An unselected row has the weight 0."""

    columns: dict[str, Column]
    shown: list[list[Shown]]
    weights: np.ndarray

    def extended(self, other: "Examples", leading: int) -> "Examples":
        """With those of the other rows that show something new, or are among a group's `leading` rows."""
        seen, new = Counter(item for row in self.shown for item in row), []
        for i, row in enumerate(other.shown):
            if any(seen[item] < (leading if item[::2] == (0, KEPT) else 1) for item in row):
                seen.update(row)
                new.append(i)
        if not new:
            return self
        columns = {
            name: join(name, [own, take(other.columns[name], np.array(new))]) for name, own in self.columns.items()
        }
        return Examples(
            columns, self.shown + [other.shown[i] for i in new], np.append(self.weights, other.weights[new])
        )


@dataclass(frozen=True, eq=False)
class Tally:
    """`moments` are those of `groups` and of the fully coded columns `keys`, both in order of appearance."""

    moments: Moments
    groups: list[Label]
    keys: list[Key]
    separate: bool
    private: bool
    examples: Examples
    kinds: Kinds
    findings: Findings
    read: int
    dropped: int

    def merged(self, other: "Tally") -> "Tally":
        kinds = same_kinds(self.kinds, other.kinds)
        groups, keys = list(dict.fromkeys(self.groups + other.groups)), list(dict.fromkeys(self.keys + other.keys))
        if len(groups) > MAX_GROUPS:
            raise PyldaError(
                f"The response has over {MAX_GROUPS:,} groups, the limit. Is it an identifier, or continuous?"
            )
        if len(keys) > max(MAX_TERMS, len(self.keys)):
            raise PyldaError(f"The factors' levels give over {MAX_TERMS:,} columns, the limit. Is one an identifier?")
        moments = merge(self._widened(groups, keys), other._widened(groups, keys)) if groups else self.moments
        examples = self.examples.extended(other.examples, 1 if self.private else _leading(keys, self.separate))
        counted = self.findings + other.findings, self.read + other.read, self.dropped + other.dropped
        return Tally(moments, groups, keys, self.separate, self.private, examples, kinds, *counted)

    def _widened(self, groups: list[Label], keys: list[Key]) -> Moments:
        """The moments in a wider layout. A level's indicator is 0 in rows that lack it, so padding is exact."""
        own = self.moments
        if self.groups == groups and self.keys == keys:
            return own
        at_group, at_key = ({name: i for i, name in enumerate(names)} for names in (groups, keys))
        rows = np.array([at_group[group] for group in self.groups], dtype=int)
        columns = np.array([at_key[key] for key in self.keys], dtype=int)

        def spread(values: np.ndarray, positions: np.ndarray, size: int) -> np.ndarray:
            wide = np.zeros((*values.shape[:-1], size), values.dtype)
            wide[..., positions] = values
            return wide

        means, precision, *roots = (spread(each, columns, len(keys)) for each in (own.means, own.precision, *own.roots))
        counts, means, weights = (spread(each.T, rows, len(groups)).T for each in (own.counts, means, own.weights))
        if self.separate:
            by_group = dict(zip(self.groups, roots, strict=True))
            roots = [by_group.get(group, np.zeros((0, len(keys)))) for group in groups]
        squared = None if own.squared_weights is None else spread(own.squared_weights, rows, len(groups))
        return Moments(counts, means, tuple(roots), weights, precision, squared)

    def moments_of(self, groups: list[Label], blueprint: Blueprint) -> Moments:
        """The moments of the blueprint's columns, which are a linear function of the fully coded ones."""
        full = self._widened(groups, self.keys)
        stacked = np.vstack([full.means, *full.roots])
        coded, precision = np.zeros((len(stacked), len(blueprint.columns))), np.zeros(len(blueprint.columns))
        own: list[list[int]] = [[] for _ in blueprint.terms]
        for j, (position, _) in enumerate(self.keys):
            own[position].append(j)
        for term, (_, positions), columns in zip(_terms(blueprint), blueprint.terms, own, strict=True):
            tables = [
                dict(zip(_entries(coding), contrast_table(len(_entries(coding)), coding.contrasts), strict=False))
                for coding in term
            ]
            rows = [[table[entry] for table, entry in zip(tables, self.keys[j][1], strict=True)] for j in columns]
            coded[:, positions] = stacked[:, columns] @ np.array([reduce(np.kron, row[::-1]) for row in rows])
            precision[positions] = full.precision[columns].max()
        means, *roots = np.split(coded, np.cumsum([len(part) for part in (full.means, *full.roots)])[:-1])
        return replace(full, means=means, roots=tuple(stack_roots([root]) for root in roots), precision=precision)


def _terms(blueprint: Blueprint) -> Iterator[tuple[Coding, ...]]:
    for piece in blueprint.pieces:
        yield from ((Coding(name, name, ("",)),) for name in piece.names) if isinstance(piece, Run) else [piece]


def _entries(coding: Coding) -> list[Label]:
    return list(range(len(coding.suffixes))) if coding.levels is None else coding.levels


def _leading(keys: list[Key], separate: bool) -> int:
    """How many of each group's first rows are examples. R's signs of qda's scaling depend on the first p."""
    return len(keys) + 50 if separate else 1


def _fully_coded(chunk: ModelFrame) -> tuple[Columns, Blueprint]:
    """The kept rows, with a column for every level that they have."""
    values = dict(chunk.variables.values)
    for variable, value in values.items():
        if isinstance(value, Factor):
            values[variable] = value = value.keeping(used_levels(chunk.of_kept(value)))
            if len(value.levels) > 200:  # Refuse numbers as text, or an identifier, before giving it columns.
                check_text(value, deparse(variable))
                check_predictor(value, deparse(variable), max(len(chunk.index), 2 * len(value.levels)))
    pieces = [
        Interaction(piece.variables, (False,) * len(piece.variables)) if isinstance(piece, Interaction) else piece
        for piece in chunk.variables.pieces
    ]
    variables = chunk.variables._replace(pieces=pieces)
    x, blueprint = code_terms(cast(Plan, chunk.plan), variables, values, chunk.reader, len(chunk.index))
    return x if chunk.choice.kept is None else x.take(chunk.choice.kept), blueprint


def _examples(chunk: ModelFrame, columns: dict[str, Column], leading: int) -> Examples:
    status = np.full(len(chunk.index), UNSELECTED, np.int8)
    status[slice(None) if chunk.choice.kept is None else chunk.choice.kept] = KEPT
    status[chunk.choice.dropped] = DROPPED
    factors = [chunk.response, *(value for value in chunk.variables.values.values() if isinstance(value, Factor))]
    first = [
        rows[: leading if factor is chunk.response else 1]
        for factor in factors
        for rows in group_rows(
            (factor.codes.astype(np.int16 if len(factor.levels) < 10_000 else int) + 1) * 3 + status, 0
        )
    ]
    rows = np.unique(np.concatenate(first))
    levels = [[*factor.levels, None] for factor in factors]
    shown = [[(i, levels[i][factor.codes[row]], int(status[row])) for i, factor in enumerate(factors)] for row in rows]
    weights = np.where(status[rows] == UNSELECTED, 0.0, 1.0 if chunk.weights is None else chunk.weights[rows])
    return Examples({name: take(column, rows) for name, column in columns.items()}, shown, weights)


def _blanked(chunk: ModelFrame, columns: dict[str, Column]) -> dict[str, Column]:
    """The columns, with zeros for the numbers that no level and no expression depends on."""
    needed = {name for tree in (cast(Plan, chunk.plan).response, *chunk.variables.values) for name in names_in(tree)}
    zeros = np.broadcast_to(0.0, len(chunk.index))
    return {name: column if name in needed else zeros for name, column in columns.items()}


def tally(chunk: ModelFrame, where: str, separate: bool, private: bool = False) -> Tally:
    """The tally of one chunk. A `private` one keeps as little of any row as it can."""
    if len(chunk.response.levels) > MAX_GROUPS:
        check_response(chunk.response, chunk.response.name, len(chunk.index))
    response = chunk.of_kept(chunk.response)
    response = response.keeping(used_levels(response))
    keys: list[Key] = []
    moments = Moments(np.zeros(0, int), np.zeros((0, 0)), () if separate else (np.zeros((0, 0)),))
    if response.levels:
        x, blueprint = _fully_coded(chunk)
        moments = chunk.sample(x, response.codes, pd.RangeIndex(len(response.levels)), blueprint).moments(separate)
        keys = [
            (position, combination[::-1])
            for position, term in enumerate(_terms(blueprint))
            for combination in itertools.product(*map(_entries, term[::-1]))
        ]
    columns = columns_of(chunk.reader)
    if private:
        moments, examples = moments.compact(), _examples(chunk, _blanked(chunk, columns), 1)
    else:
        examples = _examples(chunk, columns, _leading(keys, separate))
    findings = chunk.findings()
    findings.update({("row number", name): len(chunk.index) for name in chunk.row_numbers()})
    if len(chunk.choice.partial):
        lacking = missing_counts(chunk.variables.numbers, chunk.variables.gaps, chunk.choice.dropped)
        findings.update(("lacking", name) for name in lacking)
    counted = findings, len(chunk.index), len(chunk.choice.dropped)
    return Tally(moments, response.levels, keys, separate, private, examples, kinds_of(columns, where), *counted)
