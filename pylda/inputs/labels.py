"""Single labels: how R spells them, when two are the same, and the order in which they sort."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd

# Unicode's collation puts these marks before the digits and letters, in this order.
_MARKS = (
    "\t\n\v\f\r _-‐‒–—―,;:!¡?¿.·'‹›\"«»()[]{}§¶@*/\\&#%‰†‡•′"
    "`´^¯¨¸°©®←→↑↓+±÷×<=>¬|¦~−√∞≈≤≥★♀♂¤¢$£¥€₹"
)  # fmt: skip
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335"
# Characters that sort as others with an accent, or just after them, though Unicode does not take them apart.
_LETTERS = {"æ": "a\u036fe", "œ": "o\u036fe", "ð": "d\u036f", "đ": "d\u0335", "ħ": "h\u0335", "ł": "l\u0335"}
_LETTERS |= {"ø": "o\u0338", "ə": "e\uffff", "ı": "i\uffff", "ŋ": "n\uffff", "þ": "z\uffff"}
_LETTERS |= dict.fromkeys("‘’‚‛", "'\u036f") | dict.fromkeys("“”„‟", '"\u036f')
_is_plain = re.compile(r"[A-Za-z0-9]*").fullmatch


def _as_printed(number: float | np.floating | Decimal) -> float:
    """A number to the 15 digits that R prints. A whole number keeps all its digits, since it may be an identifier."""
    value = float(str(number))  # through str, so that a float32 0.1 stays 0.1
    return (value if value.is_integer() else float(f"{value:.15g}")) + 0.0


def label(value: object) -> str:
    """Spell a level as R does.

    Examples
    --------
    >>> [label(value) for value in (True, 2.0, 1e5, 100000, 1 / 3, None, "a")]
    ['TRUE', '2', '1e+05', '100000', '0.333333333333333', '<NA>', 'a']
    """
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, tuple):
        return " ".join(map(label, value))
    if pd.isna(value) is True:
        return "<NA>"
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if not isinstance(value, float | np.floating):
        return str(value).removesuffix(" 00:00:00")
    if np.isinf(value):
        return "Inf" if value > 0 else "-Inf"
    rounded = _as_printed(value)
    fixed = np.format_float_positional(rounded, trim="-")
    return min(fixed, np.format_float_scientific(rounded, trim="-"), key=len)


def value_key(level: Hashable) -> Hashable:
    """A key that is equal for two labels of the same value, such as 0.1 + 0.2 and 0.3."""
    if isinstance(level, str | int):
        return level
    if isinstance(level, Decimal) and level.is_finite() and level == int(level):
        return int(level)
    return _as_printed(level) if isinstance(level, float | np.floating | Decimal) else level


def _spellings(level: Hashable) -> list[str]:
    """The ways in which R, Python and text files write a label."""
    if isinstance(level, bool | np.bool_):
        return [label(level), str(level), str(level).lower()]
    spellings, value = [label(level), str(level)], value_key(level)
    if isinstance(value, int | float | np.integer) and -(2**53) <= value <= 2**53:
        spellings += [label(float(value)), str(float(value)), str(float(value)).removesuffix(".0")]
    return spellings


def match_labels(given: Iterable[Hashable], levels: Iterable[Hashable]) -> list[int]:
    """The position of each given label among the levels, or -1 if it is not there.

    Labels match by value, whatever their type. Text matches a number, a boolean or a date that it spells.

    Examples
    --------
    >>> match_labels([100000, False, 0.1 + 0.2, "2", "b"], [0, 0.3, 2, 100000.0])
    [3, 0, 1, 2, -1]
    """
    given, levels = list(given), list(levels)
    by_value: dict[Hashable, int] = {}
    for position, level in enumerate(levels):
        by_value.setdefault(value_key(level), position)
    positions = [by_value.get(value_key(each), -1) for each in given]
    if -1 not in positions or all(type(each) is str for each in given + levels):
        return positions
    by_spelling: dict[str, int] = {}
    for position, level in enumerate(levels):
        for spelling in _spellings(level):
            by_spelling.setdefault(spelling, position)
    for i, each in enumerate(given):
        if positions[i] < 0:
            positions[i] = next((by_spelling[text] for text in _spellings(each) if text in by_spelling), -1)
    return positions


@cache
def _weights(character: str) -> tuple[str, str]:
    """What one character adds to the key of letters, and to the key of accents that breaks its ties."""
    letters = accents = ""
    parts = character if character in _MARKS else unicodedata.normalize("NFKD", character).casefold()
    for part in "".join(_LETTERS.get(part, part) for part in parts):
        category = unicodedata.category(part)
        if unicodedata.combining(part):
            accents += chr(1 + _ACCENTS.index(part)) if part in _ACCENTS else part
        elif category != "Cf":
            accents += "\0"
            if part in _MARKS:
                letters += "\1" + chr(_MARKS.index(part))
            elif category[0] in "PSZ":  # Rarer marks go after the listed punctuation, or after the listed symbols.
                after = "′" if category[0] == "P" else "₹" if category == "Sc" else "♂"
                letters += "\1" + chr(_MARKS.index(after)) + "\U0010ffff" + part
            else:
                letters += str(unicodedata.digit(part, part))
    return letters, accents


def collation(level: Hashable) -> tuple[object, ...]:
    """A sort key for R's order in an English locale: by letters, then accents, then lower case before upper."""
    if not isinstance(level, str):
        return (0, level) if pd.api.types.is_number(level) else (1, str(level))
    if _is_plain(level):
        return 2, level.lower(), "", level.swapcase()
    letters, accents = zip(*map(_weights, level), strict=True)
    return 2, "".join(letters), "".join(accents).rstrip("\0"), level.swapcase()
