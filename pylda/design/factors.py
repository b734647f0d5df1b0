"""Vectors of labels: their codes, their levels, and R's order and spelling of those."""

import itertools
import unicodedata
from collections.abc import Mapping, Sequence, Set
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from pylda.errors import PyldaError, listing

Kind = Literal["text", "number", "date", "logical", "category", "ordered"]

_KIND_OF: dict[str, Kind] = {
    "boolean": "logical",
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"], "date"),
}
# Unicode's collation puts these before the digits and letters, in this order.
_PUNCTUATION = {ord(mark): rank for rank, mark in enumerate("\t\n _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$")}


class Factor(NamedTuple):
    """Row i has the label ``levels[codes[i]]``, or none if its code is -1.

    The levels of text, numbers and dates are in no order until `in_order` sorts them. `dtype` is the levels' own.
    """

    codes: np.ndarray
    levels: list[Any]
    kind: Kind
    name: str = ""
    dtype: Any = None

    @property
    def declared(self) -> bool:
        """Whether the levels, and their order, were given rather than found."""
        return self.kind in ("category", "ordered", "logical")

    def mapped(self, new_codes: Sequence[int] | np.ndarray, levels: list[Any]) -> "Factor":
        """The factor whose code is ``new_codes[c]`` wherever this one's is c."""
        lookup: np.ndarray = np.array([*new_codes, -1], dtype=code_type(len(levels)))
        return Factor(lookup[self.codes], levels, self.kind, self.name, self.dtype)

    def keeping(self, order: Sequence[int]) -> "Factor":
        """The factor with only the levels at these positions, in this order."""
        if list(order) == list(range(len(self.levels))):
            return self
        new_codes = np.full(len(self.levels), -1)
        new_codes[order] = range(len(order))
        return self.mapped(new_codes, [self.levels[i] for i in order])


def code_type(count: int) -> type:
    return np.int8 if count < 2**7 else np.int16 if count < 2**15 else np.int32


def logical(truth: np.ndarray, missing: np.ndarray | None = None, name: str = "") -> Factor:
    codes = truth.astype(np.int8) if missing is None else np.where(missing, np.int8(-1), truth)
    return Factor(codes, [False, True], "logical", name)


def label(value: Any) -> str:
    """Spell a level as R does.

    Examples
    --------
    >>> [label(value) for value in (True, 2.0, 1e5, 100000, 1 / 3, None, "a")]
    ['TRUE', '2', '1e+05', '100000', '0.333333333333333', '<NA>', 'a']
    """
    if isinstance(value, str):
        return str(value)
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
    rounded = float(f"{float(str(value)):.15g}") + 0.0  # through str, so that a float32 0.1 stays 0.1
    fixed = np.format_float_positional(rounded, trim="-")
    return min(fixed, np.format_float_scientific(rounded, trim="-"), key=len)


def collation(level: Any) -> tuple[Any, ...]:
    """A sort key for R's order in an English locale: letters first, then accents, then lower case before upper."""
    if not isinstance(level, str):
        return (0, level) if pd.api.types.is_number(level) else (1, str(level))
    accented = letters = level.casefold()
    if not level.isascii():
        accented = unicodedata.normalize("NFD", accented)
        letters = "".join(character for character in accented if not unicodedata.combining(character))
    return 2, letters.translate(_PUNCTUATION), accented, level.swapcase()


def in_order(factor: Factor) -> Factor:
    """Sort the levels, unless they were declared."""
    if factor.declared:
        return factor
    keys = list(map(collation, factor.levels)) if factor.kind == "text" else factor.levels
    return factor.keeping(sorted(range(len(keys)), key=keys.__getitem__))


