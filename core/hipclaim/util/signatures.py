"""The parameters of a callable, of which PyTorch has several kinds that hide them."""

import ast
import inspect
from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

_ARGS, _MORE = Parameter("args", Parameter.VAR_POSITIONAL), Parameter("more", Parameter.VAR_KEYWORD)


def declared_parameters(function: Any) -> Mapping[str, Parameter]:
    """As Python knows them. Many built-in functions declare none."""
    with suppress(ValueError, TypeError):
        return inspect.signature(function).parameters
    return {}


def kernel_parameters(function: Any) -> list[Parameter]:
    """A kernel's, wherever it keeps them."""
    function = getattr(function, "_orig_mod", function)  # A compiled module.
    owner = getattr(function, "__self__", None)
    if found := _in_schema(function):
        return found
    if isinstance(owner, type) and hasattr(owner, "backward"):  # An autograd function's `apply`.
        return [p for p in kernel_parameters(owner) if p.name != "ctx"]
    with suppress(ValueError, TypeError):
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    documented = _in_docstring(function.__doc__ or "")
    if documented and type(owner).__name__.startswith(("pybind11", "PyCapsule")):
        return documented
    # PyTorch's built-in functions have overloads, so this tells only of names that they may take.
    keywords = [_parameter(p.name, True, by_keyword=True) for p in documented if p.name != "out"]
    return [_ARGS, *keywords, _MORE]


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
    """A compiled function has its signature as the first line."""
    first, _, _ = text.strip().partition("\n")
    with suppress(SyntaxError):
        [stub] = ast.parse(f"def {first}: ...").body
        assert isinstance(stub, ast.FunctionDef)
        required = len(stub.args.args) - len(stub.args.defaults)
        return [
            *(_parameter(each.arg, at >= required) for at, each in enumerate(stub.args.args)),
            *(_parameter(each.arg, True, by_keyword=True) for each in stub.args.kwonlyargs),
        ]
    return []


def _parameter(name: str, has_default: bool, by_keyword: bool = False) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if by_keyword else Parameter.POSITIONAL_OR_KEYWORD
    return Parameter(name, kind, default=None if has_default else Parameter.empty)
