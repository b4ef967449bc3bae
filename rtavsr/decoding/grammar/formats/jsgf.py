"""The JSpeech Grammar Format (W3C Note, 5 June 2000), read into rules."""

import functools
import math
import re
from decimal import Decimal
from typing import Any

import lark
from lark import Token

from rtavsr.decoding.grammar.own_pronunciations import STATEMENT, read_statement
from rtavsr.decoding.grammar.ranges import range_mistake
from rtavsr.decoding.grammar.rules import (
    NULL,
    Choice,
    Expansion,
    Numbers,
    Reference,
    Repeat,
    Rules,
    Sequence,
    Tagged,
    Words,
)
from rtavsr.decoding.grammar.words import Place, split_words
from rtavsr.errors import RtavsrError

_SYNTAX = r"""
start: _HEADER? (name | import_ | rule | pronounce)*
name: "grammar" WORD ";"
import_: "import" RULE ";"
pronounce: PRONOUNCE ";"?
rule: [PUBLIC] RULE "=" choice ";"
choice: option ("|" option)*
option: [WEIGHT] item+
?item: WORD -> word
    | QUOTED -> quoted
    | RULE -> reference
    | "(" choice ")"
    | "[" choice "]" -> optional
    | item "*" -> star
    | item "+" -> plus
    | item TAG -> tagged

_HEADER: /#JSGF[^;\n]*;?/i
PUBLIC: "public"
RULE: /<[^<>\n]+>/
WORD: /[^\s;=|*+<>()\[\]{}"\/]+/
QUOTED: /"(\\.|[^"\\\n])*"/
TAG: /\{(\\.|[^}\\])*\}/
WEIGHT: /\/[^\/*\n][^\/\n]*\//
%ignore /\s+|\/\/[^\n]*|\/\*[\s\S]*?\*\//
"""
_UNCLOSED = {
    '"': "a quotation mark is not closed on its line",
    "{": "a tag is not closed with '}'",
    "<": "a rule name is not closed with '>'",
    "/": "a weight or a comment is not closed",
}
_NUMBER = r"(-?[0-9]+(?:\.[0-9]+)?)"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}(?:,{_NUMBER})?")
_VOID = Choice(())
_SPECIAL_RULES: dict[str, Expansion] = {"NULL": NULL, "VOID": _VOID}


class _Mistake(Exception):
    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(f"{line}: {message}")


def parse_jsgf(text: str, name: str) -> Rules:
    try:
        try:
            return _collect(_parser().parse(text).children, name)
        except (lark.UnexpectedCharacters, lark.UnexpectedToken) as error:
            raise _Mistake(error.line, f"syntax error: {_explain(error)}") from None
    except _Mistake as mistake:
        raise RtavsrError(f"{name}:{mistake}") from None


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(f"{_SYNTAX}PRONOUNCE: /{STATEMENT}/", parser="lalr", transformer=_Expansions())


