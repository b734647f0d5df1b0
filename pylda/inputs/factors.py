"""Vectors of labels, from any kind of container: their codes and their levels."""

from collections.abc import Hashable, Mapping, Sequence, Set
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from pylda.core.decision import code_type
from pylda.errors import PyldaError, listing
from pylda.inputs.labels import collation, label, match_labels, value_key

if TYPE_CHECKING:
    import narwhals as nw
    import pyarrow as pa

DType: TypeAlias = np.dtype | ExtensionDtype | None
Kind = Literal["text", "number", "date", "logical", "category", "ordered"]

_KIND_OF: dict[str, Kind] = {
    "boolean": "logical",
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"], "date"),
}


class Factor(NamedTuple):
    """Row i has the label ``levels[codes[i]]``, or none if its code is -1.

    The levels of text, numbers and dates are in no order until `in_order` sorts them. `dtype` is the levels' own.
    Text is `vetted` if it came from a categorical that has no order of its own: its labels are meant as they stand.
    """

    codes: np.ndarray
    levels: list[Any]
    kind: Kind
    name: str = ""
    dtype: DType = None
    vetted: bool = False

    @property
    def free_text(self) -> bool:
        """Whether the labels are as someone typed them, and so may hold slips."""
        return self.kind == "text" and not self.vetted

    @property
    def declared(self) -> bool:
        """Whether the levels, and their order, were given rather than found."""
        return self.kind in ("category", "ordered", "logical")

    @property
    def numeric(self) -> bool:
        """Whether the labels can stand for numbers: they are numbers, true and false, or ordered numbers."""
        if self.kind == "ordered":
            return all(isinstance(level, int | float) for level in self.levels)
        return self.kind in ("number", "logical")

    def mapped(self, new_codes: Sequence[int] | np.ndarray, levels: Sequence[Hashable]) -> "Factor":
        """The factor whose code is ``new_codes[c]`` wherever this one's is c."""
        lookup: np.ndarray = np.array([*new_codes, -1], dtype=code_type(len(levels)))
        return self._replace(codes=lookup[self.codes], levels=list(levels))

    def renamed(self, names: Sequence[Hashable]) -> "Factor":
        """The factor with a new name for each level. Levels that get the same name merge."""
        position = {name: code for code, name in enumerate(dict.fromkeys(names))}
        return self.mapped([position[name] for name in names], list(position))

    def keeping(self, order: Sequence[int]) -> "Factor":
        """The factor with only the levels at these positions, in this order."""
        if list(order) == list(range(len(self.levels))):
            return self
        new_codes = np.full(len(self.levels), -1)
        new_codes[order] = range(len(order))
        return self.mapped(new_codes, [self.levels[i] for i in order])


Vector: TypeAlias = np.ndarray | ExtensionArray | Factor


def logical(truth: np.ndarray, missing: np.ndarray | None = None, name: str = "") -> Factor:
    """A vector of true and false values, some of which may be missing."""
    codes = truth.astype(np.int8) if missing is None else np.where(missing, np.int8(-1), truth)
    return Factor(codes, [False, True], "logical", name)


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


def recode(factor: Factor, levels: Sequence[Hashable], strict: bool = True) -> Factor:
    """Code a factor by other levels. A label that matches none is an error if `strict`, and otherwise missing."""
    if factor.levels == levels:
        return factor
    new_codes = match_labels(factor.levels, levels)
    unseen = [factor.levels[i] for i in used_levels(factor) if new_codes[i] < 0] if strict and -1 in new_codes else []
    if unseen:
        subject = repr(factor.name) if factor.name else "it"
        raise PyldaError(
            f"{subject} has the level {listing(map(label, unseen))}, which the fitted rows did not have. "
            f"Their levels are {listing(map(label, levels))}. Correct those rows, or leave them out"
        )
    return factor.mapped(new_codes, levels)


def as_vector(values: object, name: str) -> Vector:
    """Any vector as a numpy array, a pandas array or a `Factor`, without copying it if possible."""
    if isinstance(values, Factor):
        return values
    if isinstance(values, pd.Series | pd.Index):
        values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, ExtensionArray):
        return _from_pandas(values, name)
    if isinstance(values, list | tuple):
        return _from_list(values, name)
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values if values.dtype.kind == "f" else values.astype(object), np.nan)
    if isinstance(values, np.ndarray | range):
        return _from_array(np.asarray(values), name)
    if isinstance(values, pd.DataFrame):
        return as_vector(values.iloc[:, 0] if values.shape[1] == 1 else values.to_numpy(), name)
    return _from_other_library(values, name)


