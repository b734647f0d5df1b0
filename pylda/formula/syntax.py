"""R's expression syntax: text to a tree of plain tuples, and back to text as R would write it."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from pylda.errors import PyldaError
from pylda.inputs.labels import label

MAX_LENGTH = 1_000_000
MAX_DEPTH = 50


class Constant(NamedTuple):
    """A number, a string, or a word such as TRUE. Only a whole number too large for a float is an int."""

    text: str
    value: float | str | bool | None


class Call(NamedTuple):
    """A function call. Brackets, prefix operators, ``$``, indexing and the dot are calls too, as in R."""

    function: str
    arguments: tuple["Expression", ...]
    keywords: tuple[str, ...] = ()


class Chain(NamedTuple):
    """Operands joined by operators of one precedence. It is flat, so that a long sum is not a deep tree."""

    operands: tuple["Expression", ...]
    operators: tuple[str, ...]


class Selection(NamedTuple):
    """Indexing such as ``d[, 1:4]``, once its positions have been looked up among the columns of the frame."""

    text: str
    frame: str
    columns: tuple[str, ...]

    @property
    def variables(self) -> list[str]:
        return [f"{self.frame}${column}" for column in self.columns]


Expression: TypeAlias = str | Constant | Call | Chain | Selection  # A str is a variable's name.

DOT = Call(".", ())
EMPTY = Constant("", None)  # as before the comma in d[, 5]
INDEXING = ("[", "[[")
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
    "[": "Only a frame or matrix can be indexed, as in d[, 5]. For several values, write c(1, 2)",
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
            if token.isdigit() and len(token) < 20 and 2**53 < int(token) < 2**63:
                return Constant(token, int(token))
            return Constant(token[:-1] if token[-1] == "L" else label(number), number)
        if token[:1] != "`" and _is_quoted(token):
            self.at += 1
            return Constant(_escaped(_unescaped(token), '"'), _unescaped(token))
        name = self.name()
        if self.accept("$"):
            return Call("$", (name, self.name()))
        if self.accept("["):
            return self.index(name, depth)
        return self.call(name, depth) if token[0] != "`" and self.accept("(") else name

    def name(self) -> str:
        token = self.tokens[self.at]
        quoted = token[:1] == "`" and _is_quoted(token)
        if not quoted and not _is_word(token):
            raise self.error()
        self.at += 1
        return _unescaped(token) if quoted else token

    def index(self, name: str, depth: int) -> Call:
        """Read ``d[, j]``, ``d[j]`` or ``d[[j]]``, from after the first bracket."""
        bracket = "[[" if self.accept("[") else "["
        indexes = [EMPTY if self.tokens[self.at] == "," else self.expression(1, depth + 1)]
        if self.accept(","):
            indexes.append(EMPTY if self.tokens[self.at] == "]" else self.expression(1, depth + 1))
        if not all(self.accept("]") for _ in bracket):
            raise self.error()
        return Call(bracket, (name, *indexes), ("",) * (1 + len(indexes)))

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
    """Read a formula or a condition into a tree."""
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
    if isinstance(tree, Constant | Selection):
        return tree.text
    if isinstance(tree, Chain):
        joints = ["", *(operator if operator in _UNSPACED else f" {operator} " for operator in tree.operators)]
        return "".join(joint + deparse(operand) for joint, operand in zip(joints, tree.operands, strict=True))
    arguments = list(map(deparse, tree.arguments))
    if tree.function == "$":
        return "$".join(arguments)
    if tree.function in INDEXING:
        return arguments[0] + tree.function + ", ".join(arguments[1:]) + "]" * len(tree.function)
    if tree.function == "(":
        return f"({arguments[0]})"
    if tree.function in _PREFIX or tree == DOT:
        return tree.function + "".join(arguments)
    named = (f"{deparse(key)} = {text}" if key else text for key, text in zip(tree.keywords, arguments, strict=True))
    return f"{tree.function}({', '.join(named)})"


def title_of(tree: Expression) -> str:
    """An expression as its writer knows it: a column's name has no backticks."""
    return tree if isinstance(tree, str) else deparse(tree)


def name_of(tree: Expression) -> str | None:
    """The variable that an expression is, if it is no more than that."""
    if isinstance(tree, Call) and tree.function == "$":
        return "$".join(map(str, tree.arguments))
    if isinstance(tree, Selection) and len(tree.columns) == 1:
        return tree.variables[0]
    return tree if isinstance(tree, str) else None


def names_in(tree: Expression) -> Iterator[str]:
    """The variables that an expression reads."""
    if (name := name_of(tree)) is not None:
        yield name
    elif isinstance(tree, Selection):
        yield from tree.variables
    elif isinstance(tree, Call | Chain):
        for branch in tree.arguments if isinstance(tree, Call) else tree.operands:
            yield from names_in(branch)


def subtrees(tree: Expression) -> Iterator[Expression]:
    """An expression, and every expression inside it."""
    yield tree
    for branch in tree.arguments if isinstance(tree, Call) else tree.operands if isinstance(tree, Chain) else ():
        yield from subtrees(branch)


def map_branches(tree: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The tree with a change made to each of its arguments or operands."""
    if isinstance(tree, Call):
        return tree._replace(arguments=tuple(map(change, tree.arguments)))
    if isinstance(tree, Chain):
        return tree._replace(operands=tuple(map(change, tree.operands)))
    return tree


def substitute(tree: Expression, replacement: Expression) -> Expression:
    """Put an expression in the place of every dot."""
    return replacement if tree == DOT else map_branches(tree, lambda branch: substitute(branch, replacement))
