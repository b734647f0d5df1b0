"""The base class of every result."""

import dataclasses
import inspect
import keyword
from functools import cache, cached_property
from typing import Any, Protocol, TypeVar

from pylda.display.cells import NOTEBOOK, SCREEN, Section, View, exported, visible
from pylda.display.markup import as_html, as_latex, as_markdown, captioned_html, captioned_latex, captioned_markdown
from pylda.display.text import as_text
from pylda.errors import PyldaError, listing

T = TypeVar("T")

# As ``field(metadata=INTERNAL)``, this marks a field that the package reads, but that `keys` and `dir` do not show.
INTERNAL = {"internal": True}
_MOST_NOTEBOOK_SECTIONS = 60


def internal(function: T) -> T:
    """Mark a result's method as `INTERNAL`, in its subclasses too. Put it below ``@property`` or ``@classmethod``."""
    vars(function).update(INTERNAL)
    return function


def read_caption(caption: object) -> str | None:
    if caption is not None and not isinstance(caption, str):
        raise PyldaError(f"caption must be text, not {type(caption).__name__}")
    return caption


class Exportable:
    """Gives the four exports to a class that lists its sections."""

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def _rounded_sections(self, decimals: int | None) -> list[Section]:
        """Only a result that formats its own numbers needs to know the `decimals` of an export."""
        return self._sections()

    def to_text(self, *, digits: int | None = None, caption: str | None = None) -> str:
        """Return the printout, with every row.

        Parameters
        ----------
        digits : int, optional
            Decimal places. By default numbers have 7 significant digits, as in R.
        caption : str, optional
            Plain text, to stand above it.
        """
        view = exported(digits)
        text = _text(self._rounded_sections(view.decimals), view)
        return text if (caption := read_caption(caption)) is None else f"{visible(caption)}\n\n{text}"

    def to_html(self, *, digits: int | None = None, caption: str | None = None) -> str:
        """Return the printout as HTML, with every row. The arguments are those of `to_text`."""
        view = exported(digits)
        return captioned_html(_html(self._rounded_sections(view.decimals), view), read_caption(caption))

    def to_markdown(self, *, digits: int | None = None, caption: str | None = None) -> str:
        """Return the printout as Markdown, with every row. The arguments are those of `to_text`."""
        view = exported(digits)
        markup = "\n\n".join(as_markdown(section, view) for section in self._rounded_sections(view.decimals))
        return captioned_markdown(markup, read_caption(caption))

    def to_latex(self, *, digits: int | None = None, caption: str | None = None) -> str:
        """Return the printout as LaTeX, with every row. The arguments are those of `to_text`."""
        view = exported(digits)
        markup = "\n\n".join(as_latex(section, view) for section in self._rounded_sections(view.decimals))
        return captioned_latex(markup, read_caption(caption))


def _text(sections: list[Section], view: View) -> str:
    return "\n\n".join(as_text(section, view) for section in sections)


def _html(sections: list[Section], view: View) -> str:
    return "\n".join(as_html(section, view) for section in sections)


class _IPythonPrinter(Protocol):
    def text(self, text: str) -> None: ...


class Printable(Exportable):
    """Also shows its sections at the console and in a notebook, with the large ones abridged."""

    _console = SCREEN

    def __repr__(self) -> str:
        return _text(self._sections(), self._console)

    def _repr_html_(self) -> str:
        return _html(self._notebook_sections(), NOTEBOOK)

    def _repr_pretty_(self, printer: _IPythonPrinter, cycle: bool) -> None:
        # A notebook stores this text beside the HTML.
        printer.text(_text(self._notebook_sections(), NOTEBOOK))

    def _notebook_sections(self) -> list[Section]:
        sections = self._sections()
        if (rest := len(sections) - _MOST_NOTEBOOK_SECTIONS) <= 1:
            return sections
        return [*sections[:-rest], Section("", f"[{rest:,} more sections: print shows them]")]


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
    >>> Allocation().keys(), Allocation()["class"]
    (['class'], 'setosa')
    """

    __iter__ = None  # or Python would iterate by calling __getitem__ with 0, 1, ...

    def keys(self) -> list[str]:
        """Return the names of the fields, as R's ``names`` does. None of them is computed."""
        return list(self._attributes())

    def __dir__(self) -> list[str]:
        kind: type = type(self)
        return list(set(super().__dir__()) - _fields(kind)[1].union(self._absent()))

    def _attributes(self) -> dict[str, str]:
        """The attribute behind each key: they differ where the key is one of Python's keywords."""
        kind: type = type(self)
        declared, marked = _fields(kind)
        hidden = marked.union(self._absent())
        names = [name for name in [*declared, *vars(self)] if not name.startswith("_") and name not in hidden]
        return {name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name: name for name in names}

    def _absent(self) -> tuple[str, ...]:
        """The fields of the class that this result lacks, such as the scores in a qda's prediction."""
        return ()

    def __getitem__(self, name: str) -> Any:
        attributes, key = self._attributes(), str(name).replace(".", "_")
        if key not in attributes and key not in attributes.values():
            known = listing(sorted(attributes), most=len(attributes))
            raise KeyError(f"{type(self).__name__} has no field {name!r}; it has {known}")
        return getattr(self, attributes.get(key, key))


@cache
def _fields(kind: type) -> tuple[list[str], frozenset[str]]:
    """A class's fields and properties in the order of their declaration, and the members that are `INTERNAL`."""
    stored = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    members = [pair for base in reversed(kind.__mro__) for pair in vars(base).items()]
    computed = [
        name for name, one in dict(members).items() if isinstance(one, cached_property) or not inspect.isroutine(one)
    ]
    marked = {field.name for field in stored if field.metadata.get("internal")}
    for name, one in members:
        functions = [one, *(getattr(one, wrapped, None) for wrapped in ("fget", "func", "__func__"))]
        if any(getattr(function, "internal", None) is True for function in functions):
            marked.add(name)
    return [*(field.name for field in stored), *computed], frozenset(marked)
