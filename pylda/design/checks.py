"""Signs that a column is not what its owner takes it for."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from pylda.design.bases import MAX_LEVELS
from pylda.design.factors import Factor, label
from pylda.design.frames import Block
from pylda.design.values import not_numbers
from pylda.errors import PyldaError, listing, warn

MAX_GROUPS = 10_000

# Warnings, as the text before and after a number of rows, so that those of chunks add up. Some have only a start.
Doubts: TypeAlias = dict[tuple[str, str], int]

_NUMBER = r"[-+−–\s.,$€£¥(\'\"]{0,4}\d[\d\s.,'’]{0,40}+(?:[eE][-+]?\d+)?"
_is_number = re.compile(_NUMBER + r"[\s%‰$€£)\"*-]{0,4}").fullmatch
_has_unit = re.compile(_NUMBER + r"[^\d]{1,8}").fullmatch
_is_date = re.compile(r"\s*(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[- ][A-Za-z]{3}[- ]\d{2,4})").match
_ROW_NUMBERS = {"rownames", "rowname", "row.names", "Row.names", "row_names", "Unnamed: 0", "Unnamed: 0.1", "...1", ""}
_IDENTIFIERS = {
    "X",
    "X.1",
    "level_0",
    *(f(name) for name in ("id", "index", "row", "obs") for f in (str, str.title, str.upper)),
}


def _loosely(text: str) -> str:
    visible = text if text.isprintable() else "".join(filter(str.isprintable, text))
    return unicodedata.normalize("NFKC", visible).casefold().strip(".,;'\" ") or text


def check_spelling(factor: Factor) -> None:
    """Refuse labels that differ only in space, and query those that differ only in case or stray marks."""
    if factor.kind != "text" or len(factor.levels) > MAX_GROUPS:
        return
    spellings: dict[str, object] = {}
    cases: dict[str, object] = {}
    name, alike = factor.name or "grouping", []
    for level in factor.levels:
        key = unicodedata.normalize("NFC", " ".join(label(level).split()))
        if spellings.setdefault(key, level) is not level:
            raise PyldaError(
                f"{name!r} has the labels {spellings[key]!r} and {level!r}, which differ only in spaces or in "
                "how they are stored. Clean them with .str.strip(), or make the column categorical if both are meant"
            )
        if (other := cases.setdefault(_loosely(key), level)) is not level:
            alike.append(f"{other!r} and {level!r}")
    if alike:
        warn(
            f"{name!r} has labels that differ only in case or stray marks, and are kept apart: {'; '.join(alike[:5])}. "
            "If that is meant, make the column categorical"
        )


def _check_labels(factor: Factor, name: str) -> None:
    if factor.kind == "date":
        raise not_numbers(factor)
    if factor.kind == "text" and any(isinstance(level, str) and not level.strip() for level in factor.levels):
        raise PyldaError(
            f"{name!r} has blank labels. Make them missing, or make the column categorical if they are meant"
        )


def check_text(factor: Factor, name: str) -> None:
    """Refuse a predictor that is mostly numbers or dates which arrived as text."""
    if factor.kind != "text" or not factor.name or not factor.levels:
        return
    some = list(map(label, factor.levels[:200]))

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(map(bool, map(test, some))) >= len(some)

    if mostly(_is_date):
        raise PyldaError(
            f"{name!r} holds dates as text, such as {some[0]!r}. Add a column of numbers, such as days since a "
            f"start, or write factor({name}) if they are categories"
        )
    if mostly(_is_number) or (len(some) > 10 and mostly(_has_unit)):
        raise not_numbers(factor, f"If they are categories, write factor({name})")


def check_predictor(factor: Factor, name: str, n: int) -> None:
    """Check a factor whose levels are those of the `n` fitted rows."""
    count = len(factor.levels)
    _check_labels(factor, name)
    if count < 2:
        raise PyldaError(
            f"{name!r} has only the level {listing(map(label, factor.levels))} in the fitted rows. Leave it out"
        )
    if count > MAX_LEVELS or count > max(10, 0.8 * n):
        raise PyldaError(
            f"{name!r} has {count:,} levels in {n:,} rows, like an identifier. Leave it out: the limit for a factor is "
            f"{MAX_LEVELS:,} levels, and 80% of the rows"
        )
    if factor.kind == "ordered" and count > 95:
        raise PyldaError(f"{name!r} has {count} ordered levels, but the limit for polynomial contrasts is 95")


def check_response(factor: Factor, name: str, n: int) -> None:
    """Check a grouping whose levels are those of the `n` fitted rows."""
    count = len(factor.levels)
    if factor.kind == "number":
        if any(level in (np.inf, -np.inf) for level in factor.levels):
            raise PyldaError(f"There are infinite values in {name!r}. Correct them, or make them missing")
        many, crowded = count > 10, 2 * count > n
        if (many and crowded) or ((many or crowded) and any(level % 1 for level in factor.levels)):
            raise PyldaError(
                f"{name!r} looks continuous, with {count:,} distinct numbers in {n:,} rows, but it must give each "
                "row's group. Use cut() to make groups of it, or factor() or a categorical if each number is a group"
            )
    _check_labels(factor, name)
    if count < 2:
        raise PyldaError(f"{name!r} has only one group, {listing(map(label, factor.levels))}. At least two are needed")
    if count > MAX_GROUPS or (count == n and n > 10):
        raise PyldaError(
            f"{name!r} has {count:,} groups in {n:,} rows, like an identifier. The limit is {MAX_GROUPS:,} groups, "
            "and some group must have two rows"
        )


def row_number_doubts(blocks: Sequence[Block], unnamed: Collection[str]) -> Doubts:
    """Query a row number among the columns that were taken without being named."""
    suspects: list[str] = []
    for names, array in blocks:
        columns, n = array.T if array.ndim == 2 else array[None], len(array)
        suspects += _ROW_NUMBERS.intersection(names)
        if n >= 10:
            suspects += [name for name in _IDENTIFIERS.intersection(names) if _is_key(columns[names.index(name)])]
            for j in (columns[:, -1] - columns[:, 0] == n - 1).nonzero()[0]:
                if columns[j, 0] in (0, 1) and (np.diff(columns[j]) == 1).all():
                    suspects.append(names[j])
    doubt = (
        "looks like a row number, but is used as a predictor. If the rows are sorted by group, that makes the fit look "
        "far better than it is. Drop it, or read the file with index_col=0"
    )
    return {(f"{name!r} {doubt}", ""): 1 for name in sorted(suspects) if name in unnamed}


def raise_doubts(doubts: Doubts) -> None:
    for (start, end), count in doubts.items():
        warn(f"{start} {count:,} {end}" if end else start)


def _is_key(column: np.ndarray) -> bool:
    return bool((column[:1000] % 1 == 0).all()) and pd.Index(column[:1000], dtype=float).is_unique
