"""The file itself: JSON with a version and a checksum, written whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pylda
from pylda.errors import PyldaError

FORMAT_VERSION = 2
MAX_BYTES = 2**30

_KIND = "pylda fit"


def checksum(content: Mapping[str, object]) -> str:
    """The digest of the values, so that a change of spacing, of the keys' order or of 5.0 to 5 is no edit."""
    if content["format_version"] != 1:
        content = json.loads(json.dumps(content), parse_int=float)
    canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


def _laid_out(value: object, indent: str) -> str:
    """JSON with a line for each field, and one for a list of numbers."""
    inner = indent + "  "
    if isinstance(value, dict) and any(isinstance(each, dict | list) for each in value.values()):
        lines = (f"{inner}{_laid_out(key, '')}: {_laid_out(each, inner)}" for key, each in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return "[\n" + ",\n".join(inner + _laid_out(each, inner) for each in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _as_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise PyldaError(f"path must be the name of a file, such as 'fit.json', not {type(path).__name__}")
    found = Path(path).expanduser()
    if found.exists() and not found.is_file():
        raise PyldaError(f"{os.fspath(path)!r} is not a file. Give a file's name, such as 'fit.json'")
    return found


def write_file(fields: Mapping[str, object], path: str | os.PathLike[str]) -> None:
    target = _as_path(path).resolve()  # so that a link stays a link
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {os.fspath(path)!r}: there is no folder {str(target.parent)!r}")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot save {os.fspath(path)!r}: the file is read-only")
    header = {"file": _KIND, "format_version": FORMAT_VERSION, "written_by": f"pylda {pylda.__version__}"}
    content = {**header, **fields}
    # Half of a surrogate pair has no UTF-8, and Python's escape for it is also JSON's.
    data = (_laid_out({**content, "checksum": checksum(content)}, "") + "\n").encode(errors="backslashreplace")
    if len(data) > MAX_BYTES:
        raise PyldaError(f"The file would have {len(data):,} bytes, and the limit is {MAX_BYTES:,}")
    draft = target.with_name(f".pylda-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a file that is whole, unedited and of a known format."""
    source, cannot = _as_path(path), f"Cannot load {os.fspath(path)!r}:"
    if (size := source.stat().st_size) > MAX_BYTES:
        raise PyldaError(f"{cannot} it has {size:,} bytes, and the limit for a saved fit is {MAX_BYTES:,}")
    data = source.read_bytes()
    try:
        content = json.loads(data)
    except (ValueError, RecursionError) as error:
        if (data.startswith(b"{") and _KIND.encode() in data[:100]) or not data.strip():
            raise PyldaError(
                f"{cannot} it is cut short or damaged, and no longer JSON ({error}). Copy or save it again"
            ) from None
        content = None
    if not isinstance(content, dict) or content.get("file") != _KIND:
        raise PyldaError(
            f"{cannot} it is not a file that a fit's save() wrote, or it is damaged. A pickle is never opened"
        )
    version = content.get("format_version")
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise PyldaError(
            f"{cannot} it has format version {version}, which is newer than the {FORMAT_VERSION} that pylda "
            f"{pylda.__version__} reads. Upgrade pylda"
        )
    try:
        whole = version in (1, FORMAT_VERSION) and content.pop("checksum", None) == checksum(content)
    except (ValueError, RecursionError):
        whole = False
    if not whole:
        raise PyldaError(
            f"{cannot} it was edited or damaged after it was saved, as its checksum does not match. Use the file as it "
            "was saved; to change a fit, load it, use update or predict's prior=, and save it again"
        )
    return content
