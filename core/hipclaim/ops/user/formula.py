"""A fingerprint of what an op computes: its source, and the values and helpers that it reaches.

It is made from syntax trees, so comments, layout and the version of Python have no part in it.
"""

import ast
import dis
import hashlib
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from hipclaim.graph.node import Op
from hipclaim.ops.user.calls import Adapter, innermost
from hipclaim.ops.user.domains import Domain
from hipclaim.util.files import is_present
from hipclaim.util.origins import is_installed, package_of

_FORMULA_VERSION = 1
# A helper's decorators and defaults count by the values that they gave.
_IGNORED_FIELDS = {"annotation", "returns", "decorator_list", "defaults", "kw_defaults", "kind"}
_IGNORED_FIELDS |= {"is_lazy"}  # Python 3.15 gives every import one.


def fingerprint(function: Callable[..., Any], *more: object) -> str:
    """Of an op's function, and of whatever else decides what is right for it."""
    text = repr(_Description(function).of([function, *more]))
    return f"{_FORMULA_VERSION}:{hashlib.sha256(text.encode()).hexdigest()[:24]}"


class _Description:
    """Turns objects into nested lists of plain values. A library's code counts by its name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        package = str(getattr(innermost(function), "__module__", None)).partition(".")[0]
        self._package = "" if package in ("numpy", "torch") else package
        self._seen: dict[int, tuple[int, object]] = {}

    def of(self, value: Any) -> object:
        if type(value) is str and value.startswith(os.sep) and is_present(Path(value)):
            value = Path(value)
        if value is None or type(value) in (bool, int, float, complex, str):
            return value
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if type(value) is tuple:
            return list(map(self.of, value))
        if isinstance(value, set | frozenset):
            return sorted(repr(self.of(item)) for item in value)
        if id(value) in self._seen:
            return f"as #{self._seen[id(value)][0]}"
        self._seen[id(value)] = len(self._seen), value  # Kept alive, so that its id stays its own.
        try:
            return self._compound(value)
        except Exception:  # An object that cannot be looked into, such as a lock.
            return type(value).__name__

    def _compound(self, value: Any) -> object:
        if type(value) is list:
            return self.of(tuple(value))
        if isinstance(value, Path):  # Where a file lies differs between checkouts.
            return self.of(value.read_bytes()) if value.is_file() else None
        if isinstance(value, Mapping):
            return self.of(tuple(value.items()))
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType) and self._is_users(value.__globals__):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, Op):
            return self.of(getattr(value, "function", value.name))
        if isinstance(value, Adapter):
            state = {name: v for name, v in vars(value).items() if name != "__signature__"}
            return [type(value).__name__, str(value.__signature__), self.of(state)]
        if isinstance(value, logging.Logger):
            return None
        if hasattr(value, "__array__"):
            array = _as_array(value)
            content = array.tolist() if array.dtype.hasobject else array.tobytes()
            return self.of((str(array.dtype), array.shape, content))
        if isinstance(value, property):
            return self.of(value.fget)
        for wrapped in ("__wrapped__", "pyfunc", "func"):  # A cache, np.vectorize, a partial.
            if callable(inner := getattr(value, wrapped, None)) and not self._is_own(type(value)):
                given = (getattr(value, "args", None), getattr(value, "keywords", None))
                return self.of((inner, *given))
        if hasattr(value, "__func__"):
            return self.of((value.__func__, getattr(value, "__self__", None)))
        if callable(value) and hasattr(value, "__name__") and not self._is_own(type(value)):
            owner = getattr(value, "__self__", None)
            return [value.__name__, None if isinstance(owner, ModuleType) else self.of(owner)]
        return [self.of(type(value)), self.of(_state(value))]

    def _function(self, function: FunctionType) -> object:
        codes = list(_nested(function.__code__))
        steps = [step for code in codes for step in dis.get_instructions(code)]
        texts = {text for code in codes for text in code.co_consts if isinstance(text, str)}
        mentioned = sorted(texts.union(*(code.co_names for code in codes)))
        # Text may be a name for `globals()` or `getattr`.
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        names |= texts if "globals" in names else set()
        reached = _members(function.__globals__, sorted(names))
        for name, cell in zip(codes[0].co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It is empty.
                reached[name] = cell.cell_contents
        definition = _definition(function.__code__)
        defaults = (function.__defaults__, function.__kwdefaults__)
        modules = (*reached.values(), *self._imported(definition, function))
        return [
            _plain(definition) if definition else self.of(tuple(map(_bytecode, codes))),
            self.of((*defaults, *reached.items(), *_members(vars(function), mentioned).items())),
            self.of(tuple(self._used_of(modules, mentioned, set()))),
        ]

    def _used_of(
        self, values: Iterable[object], names: list[str], seen: set[ModuleType]
    ) -> Iterator[tuple[str, object]]:
        """What these names may mean in the user's modules among these values."""
        for module in values:
            if isinstance(module, ModuleType) and module not in seen:
                seen.add(module)
                members = _members(vars(module), names) if self._is_users(vars(module)) else {}
                yield from members.items()
                yield from self._used_of(members.values(), names, seen)

    def _imported(self, definition: ast.AST | None, function: FunctionType) -> Iterator[ModuleType]:
        """The user's modules that a function imports only once it is called."""
        for node in ast.walk(definition) if definition else ():
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                source = "." * node.level + (node.module or "")
                names = [source, *(f"{source}.{alias.name}" for alias in node.names if node.module)]
                names += [source + alias.name for alias in node.names if not node.module]
            for name in names:
                with suppress(Exception):  # It is no module, or the call will raise this too.
                    whole = resolve_name(name, function.__globals__.get("__package__"))
                    top = find_spec(whole.partition(".")[0])
                    if top and self._is_users({"__name__": whole, "__file__": top.origin}):
                        yield import_module(whole)

    def _class(self, kind: type) -> object:
        if not self._is_own(kind) or kind is Domain:  # It gains kinds that an op does not use.
            return kind.__name__
        members = {
            name: member
            for name, member in sorted(vars(kind).items())
            # Python adds names of its own, which differ between its versions.
            if not (name.startswith("_") and name.endswith("_")) or self._has_source(member)
        }
        return self.of((kind.__bases__, members))

    def _has_source(self, member: object) -> bool:
        if not isinstance(member, FunctionType) or not self._is_users(member.__globals__):
            return False
        return _definition(member.__code__) is not None

    def _is_own(self, kind: type) -> bool:
        try:
            return self._is_users(vars(import_module(kind.__module__)))
        except ImportError:
            return True

    def _is_users(self, module: Mapping[str, Any]) -> bool:
        """Whether it is of the op's own package, or of none that is installed."""
        package = package_of(module.get("__name__"))
        if package in (self._package, "hipclaim"):
            return package == self._package
        if file := module.get("__file__"):
            return Path(file).is_absolute() and not is_installed(file)
        return module.get("__spec__") is None or "__path__" in module


