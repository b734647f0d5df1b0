"""Results that are pandas objects: pylda's exports, in place of pandas' own, which leave labels unescaped."""

from collections.abc import Callable, Hashable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import pandas as pd

from pylda.data import label
from pylda.display.cells import Section, exported
from pylda.display.markup import captioned_html, captioned_markdown, escape_latex, escape_markdown, without_mathjax
from pylda.display.result import Exportable, read_caption

Destination: TypeAlias = str | PathLike[str] | TextIO | None


class PandasExports(Exportable):
    """The exports of a Series or DataFrame. Given any of pandas' `options`, pandas does the layout."""

    def to_html(
        self, buf: Destination = None, *, digits: int | None = None, caption: str | None = None, **options: Any
    ) -> Any:
        """Return HTML, or write it to `buf`. It takes the arguments of `to_text` and of pandas' ``to_html``."""
        if not options:
            return _deliver(super().to_html(digits=digits, caption=caption), buf)
        if digits is not None:
            options.setdefault("float_format", f"{{:{_float_format(digits)}}}".format)
        if caption is None:
            return pd.DataFrame(self).to_html(buf, **options)
        return _deliver(captioned_html(pd.DataFrame(self).to_html(**options), read_caption(caption)), buf)

    def to_markdown(
        self, buf: Destination = None, *, digits: int | None = None, caption: str | None = None, **options: Any
    ) -> Any:
        """Return Markdown, or write it to `buf`. It takes the arguments of `to_text` and of pandas' ``to_markdown``."""
        if not options:
            return _deliver(super().to_markdown(digits=digits, caption=caption), buf)
        frame = _escaped(pd.DataFrame(self), escape_markdown)
        # tabulate would turn labels such as 007 into numbers.
        shown = [frame.index.dtype] if options.get("index", True) else []
        texts = [j for j, dtype in enumerate([*shown, *frame.dtypes]) if dtype.kind not in "iuf"]
        options.setdefault("disable_numparse", texts)
        if digits is not None:
            options.setdefault("floatfmt", _float_format(digits))
        if caption is None:
            return frame.to_markdown(buf, **options)
        return _deliver(captioned_markdown(frame.to_markdown(**options), read_caption(caption)), buf)

    def to_latex(
        self, buf: Destination = None, *, digits: int | None = None, caption: str | None = None, **options: Any
    ) -> Any:
        """Return LaTeX, or write it to `buf`. It takes the arguments of `to_text` and of pandas' ``to_latex``."""
        if not options:
            return _deliver(super().to_latex(digits=digits, caption=caption), buf)
        frame = pd.DataFrame(self)
        if (columns := options.pop("columns", None)) is not None:
            frame = frame[list(columns)]
        if isinstance(formatters := options.get("formatters"), Mapping):
            options["formatters"] = {_escape(name, escape_latex): one for name, one in formatters.items()}
        if digits is not None:
            options.setdefault("float_format", f"{{:{_float_format(digits)}}}".format)
        if (caption := read_caption(caption)) is not None:
            options["caption"] = escape_latex(caption)
        return _escaped(frame, escape_latex).to_latex(buf, **{**options, "escape": False})


def _float_format(digits: int) -> str:
    return f"z.{exported(digits).decimals}f"


def _deliver(text: str, buf: Destination) -> str | None:
    if buf is None:
        return text
    if isinstance(buf, str | PathLike):
        Path(buf).expanduser().write_text(text, encoding="utf-8")
    else:
        buf.write(text)
    return None


def _escape(value: Hashable, escape: Callable[[str], str]) -> Hashable:
    """Numbers and missing values are left for pandas to format."""
    return value if pd.api.types.is_number(value) or pd.isna(value) is True else escape(label(value))


def _escaped(frame: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    def text(value: Hashable) -> Hashable:
        return _escape(value, escape)

    return frame.map(text).rename(index=text, columns=text).rename_axis(index=text, columns=text)


class ResultFrame(PandasExports, pd.DataFrame):
    """A DataFrame whose exports keep labels as text, and take `digits` and `caption`. It prints as pandas' do.

    Frames derived from it are of this class too. Wrap any DataFrame or Series in it to export one field of a result.

    Examples
    --------
    >>> print(ResultFrame({"share": [1 / 3, 2 / 3]}, ["a|b", "c"]).to_markdown(digits=2, caption="Shares"))
    Table: Shares
    <BLANKLINE>
    |      |   share |
    |:-----|--------:|
    | a\\|b |    0.33 |
    | c    |    0.67 |
    """

    @property
    def _constructor(self) -> type:
        return ResultFrame

    def _sections(self) -> list[Section]:
        return [Section("", self)]

    def _repr_html_(self) -> str | None:
        markup = super()._repr_html_()
        return markup and without_mathjax(markup)
