"""A fit as one JSON file. docs/file-format.md describes format 1, which every later release must open."""

import os
from collections.abc import Iterable

from pylda.errors import PyldaError
from pylda.export.saving.fields import Fields
from pylda.export.saving.files import read_file, write_file
from pylda.export.saving.fits import read_rule, rule_fields
from pylda.fitting.rule import Rule

__all__ = ["load", "save"]


def save(rule: Rule, path: str | os.PathLike[str]) -> None:
    """See `Rule.save`."""
    write_file(rule_fields(rule), path)


def load(path: str | os.PathLike[str], *, classes: Iterable[type] = ()) -> Rule:
    """Read a fit or a rule that ``save`` wrote, in this release or an earlier one. It runs no code from the file.

    The fit prints, summarises and predicts as the original did. It has no rows, as with ``keep_rows=False``.

    Parameters
    ----------
    path : str or Path
    classes : list of classes
        For a rule of your own: its `Method`, its `Model` and any subclass of `SampleRule`.

    Examples
    --------
    >>> import tempfile
    >>> from pylda import dataset, lda
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lda("Species ~ Petal.Width", dataset("iris")).save(f"{folder}/iris.json")
    ...     fit = load(f"{folder}/iris.json")
    >>> fit.predict({"Petal.Width": 1.4}).class_.tolist()
    ['versicolor']
    """
    content, known = read_file(path), {each.__name__: each for each in classes}
    try:
        return read_rule(Fields(content), known)
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise PyldaError(f"Cannot load {os.fspath(path)!r}: {error}") from None
