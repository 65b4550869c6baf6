"""Gradients of functions, eagerly and in a graph."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from weir import _native
from weir._graphs import _several, _shaped_like
from weir._native import Value

if TYPE_CHECKING:
    from weir._native import Operand

Function = Callable[..., Any]


def value_and_grad(function: Function, argnums: int | Sequence[int] = 0) -> Callable[..., tuple[Value, Any]]:
    """Makes a function that gives the scalar result of `function`, and its gradient.

    `function` is recorded even in eager mode, so it branches and loops on values with `cond`, `while_loop`
    and `scan`.

    Args:
        argnums: The position of the argument to differentiate by, or several. Each argument is a value, or a
            tuple or list of them, and its gradient has the same form.
    """
    positions = _several(argnums)

    @functools.wraps(function)
    def differentiated(*arguments: Any, **keywords: Any) -> tuple[Value, Any]:
        def regrouped(values: list[Value]) -> list[Any]:
            rest = iter(values)
            chosen = (arguments[position] for position in positions)
            return [_shaped_like(each, [next(rest) for _ in _several(each)]) for each in chosen]

        def call(values: list[Value]) -> list[Any]:
            given = list(arguments)
            for position, argument in zip(positions, regrouped(values)):
                given[position] = argument
            return _several(function(*given, **keywords))

        flat = [value for position in positions for value in _several(arguments[position])]
        result, *gradients = _native.value_and_grad(call, flat)
        return result, _shaped_like(argnums, regrouped(gradients))

    return differentiated


def grad(function: Function, argnums: int | Sequence[int] = 0) -> Function:
    """As `value_and_grad`, but the new function gives the gradient alone."""
    both = value_and_grad(function, argnums)
    return lambda *arguments, **keywords: both(*arguments, **keywords)[1]


def stop_gradient(x: "Operand") -> Value:
    """`x`, through which no gradient flows."""
    return _native.apply("stop_gradient", (x,), None)


def custom_gradient(rule: Function) -> Callable[[Function], Callable[..., Value]]:
    """Decorates a function with one result.

    `rule(gradient, result, *arguments)` gives each argument's gradient. None flows to any other value that
    the function uses.
    """

    def backward(gradient: Value, result: Value, arguments: list[Value]) -> list[Any]:
        return _several(rule(gradient, result, *arguments))

    def decorate(function: Function) -> Callable[..., Value]:
        @functools.wraps(function)
        def decorated(*arguments: "Operand") -> Value:
            return _native.with_gradient(function(*arguments), list(arguments), backward)

        return decorated

    return decorate
