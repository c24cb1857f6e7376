"""The parameters of a callable, of which PyTorch has several kinds that hide them."""

import ast
import inspect
from contextlib import suppress
from inspect import Parameter
from typing import Any

_UNKNOWN = [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("more", Parameter.VAR_KEYWORD)]


def parameters_of(function: Any) -> list[Parameter]:
    function = getattr(function, "_orig_mod", function)  # A compiled module.
    owner = getattr(function, "__self__", None)
    if found := _in_schema(function):
        return found
    if isinstance(owner, type) and hasattr(owner, "backward"):  # An autograd function's `apply`.
        return [p for p in parameters_of(owner) if p.name != "ctx"]
    with suppress(ValueError, TypeError):
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    is_extension = type(owner).__name__.startswith(("pybind11", "PyCapsule"))
    return (is_extension and _in_docstring(function.__doc__ or "")) or _UNKNOWN


def _in_schema(function: Any) -> list[Parameter]:
    """That of one of `torch.ops` with no overloads, or of a `torch.library.custom_op`."""
    if hasattr(function, "overloads") and function.overloads() == ["default"]:
        function = function.default
    schema = getattr(getattr(function, "_opoverload", function), "_schema", None)
    return [
        _parameter(each.name, each.has_default_value(), each.kwarg_only)
        for each in (schema.arguments if schema else ())
    ]


def _in_docstring(text: str) -> list[Parameter]:
    """pybind11 writes a function's signature as the first line."""
    with suppress(SyntaxError):
        [stub] = ast.parse(f"def {text.partition(chr(10))[0]}: ...").body
        assert isinstance(stub, ast.FunctionDef)
        required = len(stub.args.args) - len(stub.args.defaults)
        return [_parameter(a.arg, at >= required) for at, a in enumerate(stub.args.args)]
    return []


def _parameter(name: str, has_default: bool, by_keyword: bool = False) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if by_keyword else Parameter.POSITIONAL_OR_KEYWORD
    return Parameter(name, kind, default=None if has_default else Parameter.empty)
