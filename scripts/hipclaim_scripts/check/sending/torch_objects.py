"""PyTorch's compiled functions and operators, which are made or registered anew in the worker."""

import inspect
import sys
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

from hipclaim.util.origins import package_of
from hipclaim_scripts.check.sending import arrival
from hipclaim_scripts.check.sending.arrival import Call
from hipclaim_scripts.check.sending.origins import (
    FOUNDATIONS,
    is_compiled,
    is_users,
    loaded_modules,
)

_HOOKS = ("_abstract_fn", "_setup_context_fn", "_backward_fn", "_disabled_kernel")


def reduced(obj: Any, mentioned: set[str]) -> Any:
    kind = type(obj)
    if kind is FunctionType:
        return _of_wrapper(obj)
    if not str(kind.__module__).startswith("torch."):
        return None
    match kind.__name__:
        case "OptimizedModule":
            return _wrapped, (*_recipe(obj.dynamo_ctx), obj._orig_mod)
        case "Stream" if kind.__module__ == "torch.cuda.streams":
            return kind, (None, obj.priority)
        case "CustomOpDef":
            return _of_custom_op(obj)
        case "_OpNamespace":
            mentioned |= {"ops", obj.name}
            return _operator, (obj.name, ())
        case "OpOverload" | "OpOverloadPacket":
            mentioned |= {"ops", *str(obj).split(".")}
            first = [Call(*call) for _, call in registrations(mentioned, set())]
            return _operator, (str(obj), first)
    return None


def registrations(mentioned: set[str], files: set[str]) -> Iterator[tuple[object, tuple[Any, ...]]]:
    """The calls, each under a key, that fill `torch.ops`. It adds the libraries to `files`."""
    if "torch" not in sys.modules:
        return
    import torch

    for file in sorted(torch.ops.loaded_libraries):
        files.add(file)
        yield file, (_load_library, file)
    for name, names in loaded_modules().items():
        top = package_of(name)
        if is_compiled(names) and top not in FOUNDATIONS and top not in sys.stdlib_module_names:
            if is_users(names):
                files.add(names["__file__"])
                yield name, (arrival.extension, name, names["__file__"])
            else:
                yield name, (arrival.try_import, name)
    for name in _definers(mentioned):
        yield name, (arrival.try_import, name)
    for name, operator in list(torch._library.custom_ops.OPDEFS.items()):
        if mentioned.isdisjoint((operator._name, "getattr")):
            continue
        if _is_users_op(operator):
            yield name, (id, operator)
        elif package_of(module := operator._init_fn.__module__) not in FOUNDATIONS:
            yield name, (arrival.try_import, module)


def _definers(mentioned: set[str]) -> list[str]:
    """The modules of each library that has defined one of these operators in Python."""
    import torch

    named = [name for name in torch.library._defs if mentioned.issuperset(name.split("::"))]
    places = "".join(map(torch._C._dispatch_dump, named))
    modules = {n: names for n, names in loaded_modules().items() if places and not is_users(names)}
    tops = {package_of(n) for n, names in modules.items() if f" {names.get('__file__')}:" in places}
    return [name for name in modules if package_of(name) in tops - FOUNDATIONS]


def _of_wrapper(function: FunctionType) -> Any:
    """What `torch.compile` or `torch.compiler.disable` returns, but not a wrapper around that."""
    if function.__globals__.get("__name__") != "torch._dynamo.eval_frame":
        return None
    held = inspect.getclosurevars(function).nonlocals
    if "self" not in held or not hasattr(function, "_torchdynamo_orig_callable"):
        return None
    return _wrapped, (*_recipe(held["self"]), function._torchdynamo_orig_callable)


def _recipe(context: Any) -> tuple[Any, ...]:
    """The function of `torch._dynamo` that made the context, and its arguments."""
    if type(context).__name__ == "DisableContext":
        return "disable", (), {}
    backend = context.callback
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    return "optimize", (backend,), {"nopython": context.fullgraph, "dynamic": context._dynamic}


def _wrapped(maker: str, args: Any, kwargs: Mapping[str, Any], inner: object) -> object:
    import torch._dynamo

    return getattr(torch._dynamo, maker)(*args, **kwargs)(inner)


def _is_users_op(operator: Any) -> bool:
    function = operator._init_fn
    # That of a `triton_op` is PyTorch's, around the user's.
    inner = inspect.getclosurevars(function).nonlocals.get("fn", function)
    return any(is_users(getattr(each, "__globals__", {})) for each in (function, inner))


def _of_custom_op(operator: Any) -> Any:
    if not _is_users_op(operator):
        return _library_op, (operator._init_fn.__module__, operator._qualname)
    kernels = {
        device: inspect.getclosurevars(inspect.unwrap(wrapper)).nonlocals["fn"]
        for device, wrapper in operator._backend_fns.items()
    }
    state = operator._init_fn, kernels, {name: getattr(operator, name) for name in _HOOKS}
    made = operator._namespace, operator._name, operator._schema
    return _custom_op, made, state, None, None, _fill_custom_op


def _custom_op(namespace: str, name: str, schema: str) -> object:
    import torch

    operator = torch.library.CustomOpDef(namespace, name, schema, _custom_op)
    arrival.undo_later().callback(operator._lib._destroy)
    return operator


def _fill_custom_op(operator: Any, state: tuple[Any, ...]) -> None:
    operator._init_fn, kernels, hooks = state
    for device, kernel in kernels.items():
        operator.register_kernel(device, kernel)
    vars(operator).update(hooks)


def _library_op(module: str, name: str) -> object:
    import torch

    arrival.try_import(module)
    return torch._library.custom_ops.OPDEFS[name]


def _operator(path: str, _registered: object) -> object:
    import torch

    return arrival.member(torch.ops, path)


def _load_library(file: str) -> None:
    import torch

    torch.ops.load_library(file)