def _as_array(value: Any) -> Any:
    try:
        return value.__array__()
    except (TypeError, RuntimeError):  # PyTorch's, on a GPU, in bf16 or with a gradient.
        return value.detach().cpu().double().numpy()


def _members(namespace: Mapping[str, object], names: Iterable[str]) -> dict[str, object]:
    return {name: namespace[name] for name in names if name in namespace and name[:2] != "__"}


def _state(value: Any) -> object:
    """What pickling would keep."""
    reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return reduced
    return tuple(tuple(part) if isinstance(part, Iterator) else part for part in reduced[1:])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _bytecode(code: CodeType) -> object:
    """For a function with no source. Another version of Python gives another fingerprint."""
    constants = (each for each in code.co_consts if not isinstance(each, CodeType))
    return code.co_code, code.co_names, tuple(constants)


def _definition(code: CodeType) -> ast.AST | None:
    starts = {(line, at) for line, _, at, end in code.co_positions() if line and end}
    found = []
    for node in _functions_in(code.co_filename, _modified(code.co_filename)):
        if isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            if (first_line, node.name) == (code.co_firstlineno, code.co_name):
                return node
        elif node.lineno == code.co_firstlineno and code.co_name == "<lambda>":
            first = (node.body.lineno, node.body.col_offset)
            last = (node.body.end_lineno, node.body.end_col_offset)
            if any(first <= start < last for start in starts):
                found.append((first, node))
    return max(found, key=lambda pair: pair[0])[1] if found else None  # The innermost.


def _modified(file: str) -> int | None:
    return Path(file).stat().st_mtime_ns if Path(file).is_file() else None


@cache
def _functions_in(file: str, _modified: int | None) -> list[ast.FunctionDef | ast.Lambda]:
    try:
        nodes = ast.walk(ast.parse(Path(file).read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return []
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.Lambda)]


def _plain(node: object) -> object:
    """Not `ast.dump`, whose text differs between versions of Python."""
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, value) for name, value in ast.iter_fields(node) if name not in _IGNORED_FIELDS)
    return [type(node).__name__, *((n, _plain(v)) for n, v in fields if v not in (None, []))]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