def _from_array(array: np.ndarray, name: str) -> Vector:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise PyldaError(f"{name!r} must be a vector with one value for each row, but has the shape {array.shape}")
    if not array.dtype.isnative:  # as FITS and netCDF files give
        array = array.astype(array.dtype.newbyteorder("="))
    return pd.array(array) if array.dtype.kind in "mM" else array


def _from_list(values: Sequence[object], name: str) -> Vector:
    if len(values) == 1:  # One case, where pandas' overhead would be most of a prediction.
        if isinstance(values[0], float):
            return np.array(values)
        if isinstance(values[0], str):
            return Factor(np.zeros(1, np.int8), [str(values[0])], "text", name)
    # numpy would turn the numbers and NaN among strings into text.
    objects = np.array(values, dtype=object)
    plain = pd.api.types.infer_dtype(objects, skipna=False) in ("integer", "floating", "boolean")
    return _from_array(np.array(values) if plain else objects, name)


def _from_pandas(values: ExtensionArray, name: str) -> Vector:
    dtype = values.dtype
    if isinstance(dtype, pd.Float32Dtype | pd.ArrowDtype) and dtype.numpy_dtype == np.float32:
        return values.to_numpy(np.float32, na_value=np.nan)
    if isinstance(dtype, pd.ArrowDtype) and dtype.type is pd.CategoricalDtype.type:
        import pyarrow as pa

        factor = _from_arrow_dictionary(pa.array(values), name)
        if factor.kind == "ordered":
            return factor
        return factor.keeping(used_levels(factor))._replace(kind=_kind(factor.levels, name), vetted=True)
    return values


def _from_other_library(values: object, name: str) -> Vector:
    """Whatever narwhals takes for a series or a frame of one column, an Arrow array, or else what numpy can read."""
    import narwhals as nw

    arrow = nw.dependencies.get_pyarrow()
    if arrow is not None and isinstance(values, arrow.Array):
        values = arrow.chunked_array([values])
    found: object = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame) and found.shape[1] == 1:
        found = found[:, 0]
    if isinstance(found, nw.Series):
        return _from_series(found, name)
    array = np.empty(()) if isinstance(values, Mapping | Set) else np.asarray(values)
    if not array.ndim:
        raise PyldaError(
            f"{name!r} must be a vector with one value for each row, but is a single {type(values).__name__}"
        )
    return _from_array(array, name)


