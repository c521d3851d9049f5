"""A formula's terms. Formulaic's parser does the algebra, with lme4's bars and real powers."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor, Operator, OrderedSet, Term, Token
from formulaic.parser.utils import merge_operator_tokens, replace_tokens

from lepage.data.expressions import tidy

_NAME, _PYTHON, _VALUE = Token.Kind.NAME, Token.Kind.PYTHON, Token.Kind.VALUE


@dataclass(frozen=True)
class Grouping:
    """``(terms | keys)``."""

    terms: list[Term]
    keys: Term
    correlated: bool


@dataclass
class Terms:
    """A right-hand side, with its main effects before their interactions."""

    fixed: list[Term] = field(default_factory=list)
    offsets: list[Factor] = field(default_factory=list)
    groups: list[Grouping] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def regressors(self) -> list[Factor]:
        """The factors whose values enter the design, unlike those that only name groups."""
        terms = [*self.fixed, *(term for group in self.groups for term in group.terms)]
        return [factor for term in terms for factor in variables(term)] + self.offsets


def variables(term: Term) -> list[Factor]:
    """A term's factors other than plain numbers."""
    return [factor for factor in term.factors if factor.eval_method.value != "literal"]


def sides(formula: str) -> tuple[str, str]:
    """The text on each side of the tilde; without one, all of it is on the right."""
    tilde = re.match(r"((?:`[^`]*`|\([^()]*\)|[^~`])*+)~", formula)
    return (tilde[1].strip(), formula[tilde.end() :].strip()) if tilde else ("", formula)


def response(text: str, labels: Collection[str]) -> Factor:
    """The left-hand side is arithmetic, as in R: ``y / 100`` and ``y - before`` mean just that."""
    tokens = list(_tokens(text, labels))
    if len(tokens) == 1:
        return tokens[0].to_factor()
    if len(tokens) > 2 and all(token.token == "+" for token in tokens[1::2]):
        raise ValueError(f"the response {text!r} must be one column of numbers, as I({text}) is")
    return Factor(tidy(text, labels), eval_method="python")


def parse(text: str, labels: Sequence[str], taken: Collection[str] = ()) -> Terms:
    """A right-hand side. A dot in it stands for the columns that are not ``taken``."""
    found = Terms()
    context = {
        "__formulaic_variables_available__": labels,
        "__formulaic_variables_used_lhs__": taken,
        "notes": found.notes,
    }
    try:
        terms = _PARSER.get_terms(text, context=context).root
    except (FormulaicError, StopIteration) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"cannot work out the formula at {text!r}: {cause}") from None
    for term in _by_degree(terms):
        special = [factor for factor in term.factors if factor.metadata or _is_offset(factor)]
        if special and len(term.factors) > 1:
            raise ValueError(f"{special[0].expr} must be a term of its own, not part of {term}")
        if not special:
            found.fixed.append(term)
        elif special[0].metadata:
            found.groups.append(special[0].metadata["grouping"])
        else:
            found.offsets.append(special[0])
    return found


def _is_offset(factor: Factor) -> bool:
    return factor.eval_method.value == "python" and factor.expr.startswith("offset(")


def _by_degree(terms: Iterable[Term]) -> list[Term]:
    return sorted(terms, key=lambda term: term.degree)


def _code(token: Token | Factor) -> str:
    """A token or factor as part of a Python expression."""
    token = token.to_factor() if isinstance(token, Token) else token
    if token.eval_method.value == "lookup":
        return token.expr if re.fullmatch(r"[^\W\d][\w.]*", token.expr) else f"`{token.expr}`"
    return token.expr if re.fullmatch(r"[\w.]+\([^()]*\)", token.expr) else f"({token.expr})"


