"""R's ``d[, 5]`` and ``d[["name"]]`` in a formula: which columns of the caller's frame they mean.

They are looked up once, before the formula is expanded. From then on ``d[, 5]`` is the variable ``d$name``, so a dot
leaves it out if it is the response, and new rows supply it by name.
"""

from pylda.data.reader import Reader
from pylda.errors import PyldaError
from pylda.formula.functions import evaluate_columns, split_index
from pylda.formula.syntax import INDEXING, Call, Chain, Expression, Selection, deparse, map_branches, parse
from pylda.formula.terms import sides


def pin_columns(formula: str, reader: Reader) -> str | Chain:
    """A formula for `expand`, with its indexing of frames looked up. One without indexing stays as it is."""
    if "[" not in formula:
        return formula
    return Chain(tuple(_pinned(side, reader) for side in sides(formula)), ("~",))


def parse_pinned(condition: str, reader: Reader) -> Expression:
    """Parse a condition, and look up its indexing of frames."""
    return _pinned(parse(condition), reader)


def _pinned(tree: Expression, reader: Reader) -> Expression:
    pinned = map_branches(tree, lambda branch: _pinned(branch, reader))
    if not isinstance(pinned, Call) or pinned.function not in INDEXING:
        return pinned
    frame, _ = split_index(pinned)
    if (names := reader.columns_of(frame)) is None:
        return pinned
    positions = evaluate_columns(pinned, names, reader.read, {})
    if pinned.function == "[[" and len(positions) > 1:
        raise PyldaError(f"In {deparse(tree)[:200]}: [[ ]] takes one column. For several, write {frame}[, c(1, 2)]")
    return Selection(deparse(tree), frame, tuple(names[position] for position in positions))
