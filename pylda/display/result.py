"""The base class of every result."""

import inspect
import keyword
from functools import cached_property
from typing import Any

from pylda.display.cells import Section
from pylda.display.markup import as_html, as_latex, as_markdown
from pylda.display.text import as_text
from pylda.errors import listing


class Printable:
    """Gives every format to a class that lists its sections."""

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(as_text(section, whole=False) for section in self._sections())

    def _repr_html_(self) -> str:
        return "\n".join(as_html(section, whole=False) for section in self._sections())

    def to_text(self) -> str:
        """Return the printout, with every row."""
        return "\n\n".join(as_text(section, whole=True) for section in self._sections())

    def to_html(self) -> str:
        """Return the printout as HTML, with every row."""
        return "\n".join(as_html(section, whole=True) for section in self._sections())

    def to_markdown(self) -> str:
        """Return the printout as Markdown, with every row."""
        return "\n\n".join(map(as_markdown, self._sections()))

    def to_latex(self) -> str:
        """Return the printout as LaTeX, with every row."""
        return "\n\n".join(map(as_latex, self._sections()))


class Result(Printable):
    """A result that prints its `_sections`, and whose ``result["name"]`` stands for R's ``result$name``.

    Examples
    --------
    >>> class Allocation(Result):
    ...     class_ = "setosa"
    ...     def _sections(self):
    ...         return [Section("Class:", self.class_)]
    >>> Allocation()
    Class:
    setosa
    >>> Allocation()["class"]
    'setosa'
    """

    __iter__ = None  # or Python would iterate by calling __getitem__ with 0, 1, ...

    def __getitem__(self, name: str) -> Any:
        field = str(name).replace(".", "_")
        if keyword.iskeyword(field):
            field += "_"
        if not _is_field(self, field):
            fields = [known.removesuffix("_") for known in dir(self) if _is_field(self, known)]
            raise KeyError(f"{type(self).__name__} has no field {name!r}; it has {listing(fields, most=len(fields))}")
        return getattr(self, field)


def _is_field(result: Result, name: str) -> bool:
    """Whether a name is public and not a method. Nothing is computed to find out."""
    if name.startswith("_"):
        return False
    if name in vars(result):
        return True
    member = getattr(type(result), name, _is_field)
    return isinstance(member, cached_property) or not inspect.isroutine(member)