def _tokens(text: str, labels: Collection[str]) -> Iterator[Token]:
    """Formulaic's tokens, with ``log(x).shift()`` and ``x^2`` each joined into one."""
    tokens: list[Token] = []
    try:
        for token in tokenize(text):
            kinds = [earlier.kind in (_NAME, _PYTHON) for earlier in tokens[-2:]]
            if kinds[-1:] == [True] and re.match(r"\.[^\W\d]", token.token):
                token = Token(_code(tokens.pop()) + token.token, kind=_PYTHON)
            elif kinds == [True, False] and tokens[-1] in ("^", "**") and token.kind is _VALUE:
                power = tokens.pop().token + token.token
                token = Token(_code(tokens.pop()) + power, kind=_PYTHON)
            elif token.token == "." and token.kind is _VALUE:
                token.kind = Token.Kind.OPERATOR
            tokens.append(token)
    except FormulaicError as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"cannot work out the formula at {text!r}: {cause}") from None
    for token in tokens:
        if token.kind is _PYTHON:
            token.token = tidy(token.token, labels)
        yield token


class _Parser(DefaultFormulaParser):
    def get_tokens_from_formula(self, formula: str, *, context: Any) -> Iterable[Token]:
        """A side has an intercept unless it says otherwise, and so has the left of a bar."""
        one, minus = Token("1", kind=_VALUE), Token("-", kind="operator")
        intercept = [one, Token("+", kind="operator")]
        tokens = list(intercept)
        opened: list[int] = []
        for token in _tokens(formula, context["__formulaic_variables_available__"]):
            tokens.append(token)
            if token.kind is Token.Kind.CONTEXT:
                opened = [*opened, len(tokens)] if token in ("(", "[") else opened[:-1]
            elif token.kind is Token.Kind.OPERATOR and token in ("|", "||"):
                if not opened:
                    raise ValueError(f"a group term needs parentheses, as in (1 | g): {formula!r}")
                tokens[opened[-1] : opened[-1]] = intercept
        tokens = replace_tokens(tokens, "0", [minus, one], kind=_VALUE)
        return merge_operator_tokens(tokens, symbols={"+", "-"})


def _bar(symbol: str) -> Operator:
    def groups(left: OrderedSet, right: OrderedSet) -> OrderedSet:
        terms, written = _by_degree(left), " + ".join(map(str, left))
        factors = [factor for term in (*left, *right) for factor in term.factors]
        if not terms or any(f.metadata or _is_offset(f) for f in factors) or "1" in list(right):
            raise ValueError("a group term must look like (1 | g), (1 + x | g) or (0 + x | g)")
        marks = [{"grouping": Grouping(terms, keys, symbol == "|")} for keys in right]
        names = [f"({written} {symbol} {keys})" for keys in right]
        return OrderedSet(
            Term([Factor(name, metadata=mark)]) for name, mark in zip(names, marks, strict=True)
        )

    return Operator(symbol, arity=2, precedence=-50, to_terms=groups)


def _guarded(default: Operator) -> Operator:
    """Formulaic's operator, but for the cases in which it would lose a term in silence."""

    def to_terms(left: OrderedSet, right: OrderedSet, context: Mapping[str, Any]) -> OrderedSet:
        named = [term for term in left if term.degree]
        if default.symbol == "-":
            context["notes"].extend(
                f"'- {term}' changes nothing, as {term} is not among the terms before it. "
                "Arithmetic goes inside I(), as in I(a - b)."
                for term in right
                if term.degree and term not in left
            )
        elif default.symbol in ("^", "**"):
            if len(named) < 2:
                raise ValueError(
                    "a power of parentheses crosses the terms in them, and these hold fewer than "
                    "two; for arithmetic write I(), as in I((x - 1)**2)"
                )
        elif len(left) == 1 and named == list(right) and named[0].degree == 1:
            code = _code(variables(named[0])[0])
            raise ValueError(f"{code}{default.symbol}{code} is just {code}; write I({code}**2)")
        return default.to_terms(left, right)

    return Operator(
        default.symbol,
        arity=2,
        precedence=default.precedence,
        associativity=default.associativity,
        to_terms=to_terms,
    )


class _Resolver(DefaultOperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        return [_bar("|"), _bar("||")] + [
            _guarded(op) if op.arity == 2 and op.symbol in ("-", "^", "**", "*", ":") else op
            for op in super().operators
            if op.symbol not in ("~", "|")
        ]


_PARSER = _Parser(operator_resolver=_Resolver())