def used_levels(factor: Factor) -> list[int]:
    """The positions of the levels that some row has."""
    # A few thousand rows nearly always show every level, which spares a pass over the rest.
    for codes in (factor.codes[:: len(factor.codes) // 4096 + 1], factor.codes):
        used = np.bincount(codes + 1, minlength=1)[1:].nonzero()[0]
        if len(used) == len(factor.levels):
            break
    return used.tolist()


def recode(factor: Factor, levels: list[Any], strict: bool = True) -> Factor:
    """Code a factor by other levels, matched by value or else by spelling. Unless `strict`, the rest are missing."""
    if factor.levels == levels:
        return factor
    by_value = dict(zip(levels, itertools.count()))
    new_codes = [by_value.get(level, -1) for level in factor.levels]
    if -1 in new_codes:
        by_label = {label(level): code for level, code in by_value.items()}
        new_codes = [by_value.get(level, by_label.get(label(level), -1)) for level in factor.levels]
        if strict and (unseen := [label(factor.levels[i]) for i in used_levels(factor) if new_codes[i] < 0]):
            subject = repr(factor.name) if factor.name else "it"
            raise PyldaError(
                f"{subject} has the level {listing(unseen)}, which the fitted rows did not have. "
                f"Their levels are {listing(map(label, levels))}. Correct those rows, or leave them out"
            )
    return factor.mapped(new_codes, levels)


def as_vector(values: Any, name: str) -> Any:
    """Any vector as a numpy array, a pandas array or a `Factor`, without copying it if possible."""
    if isinstance(values, (pd.Series, pd.Index)):
        return (
            values.to_numpy() if isinstance(values.dtype, np.dtype) and values.dtype.kind not in "mM" else values.array
        )
    if isinstance(values, (Factor, pd.api.extensions.ExtensionArray)):
        return values
    if isinstance(values, list) and len(values) == 1:  # One case, where pandas' overhead would be most of a prediction.
        if isinstance(values[0], float):
            return np.array(values)
        if isinstance(values[0], str):
            return Factor(np.zeros(1, np.int8), [str(values[0])], "text", name)
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(object), np.nan)
    library = type(values).__module__.partition(".")[0]
    if library == "pyarrow":
        return as_vector(values.to_pandas(integer_object_nulls=True), name)
    if library == "polars" and len(getattr(values, "shape", ())) == 1:
        return _from_polars(values, name)
    if isinstance(values, list | tuple):
        # numpy would turn the numbers and NaN among strings into text.
        objects = np.array(values, dtype=object)
        plain = pd.api.types.infer_dtype(objects, skipna=False) in ("integer", "floating", "boolean")
        values = np.array(values) if plain else objects
    array = np.empty(()) if isinstance(values, Mapping | Set) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        return as_vector(values.iloc[:, 0], name) if isinstance(values, pd.DataFrame) else array[:, 0]
    if array.ndim != 1:
        found = f"has the shape {array.shape}" if array.ndim else f"is a single {type(values).__name__}"
        raise PyldaError(f"{name!r} must be a vector with one value for each row, but {found}")
    return pd.array(array) if array.dtype.kind in "mM" else array


def _from_polars(values: Any, name: str) -> Any:
    import narwhals as nw

    series = nw.from_native(values, series_only=True)
    kind: Kind
    if isinstance(series.dtype, nw.Enum):
        levels, kind = list(series.dtype.categories), "category"
    elif series.dtype in (nw.String, nw.Categorical):
        levels, kind = series.drop_nulls().unique(maintain_order=True).to_list(), "text"
    elif series.dtype.is_integer() and series.null_count():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    else:
        return as_vector(series.to_numpy(), name)
    codes = series.cast(nw.String).replace_strict(levels, range(len(levels)), return_dtype=nw.Int32).fill_null(-1)
    return Factor(codes.to_numpy().astype(code_type(len(levels))), levels, kind, name)


def as_factor(values: Any, name: str) -> Factor:
    """Code any vector. The codes are never the caller's own array."""
    values = as_vector(values, name)
    if isinstance(values, Factor):
        return values
    dtype = values.dtype
    if isinstance(values, pd.Categorical):
        kind: Kind = "ordered" if values.ordered else "category"
        return Factor(values.codes.copy(), dtype.categories.tolist(), kind, name, dtype.categories.dtype)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
        factor = as_factor(values.__arrow_array__(), name)
        if factor.kind == "ordered":
            return factor
        return factor.keeping(used_levels(factor))._replace(kind=_kind(factor.levels, name))
    if isinstance(values, np.ndarray) and dtype.kind == "b":
        return logical(values, name=name)
    if isinstance(values, np.ndarray) and dtype.kind in "iu" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low < 1024:  # Group numbers are their own codes, so they need no hashing.
            codes: np.ndarray = np.empty(len(values), code_type(high - low + 1))
            np.subtract(values, low, out=codes, dtype=f"{dtype.kind}8", casting="unsafe")
            factor = Factor(codes, list(range(low, high + 1)), "number", name, dtype)
            return factor.keeping(used_levels(factor))
    if len(values) == 1 and type(only := values[0]) is str:  # One case is too few to be worth hashing.
        return Factor(np.zeros(1, np.int8), [only], "text", name)
    try:
        codes, distinct = pd.factorize(values) if isinstance(values, np.ndarray) else values.factorize()
    except (TypeError, NotImplementedError):
        raise PyldaError(f"{name!r} holds lists or other containers. Give each row one number or label") from None
    levels = distinct.tolist()
    factor = Factor(codes.astype(code_type(len(levels))), levels, _kind(levels, name), name)
    if factor.kind == "number" and any(level != level for level in levels):  # Arrow tells NaN from null.
        return factor.keeping([i for i, level in enumerate(levels) if level == level])
    return recode(factor, [False, True]) if factor.kind == "logical" else factor


def _kind(levels: list[Any], name: str) -> Kind:
    found = pd.api.types.infer_dtype(levels)
    if found == "complex":
        raise PyldaError(f"{name!r} holds complex numbers. Use their real and imaginary parts as two columns")
    return _KIND_OF.get(found, "text")


def index_of(labels: Sequence[Any], dtype: Any = None) -> pd.Index:
    """An index of labels. Building one costs a tenth of a small fit, so recent ones are remembered."""
    # 1, 1.0 and True are equal as keys.
    return _index_of(tuple(labels), dtype, tuple(map(type, labels))).view()


@lru_cache(maxsize=64)
def _index_of(labels: tuple[Any, ...], dtype: Any, types: tuple[type, ...]) -> pd.Index:
    return pd.Index(list(labels), dtype=dtype, tupleize_cols=False)


def factorize(values: Any, name: str) -> tuple[np.ndarray, pd.Index]:
    """Code a vector of labels as R's ``factor`` does, but keep a categorical's unused levels.

    Parameters
    ----------
    values : vector
        A list, array, or pandas, polars or Arrow column.
    name : str
        What to call it in an error.

    Returns
    -------
    codes : ndarray of small signed integers
        Each row's position in `levels`, or -1 where it is missing.
    levels : Index

    Examples
    --------
    >>> codes, levels = factorize(["c", "B", None, "a"], "g")
    >>> codes.tolist(), levels.tolist()
    ([2, 1, -1, 0], ['a', 'B', 'c'])
    """
    factor = in_order(as_factor(values, name))
    if factor.kind == "logical":
        factor = factor.keeping(used_levels(factor))
    return factor.codes, index_of(factor.levels, factor.dtype)