def _from_series(series: "nw.Series", name: str) -> Vector:
    import narwhals as nw

    dtype = series.dtype
    if series.implementation.is_pandas_like():
        return as_vector(series.to_pandas(), name)
    if series.implementation.is_pyarrow():
        if dtype == nw.Categorical:
            return _from_arrow_dictionary(series.to_native(), name)
        return as_vector(series.to_native().to_pandas(integer_object_nulls=True), name)
    if isinstance(dtype, nw.Enum):
        return _from_texts(series, list(dtype.categories), "category", name)
    if dtype in (nw.String, nw.Categorical):
        levels = series.drop_nulls().unique(maintain_order=True).to_list()
        return _from_texts(series, levels, "text", name)._replace(vetted=dtype == nw.Categorical)
    if dtype in (nw.Int128, nw.UInt128):  # numpy has no such type.
        if series.is_between(-(2**63) if dtype == nw.Int128 else 0, 2**63 - 1).all():
            return _from_series(series.cast(nw.Int64), name)
        return np.array(series.to_list(), dtype=object)
    if dtype.is_integer() and series.null_count():
        return pd.arrays.IntegerArray(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:  # numpy gets the times in UTC.
        return pd.array(series.to_numpy()).tz_localize("UTC").tz_convert(dtype.time_zone)
    return _from_array(series.to_numpy(), name)


def _from_texts(series: "nw.Series", levels: list[str], kind: Kind, name: str) -> Factor:
    import narwhals as nw

    codes = series.cast(nw.String).replace_strict(levels, range(len(levels)), return_dtype=nw.Int32).fill_null(-1)
    return Factor(codes.to_numpy().astype(code_type(len(levels))), levels, kind, name)


def _from_arrow_dictionary(values: "pa.Array | pa.ChunkedArray", name: str) -> Factor:
    """Unlike a categorical's, a dictionary's entries may repeat, hold null, and differ from chunk to chunk."""
    import pyarrow as pa

    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    entries = as_factor(pa.chunked_array([chunk.dictionary for chunk in chunks], values.type.value_type), name)
    entries = entries.keeping(pd.unique(entries.codes[entries.codes >= 0]).tolist())
    codes, start = [entries.codes[:0]], 0
    for chunk in chunks:
        own = np.append(entries.codes[start : start + len(chunk.dictionary)], np.int8(-1))
        start += len(chunk.dictionary)
        codes.append(own[chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()])
    return Factor(np.concatenate(codes), entries.levels, "ordered" if values.type.ordered else "category", name)


def as_factor(values: object, name: str) -> Factor:
    """Code any vector. The codes are never the caller's own array."""
    vector = as_vector(values, name)
    if isinstance(vector, Factor):
        return vector
    dtype = vector.dtype
    if isinstance(vector, pd.Categorical):
        kind: Kind = "ordered" if vector.ordered else "category"
        categories = vector.categories
        return _merge_alike(_decoded(Factor(vector.codes.copy(), _listed(categories), kind, name, categories.dtype)))
    if isinstance(vector, np.ndarray) and dtype.kind == "b":
        return logical(vector, name=name)
    if isinstance(vector, np.ndarray) and dtype.kind in "iu" and len(vector):
        low, high = int(vector.min()), int(vector.max())
        if high - low < 1024:  # Group numbers are their own codes, so they need no hashing.
            codes: np.ndarray = np.empty(len(vector), code_type(high - low + 1))
            np.subtract(vector, low, out=codes, dtype=f"{dtype.kind}8", casting="unsafe")
            factor = Factor(codes, list(range(low, high + 1)), "number", name, dtype)
            return factor.keeping(used_levels(factor))
    if len(vector) == 1 and type(only := vector[0]) is str:  # One case is too few to be worth hashing.
        return Factor(np.zeros(1, np.int8), [only], "text", name)
    try:
        codes, distinct = pd.factorize(vector) if isinstance(vector, np.ndarray) else vector.factorize()
    except (TypeError, NotImplementedError):
        raise PyldaError(f"{name!r} holds lists or other containers. Give each row one number or label") from None
    levels = _listed(distinct)
    factor = Factor(codes.astype(code_type(len(levels))), levels, _kind(levels, name), name)
    if factor.kind == "number":  # Arrow tells NaN from null.
        return _merge_alike(factor.keeping([i for i, level in enumerate(levels) if level == level]))
    return recode(factor, [False, True]) if factor.kind == "logical" else _decoded(factor)


def _decoded(factor: Factor) -> Factor:
    """With text in place of bytes, which pandas reads from SAS files and scipy from ARFF."""
    if bytes not in set(map(type, factor.levels)):
        return factor
    return factor.renamed([label(level) if isinstance(level, bytes) else level for level in factor.levels])._replace(
        dtype=None
    )


def _listed(distinct: np.ndarray | ExtensionArray | pd.Index) -> list[Hashable]:
    """Levels as Python's own values. A float32 0.1 becomes 0.1, and not 0.10000000149."""
    if isinstance(dtype := distinct.dtype, np.dtype) and dtype.kind == "f" and dtype.itemsize < 8:
        return np.asarray(distinct).astype(str).astype(float).tolist()
    return distinct.tolist()


def _merge_alike(factor: Factor) -> Factor:
    """Make one level of numbers that print alike, such as 0.1 + 0.2 and 0.3."""
    if pd.api.types.infer_dtype(factor.levels) not in ("floating", "mixed-integer-float"):
        return factor
    numbers = np.array(factor.levels, dtype=float)
    order = numbers.argsort()
    with np.errstate(invalid="ignore", over="ignore"):
        close = np.diff(numbers[order]) <= 2e-14 * abs(numbers[order[1:]])
    if not close.any():
        return factor
    levels = list(factor.levels)
    for i in {*order[1:][close], *order[:-1][close]}:
        levels[i] = value_key(levels[i])
    return factor.renamed(levels)


def _kind(levels: Sequence[Hashable], name: str) -> Kind:
    found = pd.api.types.infer_dtype(levels)
    if found == "complex":
        raise PyldaError(f"{name!r} holds complex numbers. Use their real and imaginary parts as two columns")
    return _KIND_OF.get(found, "text")


def index_of(labels: Sequence[Hashable], dtype: DType = None) -> pd.Index:
    """An index of labels. Building one costs a tenth of a small fit, so recent ones are remembered."""
    types = frozenset(map(type, labels))
    # Other labels can be equal and yet differ, as 1 and True do, or one instant in two time zones.
    if types in ({str}, {int}, {bool}, {float}):
        return _remembered_index(tuple(labels), dtype, types).view()
    return pd.Index(list(labels), dtype=dtype, tupleize_cols=False)


@lru_cache(maxsize=64)
def _remembered_index(labels: tuple[Hashable, ...], dtype: DType, types: frozenset[type]) -> pd.Index:
    return pd.Index(list(labels), dtype=dtype)


def factorize(values: object, name: str) -> tuple[np.ndarray, pd.Index]:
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
