"""Labels as JSON, with their types. What JSON has no type for is an object whose first key names the type."""

import datetime
import re
import zoneinfo
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from pylda.errors import PyldaError

# Every reader of JSON keeps the integers below this.
EXACT_INTEGERS = 2**53


def labels(values: Iterable[object]) -> list[object]:
    return list(map(label, values))


def label(value: object) -> object:
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Index([value])[0]
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (str, bool):
        return value
    match value:
        case int() if type(value) is int:
            return value if abs(value) < EXACT_INTEGERS else {"integer": str(value)}
        case float():  # a whole number would be read back as an integer
            return value if value % 1 > 0 else {"float": str(value)}
        case tuple():
            return {"tuple": labels(value)}
        case pd.Timestamp():
            return {"timestamp": value.isoformat(), "zone": _zone(value), "unit": value.unit}
        case datetime.datetime():
            return {"datetime": value.isoformat(), "zone": _zone(value)}
        case datetime.date():
            return {"date": value.isoformat()}
        case datetime.time():
            return {"time": value.isoformat()}
        case pd.Timedelta():
            return {"duration": label(value.to_timedelta64().astype(np.int64)), "unit": value.unit}
        case datetime.timedelta():
            return {"timedelta": [value.days, value.seconds, value.microseconds]}
        case pd.Period():
            return {"period": value.start_time.isoformat(), "frequency": value.freqstr}
        case pd.Interval():
            return {"interval": labels([value.left, value.right]), "closed": value.closed}
        case Decimal():
            return {"decimal": str(value)}
        case bytes():
            return {"bytes": value.hex()}
    raise PyldaError(f"a file cannot hold a {type(value).__name__}. Use text, numbers, dates, arrays or dataclasses")


def _zone(time: datetime.datetime) -> str | None:
    """The name of a time's zone, if it is one such as Europe/Paris. The text of the time has its offset in any case."""
    name = str(time.tzinfo)
    return name if re.fullmatch(r"[A-Za-z_]+(/[\w+-]+)+", name) else None


def read_label(saved: object, part: Callable[[object], Any] | None = None) -> Any:
    """`part` reads the labels inside this one."""
    part = part or read_label
    match saved:
        case None | str() | int():
            return saved
        case float():
            return int(saved) if saved.is_integer() else saved
        case {"integer": str(text)}:
            return int(text)
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(parts)}:
            return tuple(map(part, parts))
        case {"timestamp": str(text), "zone": zone, "unit": unit}:
            stamp = pd.Timestamp(text).as_unit(unit)
            return stamp if zone is None else stamp.tz_convert(str(zone))
        case {"datetime": str(text), "zone": zone}:
            time = datetime.datetime.fromisoformat(text)
            return time if zone is None else time.astimezone(zoneinfo.ZoneInfo(zone))
        case {"date": str(text)}:
            return datetime.date.fromisoformat(text)
        case {"time": str(text)}:
            return datetime.time.fromisoformat(text)
        case {"duration": count, "unit": unit}:
            return pd.Timedelta(np.timedelta64(part(count), unit))
        case {"timedelta": [days, seconds, microseconds]}:
            return datetime.timedelta(days, seconds, microseconds)
        case {"period": str(text), "frequency": str(frequency)}:
            return pd.Period(text, frequency)
        case {"interval": [left, right], "closed": closed}:
            return pd.Interval(part(left), part(right), closed)
        case {"decimal": str(text)}:
            return Decimal(text)
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
    raise PyldaError(f"{saved!r:.60} is not a label")


def index(values: pd.Index) -> dict[str, object]:
    """Labels, with the pandas type that they have together. For dates and the like, their own types settle that."""
    dtype = values.dtype
    plain = dtype.kind in "biuf" and not isinstance(dtype, pd.ArrowDtype)
    kind = str(dtype) if plain or dtype == np.dtype(object) or isinstance(dtype, pd.StringDtype) else "inferred"
    return {"type": kind, "name": label(values.name), "labels": labels(values.tolist())}


def read_index(saved: Any, read: Callable[[object], Hashable] = read_label) -> pd.Index:
    values, kind, name = list(map(read, saved["labels"])), saved["type"], read(saved["name"])
    if kind in ("inferred", "str"):  # Only pandas 3 has the type str, and there it is inferred.
        return pd.Index(values, name=name, tupleize_cols=False)
    if kind not in ("object", "string") and pd.api.types.pandas_dtype(kind).kind not in "biuf":
        raise PyldaError(f"{kind!r:.60} is not a type of labels")
    return pd.Index(values, dtype=kind, name=name, tupleize_cols=False)
