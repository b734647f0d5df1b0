"""A fit as one JSON file. docs/file-format.md describes format 2. Every later release must open it, and format 1."""

import os
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pylda.core.columns import Columns
from pylda.data import Blueprint
from pylda.data.blueprint import width
from pylda.data.no_rows import NoRows
from pylda.errors import PyldaError
from pylda.export.saving.codec import Decoder, Encoder, is_pyldas, records_in, require_classes
from pylda.export.saving.files import read_file, write_file
from pylda.export.saving.format1 import LOADED, migrated
from pylda.export.saving.privacy import anonymous, discreet
from pylda.fitting.fit import SampleRule
from pylda.fitting.rule import Rule, require_fit, write_rule
from pylda.formula.terms import MAX_TERMS, Run
from pylda.inference import summary

__all__ = ["load"]

# What building a fit from fields that are wrong can raise.
_FAULTS = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError


@write_rule.register
def _write_rule(rule: Rule, path: str | os.PathLike[str], allow_rows: bool) -> None:
    encoder = Encoder()
    saved = encoder.write(rule)
    try:  # so that no file is written that would not load
        Decoder(saved, _known(), encoder.own).read(saved)
    except _FAULTS as error:
        raise PyldaError(f"Cannot save this rule, as it cannot be built again from its fields: {error}") from None
    write_file({"own_classes": list(encoder.own), "fit": saved}, path)


@write_rule.register
def _write_fit(fit: SampleRule, path: str | os.PathLike[str], allow_rows: bool) -> None:
    bare = fit.without_rows(LOADED)
    bare = anonymous(bare if allow_rows else discreet(fit, bare))
    _write_rule(replace(bare, saved_confusion=_confusion(fit)), path, allow_rows)


def _confusion(fit: SampleRule) -> np.ndarray | str:
    """The one table in a summary's printout that needs the rows, or what the printout says in its place."""
    try:
        return summary(fit).confusion.to_numpy()
    except PyldaError as reason:
        return str(reason)


def _known() -> dict[str, type]:
    """The only classes of pylda's that a file can have built: the rules, and what they hold."""
    return records_in([Rule, NoRows], is_pyldas)


def load(path: str | os.PathLike[str], *, classes: Iterable[type] = ()) -> Rule:
    """Read a fit or a rule that ``save`` wrote, in this release or an earlier one. It runs no code from the file.

    The fit prints, summarises and predicts as the original did. It has no rows, as with ``keep_rows=False``.

    Parameters
    ----------
    path : str or Path
    classes : list of classes
        For a rule of your own: its `Method`, its `Model`, any subclass of `SampleRule`, and any other dataclass
        that they hold and that their type hints do not name.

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
    content, classes = read_file(path), list(classes)
    own = records_in(classes, lambda kind: not is_pyldas(kind)) | {kind.__name__: kind for kind in classes}
    try:
        if content["format_version"] == 1:
            rule = migrated(content, own)
        else:
            require_classes(content["own_classes"], own)
            rule = require_fit("A file", Decoder(content["fit"], _known(), own).read(content["fit"]), Rule)
        _check_design(rule.blueprint)
        if is_pyldas(type(rule.model)):  # Do the arrays' shapes agree?
            with np.errstate(all="ignore"):
                rule.allocate(Columns.of(np.zeros((1, len(rule.blueprint.columns)))))
    except _FAULTS as error:
        problem = error if isinstance(error, PyldaError) else f"its fields are not those of a fit ({error!r:.200})"
        raise PyldaError(f"Cannot load {os.fspath(path)!r}: {problem}") from None
    return rule


def _check_design(blueprint: Blueprint) -> None:
    if sum(width(piece) for piece in blueprint.pieces if not isinstance(piece, Run) and len(piece) > 1) > MAX_TERMS:
        raise PyldaError(f"its interactions must have at most {MAX_TERMS:,} columns")
    if blueprint.terms[-1].positions.stop != len(blueprint.columns):
        raise PyldaError("its columns must be those that its terms give")
