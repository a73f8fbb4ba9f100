"""Arithmetic over channels and features. The text is parsed and walked, never run as Python."""

import ast
import functools
import math
from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple, TypeAlias

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.base import SOLE, Stateless
from edge.signals.generic.sole import SoleFeature
from edge.signals.run import Run

MAX_CHARACTERS = 1000
MAX_DEPTH = 100

_Operation: TypeAlias = Callable[..., FloatArray]


def _truth(test: _Operation) -> _Operation:
    """1 or 0, and no value if an operand has none."""
    return lambda *sides: np.where(np.isnan(sum(map(np.abs, sides))), np.nan, test(*sides))


_OPERATORS: Mapping[type[ast.AST], _Operation] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: lambda base, power: np.power(base, power) + 0 * base * power,  # Or NaN ** 0 would be 1.
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: _truth(np.logical_not),
    ast.And: _truth(np.logical_and),
    ast.Or: _truth(np.logical_or),
    ast.Lt: _truth(np.less),
    ast.LtE: _truth(np.less_equal),
    ast.Gt: _truth(np.greater),
    ast.GtE: _truth(np.greater_equal),
    ast.Eq: _truth(np.equal),
    ast.NotEq: _truth(np.not_equal),
}
_FUNCTIONS: Mapping[tuple[str, int], _Operation] = {
    ("abs", 1): np.abs,
    ("sqrt", 1): np.sqrt,
    ("log", 1): np.log,
    ("exp", 1): np.exp,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}


class _Call(NamedTuple):
    operation: _Operation
    operands: tuple["_Term", ...]


_Term: TypeAlias = float | str | _Call


class Expression(SoleFeature[Stateless], frozen=True, kw_only=True, tag="expression"):
    formula: Annotated[str, msgspec.Meta(max_length=MAX_CHARACTERS)]

    def __post_init__(self) -> None:
        if not self.inputs():
            raise ValueError(f'the formula "{self.formula}" names no channel or feature.')

    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_names(_parse(self.formula))))

    def new_state(self) -> Stateless:
        return Stateless()

    def measure(self, state: Stateless, run: Run) -> Mapping[str, FloatArray]:
        with np.errstate(all="ignore"):
            result = _evaluate(_parse(self.formula), run)
        return {SOLE: np.where(np.isfinite(result), result, np.nan)}


@functools.lru_cache(1024)
def _parse(formula: str) -> _Term:
    try:
        return _term(ast.parse(" ".join(formula.split()), mode="eval").body, 0)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError(f'the formula "{formula}" is not arithmetic such as "supply - mixed".') from None


def _term(node: ast.expr, depth: int) -> _Term:
    if depth > MAX_DEPTH:
        raise ValueError(f"the formula is nested more than {MAX_DEPTH} deep.")

    def call(operation: _Operation, *operands: ast.expr) -> _Call:
        return _Call(operation, tuple(_term(operand, depth + 1) for operand in operands))

    match node:
        case ast.Constant(value=int(number) | float(number)) if math.isfinite(number):
            return float(number)
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            return name
        case ast.Attribute(value=ast.Name(id=signal), attr=feature):
            return f"{signal}.{feature}"
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            return call(_OPERATORS[type(op)], operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return call(_OPERATORS[type(op)], left, right)
        case ast.Compare(left=left, ops=[test], comparators=[right]) if type(test) in _OPERATORS:
            return call(_OPERATORS[type(test)], left, right)
        case ast.BoolOp(op=join, values=[first, *others]):
            rest = ast.BoolOp(join, others) if len(others) > 1 else others[0]
            return call(_OPERATORS[type(join)], first, rest)
        case ast.Call(func=ast.Name(id=name), args=args, keywords=[]) if (name, len(args)) in _FUNCTIONS:
            return call(_FUNCTIONS[name, len(args)], *args)
    raise ValueError(
        f'"{ast.unparse(node)}" is not allowed in a formula. Use numbers, names, + - * / **, one comparison '
        "at a time, and, or, not, abs(x), sqrt(x), log(x), exp(x), min(x, y) and max(x, y)."
    )


def _names(term: _Term) -> list[str]:
    if isinstance(term, _Call):
        return [name for operand in term.operands for name in _names(operand)]
    return [term] if isinstance(term, str) else []


def _evaluate(term: _Term, run: Run) -> FloatArray:
    if isinstance(term, _Call):
        return term.operation(*(_evaluate(operand, run) for operand in term.operands))
    return run.value(term) if isinstance(term, str) else np.full(len(run), term)
