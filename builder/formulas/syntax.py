"""A formula's text: as a tree, whose nodes `grammar.lark` names, and as names and values to replace."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from builder.formulas.values import Fault, Span

MAX_LENGTH = 200_000
BRACED = ("level", "ordering", "braces")
"""The rules for what stands in braces."""

_UNCLOSED = {
    "'": "This text has no closing quote.",
    '"': "This text has no closing quote.",
    "[": "This field's name has no closing `]`.",
    "#": "This date has no closing `#`.",
    "/": "This comment has no closing `*/`.",
}
_ADVICE = {"&": " Text is joined with `+`.", **dict.fromkeys("‘’“”", " Use straight quotes.")}
_CLOSERS = {"_THEN": "THEN", "_END": "END", "_WHEN": "WHEN", "RPAR": ")", "COLON": ":", "RBRACE": "}"}


@cache
def _parser() -> Lark:
    return Lark.open(
        "grammar.lark",
        rel_to=__file__,
        start="expression",
        parser="lalr",
        lexer="basic",
        propagate_positions=True,
    )


@lru_cache(maxsize=256)
def parse(formula: str) -> Tree:
    if len(formula) > MAX_LENGTH:
        raise Fault(f"A formula can have at most {MAX_LENGTH:,} characters.", Span(0, 1))
    try:
        return _parser().parse(formula)
    except UnexpectedCharacters as error:
        stray = f"`{error.char}` has no meaning here.{_ADVICE.get(error.char, '')}"
        place = error.pos_in_stream or 0
        raise Fault(_UNCLOSED.get(error.char, stray), Span(place, place + 1)) from None
    except UnexpectedToken as error:
        raise _unexpected(formula, error) from None


def span(node: Tree | Token) -> Span:
    if isinstance(node, Token):
        return Span(node.start_pos or 0, node.end_pos or 0)
    return Span(node.meta.start_pos, node.meta.end_pos)


def parts(node: Tree) -> list[Any]:
    """A node's children, whose kinds the grammar fixes."""
    return node.children


def first_token(node: Tree) -> Token:
    return parts(node)[0]


def outside_braces(node: Tree) -> Iterator[Tree]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        if node.data not in BRACED:
            waiting += (child for child in reversed(node.children) if isinstance(child, Tree))


def unwrapped(node: Tree) -> Tree:
    while node.data == "braces" and parts(node)[0].data in BRACED:
        [node] = parts(node)
    return node


def _unexpected(formula: str, error: UnexpectedToken) -> Fault:
    accepted = error.accepts or error.expected
    closers = [f"`{word}`" for terminal, word in _CLOSERS.items() if terminal in accepted]
    if "NUMBER" in accepted:
        wanted = "A value"
    elif closers:
        wanted = " or ".join(closers)
    else:
        wanted = "An operator" if "PLUS" in accepted else "`(`"
    if error.token.type == "$END":
        end = len(formula.rstrip())
        reason = f"The formula ends too soon. {wanted} is missing." if end else "The formula is empty."
        return Fault(reason, Span(end, end + 1))
    reason = f"{wanted} is expected here, not `{error.token[:40]}`."
    if error.token.type == "NAME":
        reason += " A field's name with spaces needs [brackets]."
    return Fault(reason, span(error.token))


_BRACKETED = r"\[[^\]]*(?:\]\][^\]]*)*\]"
_GAP = r"(?:\s|//[^\n]*|/\*.*?\*/)*+"
_PIECES = re.compile(
    rf"""
    '[^']*' | "[^"]*" | \#[^\#\n]*\# | //[^\n]* | /\*.*?\*/ | \d\w*
    | \[Parameters\]{_GAP}\.{_GAP}(?P<parameter>{_BRACKETED})
    | {_BRACKETED}(?:{_GAP}\.{_GAP}{_BRACKETED})+
    | \w+\s*\(
    | (?P<field>{_BRACKETED}|\w+)
    """,
    re.VERBOSE | re.DOTALL,
)
_KEYWORD = re.compile(
    "and|or|not|in|if|then|elseif|else|end|case|when|true|false|null"
    "|fixed|include|exclude|partition|orderby|asc|desc",
    re.IGNORECASE,
)


def field_reference(name: str) -> str:
    return "[" + name.replace("]", "]]") + "]"


def field_name(reference: str) -> str:
    return reference[1:-1].replace("]]", "]") if reference.startswith("[") else reference


def literal(value: object) -> str:
    """A value as it is written in a formula."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case Decimal():
            return f"{value:f}"
        case int() | float():
            return str(value)
        case datetime():
            return f"#{value.replace(tzinfo=None).isoformat(' ')}#"
        case date():
            return f"#{value.isoformat()}#"
    return "'" + str(value).replace("'", "''") + "'"


def references(formula: str) -> list[str]:
    """The names of the fields in a formula."""
    return [field_name(piece[0]) for piece in _PIECES.finditer(formula) if _is_field(piece)]


def rename_fields(formula: str, names: Mapping[str, str]) -> str:
    def renamed(piece: re.Match[str]) -> str:
        if _is_field(piece) and field_name(piece[0]) in names:
            return field_reference(names[field_name(piece[0])])
        return piece[0]

    return _PIECES.sub(renamed, formula)


def replace_parameters(formula: str, text_for: Callable[[str], str | None]) -> str:
    """Put other text in place of `[Parameters].[name]` and Prep's `[Parameters.name]`, where there is any."""

    def replaced(piece: re.Match[str]) -> str:
        if piece["parameter"]:
            return text_for(field_name(piece["parameter"])) or piece[0]
        if piece[0].startswith("[Parameters."):
            return text_for(field_name(piece[0]).removeprefix("Parameters.")) or piece[0]
        return piece[0]

    return _PIECES.sub(replaced, formula)


def replace_calls(formula: str, text_for: Callable[[str, str], str | None]) -> str:
    """Put other text in place of calls, where there is any for the function's name and arguments."""
    pieces, done = list[str](), 0
    for call in sorted(parse(formula).find_data("call"), key=span):
        name, listed = parts(call)
        start, end = span(call)
        arguments = "" if listed.meta.empty else formula[slice(*span(listed))]
        if start >= done and (text := text_for(name.upper(), arguments)) is not None:
            pieces, done = [*pieces, formula[done:start], text], end
    return "".join([*pieces, formula[done:]])


def parameters(formula: str) -> list[str]:
    """The names of the parameters in a formula."""
    return [field_name(piece["parameter"]) for piece in _PIECES.finditer(formula) if piece["parameter"]]


def parameter_reference(name: str) -> str:
    return f"[Parameters].{field_reference(name)}"


def _is_field(piece: re.Match[str]) -> bool:
    return bool(piece["field"]) and not _KEYWORD.fullmatch(piece[0])
