"""Signs that a column is not what its owner takes it for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from pylda.errors import PyldaError, listing, warn
from pylda.formula.bases import MAX_LEVELS
from pylda.formula.syntax import deparse
from pylda.inputs.factors import Factor
from pylda.inputs.labels import label
from pylda.inputs.values import not_numbers

MAX_GROUPS = 10_000

# For each kind of warning and each variable, how many rows it concerns. Those of chunks add up.
Findings: TypeAlias = Counter[tuple[str, str]]

_NUMBER = r"[-+−–\s.,$€£¥(\'\"]{0,4}\d[\d\s.,'’]{0,40}+(?:[eE][-+]?\d+)?"
_is_number = re.compile(_NUMBER + r"[\s%‰$€£)\"*-]{0,4}").fullmatch
_has_unit = re.compile(_NUMBER + r"[^\d]{1,8}").fullmatch
_is_date = re.compile(r"\s*(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[- ][A-Za-z]{3}[- ]\d{2,4})").match
# Signs such as + and - are not among them: they tell the grade AA+ from AA.
_STRAY_MARKS = ".,;:!?*_`'\"‘’“” "
# Markup such as <b>, a terminal's colour codes, and spaces, but for one between digits.
_without_markup = partial(
    re.compile(r"</?(?:[biu]|em|strong|br|p|span)\b[^<>]{0,80}>|\x1b\[[\d;]*m| (?!\d)|(?<!\d) ").sub, ""
)


def _loosely(text: str) -> str:
    """A label without its case and its stray marks."""
    plain = _without_markup(text)
    visible = plain if plain.isprintable() else "".join(filter(str.isprintable, plain))
    return unicodedata.normalize("NFKC", visible).casefold().strip(_STRAY_MARKS) or text


def check_spelling(factor: Factor) -> None:
    """Refuse labels that differ only in spaces, case or stray marks. Short codes, such as B and b, are meant."""
    if not factor.free_text or len(factor.levels) > MAX_GROUPS:
        return
    spellings: dict[str, object] = {}
    words: dict[str, tuple[object, str]] = {}
    name = factor.name or "grouping"
    for level in factor.levels:
        text = unicodedata.normalize("NFC", " ".join(label(level).split()))
        if spellings.setdefault(text, level) is not level:
            raise PyldaError(
                f"{name!r} has the labels {spellings[text]!r} and {level!r}, which differ only in spaces or in "
                "how they are stored. Clean them with .str.strip(), or make the column categorical if both are meant"
            )
        other, other_text = words.setdefault(_loosely(text), (level, text))
        if other is not level and not all(len(each) <= 2 and each.isprintable() for each in (text, other_text)):
            raise PyldaError(
                f"{name!r} has the labels {other!r} and {level!r}, which differ only in case or stray marks. If both "
                "are meant, make the column categorical. Otherwise correct one, as with .replace()"
            )


def _check_blanks(factor: Factor, name: str) -> None:
    if factor.free_text and any(isinstance(level, str) and not level.strip() for level in factor.levels):
        raise PyldaError(
            f"{name!r} has blank labels. Make them missing, or make the column categorical if they are meant"
        )


def check_text(factor: Factor, name: str) -> None:
    """Refuse a predictor that is mostly numbers or dates which arrived as text."""
    if not factor.free_text or not factor.name or len(factor.levels) < 2:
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


def is_partly_labelled(factor: Factor) -> bool:
    """Whether a categorical is a scale with words for a few of its numbers, as pandas reads it from SPSS or Stata."""
    words = sum(isinstance(level, str) for level in factor.levels)
    return factor.declared and 0 < words <= sum(isinstance(level, int | float) for level in factor.levels)


def _partly_labelled(name: str) -> str:
    return (
        f"{name!r} is a scale of numbers, some of which have labels. To use the numbers, read the file with "
        "convert_categoricals=False"
    )


def check_scale(factor: Factor, name: str) -> None:
    """Refuse to make indicators of a long scale. A short one only gets a warning."""
    if len(factor.levels) > 11 and is_partly_labelled(factor):
        raise PyldaError(
            f"{_partly_labelled(name)}. For {len(factor.levels)} categories, write factor({deparse(name)})"
        )


def check_predictor(factor: Factor, name: str, n: int) -> None:
    """Check a factor whose levels are those of the `n` fitted rows."""
    if (count := len(factor.levels)) == 1:  # The fit leaves it out, whatever it holds.
        return
    if factor.kind == "date":
        raise not_numbers(factor)
    _check_blanks(factor, name)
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
    if factor.kind == "date":
        raise PyldaError(f"{name!r} holds dates or times. If each one is a group, make the column categorical")
    _check_blanks(factor, name)
    if count < 2:
        raise PyldaError(f"{name!r} has only one group, {listing(map(label, factor.levels))}. At least two are needed")
    if count > MAX_GROUPS or (count == n and n > 10):
        raise PyldaError(
            f"{name!r} has {count:,} groups in {n:,} rows, like an identifier. The limit is {MAX_GROUPS:,} groups, "
            "and some group must have two rows"
        )


def counter_notes(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(
        f"(column {name!r} numbers the rows, and is left out: name it in a formula to use it)" for name in names
    )


def warn_of(findings: Findings, empty: Sequence[object], kept: int) -> None:
    """Warn of the groups that are `empty`, and of what was found in choosing the `kept` rows."""
    if empty:
        names = listing(map(label, empty))
        warn(
            f"group {names} is empty, and is left out"
            if len(empty) == 1
            else f"groups {names} are empty, and are left out"
        )
    for (kind, name), count in findings.items():
        if kind == "constant":
            warn(f"{name!r} is constant in the fitted rows, and left out")
        elif kind == "scale":
            warn(f"{_partly_labelled(name)}. It is taken as a factor: write factor({deparse(name)}) if that is meant")
        elif kind == "gap" and count:
            warn(f"{name} is undefined in {count:,} of the rows, and is taken as missing there")
        elif kind == "undefined" and count:
            warn(f"{name} is undefined in {count:,} of the rows, which are dropped")
        elif kind == "removed" and 0 < count < kept:  # Removing a wholly empty column is surely meant to save the rows.
            warn(
                f"{name} is missing in {count:,} of the rows. They are kept, since the formula removes it, but R would "
                f'drop them. To repeat R, pass subset="!is.na({name})"'
            )
