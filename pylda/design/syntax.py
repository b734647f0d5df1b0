"""R's expression syntax: text to a tree of plain tuples, and back to text as R would write it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from pylda.design.factors import label
from pylda.errors import PyldaError

MAX_LENGTH = 1_000_000
MAX_DEPTH = 50


class Constant(NamedTuple):
    text: str
    value: float | str | bool | None


class Call(NamedTuple):
    """A function call. Brackets, prefix operators, ``$`` and the dot are calls too, as in R."""

    function: str
    arguments: tuple["Expression", ...]
    keywords: tuple[str, ...] = ()


class Chain(NamedTuple):
    """Operands joined by operators of one precedence. It is flat, so that a long sum is not a deep tree."""

    operands: tuple["Expression", ...]
    operators: tuple[str, ...]


Expression: TypeAlias = str | Constant | Call | Chain  # A str is a variable's name.

DOT = Call(".", ())
_CONSTANTS = {"TRUE": True, "FALSE": False, "NA": None, "NaN": None, "NULL": None, "Inf": float("inf")}
_RESERVED = {*_CONSTANTS, "if", "else", "repeat", "while", "function", "for", "in", "next", "break", "."}
_BINARY = {
    operator: precedence
    for precedence, operators in enumerate(
        ["~", "|", "&", "", "< > <= >= == !=", "+ -", "* /", "%% %/% %in%", ":", "", "^"], start=1
    )
    for operator in operators.split()
}
_PREFIX = {"~": 1, "!": 4, "+": 10, "-": 10}
_UNSPACED = {"/", "^", ":", "%%", "%/%"}
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?"
_LETTER = r"(?:[\w.]|[^\x00-\x7f\s])"
_QUOTED = "|".join(rf"{mark}(?:[^{mark}\\]|\\.)*+{mark}" for mark in "`'\"")
_TOKEN = re.compile(
    rf"#[^\n]*|{_NUMBER}|(?:splines::|stats::|base::)?{_LETTER}+|{_QUOTED}|[`'\"].*"
    r"|%[^%\s]{0,20}%|[<>=!]=|\*\*|&&|\|\||::|<-|\S",
    re.DOTALL,
)
_is_quoted = re.compile(_QUOTED, re.DOTALL).fullmatch
_is_number = re.compile(_NUMBER).fullmatch
_is_word = re.compile(_LETTER).match
_is_syntactic = re.compile(r"(?:[^\W\d_]|\.(?!\d))[\w.]*").fullmatch
_HINTS = {
    "[": "A formula cannot index. Add the values to the data as a column",
    "=": "To compare, write ==",
    "&&": "Write &",
    "and": "Write &",
    "||": "Write |",
    "or": "Write |",
    "in": "Write %in%",
    "%": "For a remainder, write %%",
    "<-": "To compare with a negative number, put a space after <",
}


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = ["^" if token == "**" else token for token in _TOKEN.findall(text) if token[0] != "#"] + [""]
        self.at = 0

    def error(self) -> PyldaError:
        token = self.tokens[self.at]
        before = " ".join(self.tokens[max(self.at - 6, 0) : self.at])[-60:]
        problem = f"unexpected {token[:40]!r}" + (f" after {before!r}" if before else "") if token else "it ends early"
        usual = "A name with spaces or symbols goes in backticks" if token else "Check its brackets and operators"
        return PyldaError(f"Cannot read {self.text[:200]!r}: {problem}. {_HINTS.get(token, usual)}")

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def expression(self, floor: int, depth: int) -> Expression:
        """Read as far as the operators bind more tightly than `floor`."""
        left = self.operand(depth)
        while (precedence := _BINARY.get(self.tokens[self.at], 0)) > floor:
            operands, operators = [left], []
            while _BINARY.get(operator := self.tokens[self.at]) == precedence:
                self.at += 1
                operators.append(operator)
                operands.append(self.expression(precedence - (operator == "^"), depth + 1))  # ^ groups to the right.
            left, depth = Chain(tuple(operands), tuple(operators)), depth + 1
        return left

    def operand(self, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise PyldaError(f"The formula is nested too deeply: the limit is {MAX_DEPTH} levels")
        token = self.tokens[self.at]
        if token in _PREFIX:
            self.at += 1
            return Call(token, (self.expression(_PREFIX[token], depth + 1),))
        if self.accept("("):
            inner = self.expression(0, depth + 1)
            if not self.accept(")"):
                raise self.error()
            return Call("(", (inner,))
        if self.accept("."):
            return DOT
        if token in _CONSTANTS:
            self.at += 1
            return Constant(token, _CONSTANTS[token])
        if _is_number(token):
            self.at += 1
            number = float(token.rstrip("L"))
            return Constant(token[:-1] if token[-1] == "L" else label(number), number)
        if token[:1] != "`" and _is_quoted(token):
            self.at += 1
            return Constant(_escaped(_unescaped(token), '"'), _unescaped(token))
        name = self.name()
        if self.accept("$"):
            return Call("$", (name, self.name()))
        return self.call(name, depth) if token[0] != "`" and self.accept("(") else name

    def name(self) -> str:
        token = self.tokens[self.at]
        quoted = token[:1] == "`" and _is_quoted(token)
        if not quoted and not _is_word(token):
            raise self.error()
        self.at += 1
        return _unescaped(token) if quoted else token

    def call(self, function: str, depth: int) -> Call:
        arguments: list[Expression] = []
        keywords = []
        while not self.accept(")"):
            if arguments and not self.accept(","):
                raise self.error()
            named = self.tokens[self.at + 1 : self.at + 2] == ["="]
            keywords.append(self.name() if named else "")
            self.at += named
            arguments.append(self.expression(1, depth + 1))
        return Call(function, tuple(arguments), tuple(keywords))


@lru_cache(maxsize=128)
def parse(text: str) -> Expression:
    if len(text) > MAX_LENGTH:
        raise PyldaError(f"The formula is too long: the limit is {MAX_LENGTH:,} characters. Use '.' for all columns")
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    if not parser.accept(""):
        raise parser.error()
    return tree


def _unescaped(token: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1]
        return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t", "r": "\r"}.get(code, code)

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", character, token[1:-1])


def _escaped(text: str, mark: str) -> str:
    escapes = {"\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r", mark: "\\" + mark}
    return mark + text.translate(str.maketrans(escapes)) + mark


def deparse(tree: Expression) -> str:
    """Write an expression as R does in the name of a column.

    Examples
    --------
    >>> deparse(parse("I(`a b`**2+x / 2)"))
    'I(`a b`^2 + x/2)'
    """
    if isinstance(tree, str):
        return tree if _is_syntactic(tree) and tree not in _RESERVED else _escaped(tree, "`")
    if isinstance(tree, Constant):
        return tree.text
    if isinstance(tree, Chain):
        joints = ["", *(operator if operator in _UNSPACED else f" {operator} " for operator in tree.operators)]
        return "".join(joint + deparse(operand) for joint, operand in zip(joints, tree.operands, strict=True))
    arguments = list(map(deparse, tree.arguments))
    if tree.function == "$":
        return "$".join(arguments)
    if tree.function == "(":
        return f"({arguments[0]})"
    if tree.function in _PREFIX or tree == DOT:
        return tree.function + "".join(arguments)
    named = (f"{deparse(key)} = {text}" if key else text for key, text in zip(tree.keywords, arguments, strict=True))
    return f"{tree.function}({', '.join(named)})"


def name_of(tree: Expression) -> str | None:
    """The variable that an expression is, if it is no more than that."""
    if isinstance(tree, Call) and tree.function == "$":
        return "$".join(map(str, tree.arguments))
    return tree if isinstance(tree, str) else None


def names_in(tree: Expression) -> Iterator[str]:
    """The variables that an expression reads."""
    if (name := name_of(tree)) is not None:
        yield name
    elif isinstance(tree, Call | Chain):
        for branch in tree.arguments if isinstance(tree, Call) else tree.operands:
            yield from names_in(branch)


def substitute(tree: Expression, replacement: Expression) -> Expression:
    """Put an expression in the place of every dot."""
    if tree == DOT:
        return replacement
    if isinstance(tree, Call):
        return tree._replace(arguments=tuple(substitute(branch, replacement) for branch in tree.arguments))
    if isinstance(tree, Chain):
        return tree._replace(operands=tuple(substitute(branch, replacement) for branch in tree.operands))
    return tree
