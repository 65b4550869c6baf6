"""Makes a Python function of an op's signature."""

import re
from collections.abc import Callable
from typing import Any

from weir import _native

_SIGNATURE = re.compile(
    r"(?P<name>[^(]+)\((?P<inputs>.*?)\)\s*(?:->\s*\((?P<outputs>.*?)\))?\s*(?P<rest>.*)", re.S
)


def function_for(signature: str) -> Callable[..., Any]:
    """It takes the inputs and then the attributes, by position or by name. A repeated input is a list."""
    parts = _SIGNATURE.fullmatch(signature)
    assert parts is not None
    name, outputs = parts["name"], parts["outputs"] or ""
    declared = [text.strip() for text in parts["inputs"].split(",") if text.strip()]
    inputs = [re.split(r"\W", text)[0] for text in declared]
    parameters = inputs + re.findall(r"[{,]\s*(\w+):", parts["rest"])
    repeated = {input_name for input_name, text in zip(inputs, declared) if "..." in text}
    apply = _native.apply_all if "," in outputs or "..." in outputs else _native.apply
    plain_count = -1 if repeated else len(inputs)

    def function(*arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == plain_count and not keywords:
            return apply(name, arguments, None)
        if len(arguments) > len(parameters):
            raise TypeError(
                f"{name}() takes at most {len(parameters)} arguments, but is given {len(arguments)}"
            )
        given = dict(zip(parameters, arguments))
        for keyword in keywords:
            if keyword in given or keyword not in parameters:
                raise TypeError(f"{name}() takes {', '.join(parameters)} once each, but is given {keyword!r}")
        given.update(keywords)
        values: list[Any] = []
        for input_name in inputs:
            value = given.pop(input_name, None)
            values.extend(value if input_name in repeated and value is not None else [value])
        return apply(name, tuple(values), {key: value for key, value in given.items() if value is not None})

    function.__name__ = function.__qualname__ = name
    function.__doc__ = signature
    return function


def vocabulary() -> dict[str, Callable[..., Any]]:
    return {function.__name__: function for function in map(function_for, _native.op_signatures())}
