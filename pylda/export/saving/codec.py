"""Any dataclass as JSON, and back: by its class's name and its fields. docs/file-format.md describes the result."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from pylda.errors import PyldaError, listing
from pylda.export.saving.distributions import distribution, is_distribution, read_distribution
from pylda.export.saving.labels import EXACT_INTEGERS, index, label, read_index, read_label

Json: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]

MAX_CELLS = 2**28

# A smaller array or tuple is always written out, though it be a repeat or nearly all one number.
_MANY = 200


def is_record(kind: type) -> bool:
    return dataclasses.is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def is_pyldas(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "pylda"


@cache
def fields_of(kind: Any) -> dict[str, Any]:
    """The fields from which a record is built, the public ones first, and their type hints."""
    try:
        hints = get_type_hints(kind)
    except NameError:  # of a name that only a type checker imports
        hints = {}
    if not dataclasses.is_dataclass(kind):
        return {name: hints.get(name, Any) for name in kind._fields}
    found = sorted(dataclasses.fields(kind), key=lambda field: "internal" in field.metadata)
    return {field.name: hints.get(field.name, Any) for field in found if field.init}


def records_in(hints: Iterable[Any], keep: Callable[[type], bool]) -> dict[str, type]:
    """By name: the records that these hints name, their subclasses, and those that their fields name in turn."""
    seen, waiting = {}, list(hints)
    while waiting:
        waiting += get_args(hint := waiting.pop())
        if isinstance(hint, type) and hint not in seen and keep(hint):
            seen[hint] = is_record(hint)
            waiting += fields_of(hint).values() if is_record(hint) else ()
            waiting += hint.__subclasses__() if is_pyldas(hint) else ()
    return {kind.__name__: kind for kind, record in reversed(seen.items()) if record}


def _types(hint: Any) -> Iterator[type]:
    """The types that a hint allows. Of a protocol or the like, it cannot tell."""
    origin = get_origin(hint) or hint
    if origin in (Union, UnionType):
        yield from (kind for member in get_args(hint) for kind in _types(member))
    elif origin is Literal:
        yield from map(type, get_args(hint))
    else:
        known = isinstance(origin, type) and origin is not Any and not getattr(origin, "_is_protocol", False)
        yield origin if known else object


def _takes_floats(hint: Any) -> bool:
    """JSON has one kind of number. A whole one is read as an integer, unless the hint says that it is a float."""
    return {float, int} & set(_types(hint)) == {float}


def _item(hint: Any) -> Any:
    return get_args(hint)[0] if get_args(hint)[1:] == (...,) else Any


def array(values: np.ndarray) -> Json:
    """In the order in which it lies in memory, as products round differently in the two."""
    order: Literal["F", "C"] = "F" if values.ndim == 2 and abs(values.strides[0]) < abs(values.strides[1]) else "C"
    flat, saved = values.ravel(order), {"array": values.dtype.name, "shape": list(values.shape), "order": order}
    if flat.size >= _MANY:
        fill = np.sort(flat)[[flat.size // 2]]
        if len(others := np.flatnonzero(flat != fill)) < flat.size / 4:
            return saved | {"fill": _numbers(fill)[0], "at": others.tolist(), "values": _numbers(flat[others])}
    return saved | {"values": _numbers(flat)}


def _numbers(flat: np.ndarray) -> list[Json]:
    """As text where JSON has no such number, or where its readers would round it."""
    whole = flat.dtype.kind != "f"
    listed = (flat if whole else flat + 0.0).tolist()  # no minus zero, which some tools respell
    for at in np.flatnonzero(np.abs(flat.astype(float)) >= EXACT_INTEGERS if whole else ~np.isfinite(flat)):
        listed[at] = str(listed[at])
    return listed


def read_array(saved: Json) -> np.ndarray:
    kind, shape = np.dtype(saved["array"]), list(map(int, saved["shape"]))
    if kind.kind not in "biuf" or np.prod(shape, dtype=float) > MAX_CELLS:
        raise PyldaError(f"an array must have at most {MAX_CELLS:,} numbers")
    flat = np.array(saved["values"], kind)
    if "at" in saved:
        flat, others = np.full(np.prod(shape), np.array(saved["fill"], kind)), flat
        flat[np.array(saved["at"], np.intp)] = others
    return flat.reshape(shape, order=saved["order"])


class Encoder:
    """Encodes one value. What occurs twice in it is written once, and then referred to by its path."""

    def __init__(self) -> None:
        self.own: dict[str, type] = {}  # the classes that were met, and are not pylda's
        self._places: dict[object, tuple[Path, object]] = {}  # with the value, so that its id stays in use

    def write(self, value: Any, path: Path = (), hint: Any = Any) -> Json:
        key: object = None
        if isinstance(value, np.ndarray) and value.size >= _MANY:
            key = value.dtype, value.shape, value.strides, value.tobytes()
        elif isinstance(value, pd.Index) or dataclasses.is_dataclass(type(value)):
            key = id(value)
        elif type(value) is tuple and len(value) >= _MANY and all(type(each) is str for each in value):
            key = value
        if key is not None and (first := self._places.setdefault(key, (path, value))[0]) != path:
            return {"same_as": list(first)}
        return self._written_out(value, path, hint)

    def _written_out(self, value: Any, path: Path, hint: Any) -> Json:
        kind: type = type(value)
        if is_record(kind):
            if not is_pyldas(kind) and self.own.setdefault(kind.__name__, kind) is not kind:
                raise PyldaError(f"Cannot save two classes that are both called {kind.__name__!r}")
            fields = {name: self.write(getattr(value, name), (*path, name), of) for name, of in fields_of(kind).items()}
            return {"class" if is_pyldas(kind) else "own_class": kind.__name__, **fields}
        match value:
            case float() | int() if _takes_floats(hint) and kind is not bool and abs(value) < EXACT_INTEGERS:
                return value + 0.0
            case np.ndarray() if value.dtype.kind in "biuf" and value.itemsize <= 8 and value.size <= MAX_CELLS:
                return array(value)
            case tuple():
                return self._items(value, path, _item(hint))
            case list():
                return {"list": self._items(value, (*path, "list"))}
            case frozenset():
                return {"set": self._items(sorted(value, key=repr), (*path, "set"))}
            case dict():
                return {"dict": self._items(value.items(), (*path, "dict"))}
            case np.random.SeedSequence():
                return {"seed": self.write(value.entropy), "spawn_key": self.write(value.spawn_key)}
        try:
            if not is_distribution(value):
                return index(value) if isinstance(value, pd.Index) else label(value)
            family, *parameters = distribution(value)
        except PyldaError as reason:
            raise PyldaError(f"Cannot save {_spelt(path)}: {reason}") from None
        return {"family": family, "parameters": self._items(parameters, (*path, "parameters"))}

    def _items(self, values: Iterable[object], path: Path, hint: Any = Any) -> list[Json]:
        return [self.write(each, (*path, at), hint) for at, each in enumerate(values)]


def _spelt(path: Path) -> str:
    return repr(".".join(map(str, path)))


class Decoder:
    """Decodes one value. It builds only pylda's `known` classes and the caller's `own`, and imports nothing."""

    def __init__(self, whole: Json, known: Mapping[str, type], own: Mapping[str, type]) -> None:
        self._whole, self._classes = whole, {"class": known, "own_class": own}
        self._built: dict[int, object] = {}

    def read(self, saved: Json, hint: Any = Any) -> Any:
        if isinstance(saved, int | float) and not isinstance(saved, bool):
            return float(saved) if _takes_floats(hint) else read_label(saved)
        if not isinstance(saved, dict | list):
            return saved
        if id(saved) not in self._built:
            self._built[id(saved)] = self._build(saved, hint)
        return self._built[id(saved)]

    def _build(self, saved: Json, hint: Any) -> object:
        match saved:
            case list():
                return tuple(self.read(each, _item(hint)) for each in saved)
            case {"class": _} | {"own_class": _}:
                return self._record(saved, "class" if "class" in saved else "own_class")
            case {"same_as": list(path)}:
                saved = self._whole
                for step in path:
                    saved = saved[read_label(step)]
                return self.read(saved)
            case {"array": _}:
                return read_array(saved)
            case {"labels": _}:
                return read_index(saved)
            case {"list": items}:
                return list(self.read(items))
            case {"set": items}:
                return frozenset(self.read(items))
            case {"dict": pairs}:
                return dict(self.read(pairs))
            case {"seed": entropy, "spawn_key": key}:
                return np.random.SeedSequence(self.read(entropy), spawn_key=self.read(key))
            case {"family": family, "parameters": parameters}:
                return read_distribution(family, *self.read(parameters))
        return read_label(saved)

    def _record(self, saved: Json, tag: str) -> object:
        if (kind := self._classes[tag].get(name := saved[tag])) is None:
            raise PyldaError(f"this release has no class {name!r}")
        hints = fields_of(kind)
        if unknown := saved.keys() - {tag, *hints}:
            raise PyldaError(f"{name} has no field {listing(sorted(unknown))}")
        fields = {field: self.read(saved[field], hints[field]) for field in hints if field in saved}
        for field, value in fields.items() if is_pyldas(kind) else ():
            allowed = tuple(_types(hints[field]))
            if not (isinstance(value, allowed) or (type(value) is int and float in allowed)):
                raise PyldaError(f"the {field} of a {name} cannot be a {type(value).__name__}")
        return kind(**fields)


def require_classes(names: Iterable[str], given: Mapping[str, type]) -> None:
    """A file only names a user's classes. The caller supplies them, so that nothing is imported."""
    if set(names) - given.keys():
        raise PyldaError(f"the rule is not pylda's own. Pass its classes, {listing(names)}, as classes=[...]")