@lark.v_args(inline=True)
class _Expansions(lark.Transformer):
    """Called by the parser as it goes, so that deep nesting needs no deep recursion."""

    def word(self, token: Token) -> Expansion:
        if bounds := _RANGE.fullmatch(token):
            first, last, step = map(Decimal, bounds.groups("1"))
            numbers = Numbers(first, last, step, _line(token))
            if mistake := range_mistake(numbers):
                raise _Mistake(token.line, mistake)
            return numbers
        if re.search(r"^\.\.$|\d\.\.$|^\.\.-?\d|\d\.\.+-?\d", token):
            raise _Mistake(token.line, "write a range without spaces, as (1..100) or (0..100,5)")
        return Words(split_words(token), _line(token), str(token))

    def quoted(self, token: Token) -> Expansion:
        return Words(split_words(text := _unescape(token)), _line(token), text)

    def reference(self, token: Token) -> Expansion:
        name = _rule_name(token)
        return _SPECIAL_RULES.get(name, Reference(name, _line(token)))

    def optional(self, item: Expansion) -> Expansion:
        return Choice(((1.0, item), (1.0, NULL)))

    def star(self, item: Expansion) -> Expansion:
        return self.optional(Repeat(item))

    def plus(self, item: Expansion) -> Expansion:
        return Repeat(item)

    def tagged(self, item: Expansion, token: Token) -> Expansion:
        slot, *value = (part.strip() for part in re.split("[=:]", _unescape(token), maxsplit=1))
        return Tagged(item, slot, _unquote(value[0]) if value else None)

    def option(self, weight: Token | None, *items: Expansion) -> tuple[Token | None, Expansion]:
        first = items[0]
        if len(items) > 1:
            return weight, Sequence(items)
        if isinstance(first, Words) and not first.words and first is not NULL:
            raise _Mistake(first.line, "an alternative has no words; write <NULL> for that")
        return weight, first

    def choice(self, *options: tuple[Token | None, Expansion]) -> Expansion:
        tokens = [token for token, _ in options if token]
        if not tokens:
            return Choice(tuple((1.0, item) for _, item in options))
        if len(tokens) < len(options):
            raise _Mistake(tokens[0].line, "give every alternative a weight, or none of them")
        weights = [_weight(token) for token in tokens]
        if not (top := max(weights)):
            raise _Mistake(tokens[0].line, "at least one weight must be above zero")
        pairs = zip(weights, options, strict=True)
        return Choice(tuple((weight / top, item) for weight, (_, item) in pairs))


def _collect(statements: list[Any], source: str) -> Rules:
    bodies: dict[str, Expansion] = {}
    public = []
    pronunciations = []
    imports = []
    grammar_name = ""
    for statement in statements:
        parts: list[Any] = statement.children
        if statement.data == "import_":
            imports.append(Reference(_rule_name(parts[0]), parts[0].line))
            continue
        if statement.data == "pronounce":
            pronunciations.append(read_statement(parts[0], Place(source, parts[0].line)))
            continue
        if statement.data == "name":
            grammar_name = parts[0]
            continue
        is_public, token, body = parts
        name = _rule_name(token)
        if name in bodies or name in _SPECIAL_RULES:
            raise _Mistake(token.line, f"the rule <{name}> is already defined")
        bodies[name] = body
        if is_public:
            public.append(Reference(name, token.line))
    return Rules(
        source, bodies, tuple(public), tuple(pronunciations), str(grammar_name), tuple(imports)
    )


def _explain(error: lark.UnexpectedCharacters | lark.UnexpectedToken) -> str:
    if isinstance(error, lark.UnexpectedCharacters):
        return _UNCLOSED.get(error.char, f"unexpected {error.char!r}")
    found = "the end of the file" if error.token.type == "$END" else repr(error.token[:40])
    accepted = error.accepts
    for terminal, bracket in (("RPAR", ")"), ("RSQB", "]")):
        if terminal in accepted:
            return f"expected '{bracket}' before {found}"
    if "SEMICOLON" in accepted and error.token.type == "EQUAL":
        return "unexpected '='; does the rule before this one end with ';'?"
    if "SEMICOLON" in accepted and error.token.type in ("$END", "RULE", "PUBLIC"):
        return f"expected ';' before {found}"
    if "EQUAL" in accepted:
        return f"expected '=' before {found}"
    if "PUBLIC" in accepted:
        return f"expected a rule, such as 'public <name> = words;', but found {found}"
    if "QUOTED" in accepted and "VBAR" not in accepted:
        return f"expected a word or a rule name before {found}"
    return f"did not expect {found}"


def _weight(token: Token) -> float:
    try:
        weight = float(token[1:-1].strip().rstrip("fFdD"))  # Java's suffixes, as in /8f/
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise _Mistake(token.line, f"{token[:40]} is not a weight, such as /2/ or /0.5/")
    return weight


def _rule_name(token: Token) -> str:
    return token[1:-1].strip()


def _line(token: Token) -> int:
    return token.line or 0


def _unquote(value: str) -> str:
    return value[1:-1] if value[:1] == value[-1:] in ("'", '"') else value


def _unescape(token: Token) -> str:
    """What is between the quotation marks or braces."""
    return re.sub(r"\\(.)", r"\1", token[1:-1])
