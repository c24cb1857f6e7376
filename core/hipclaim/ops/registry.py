"""Finding ops: hipclaim's own, and users' in the files that they name and packages they install."""

import copyreg
import json
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from hipclaim.graph.node import Op
from hipclaim.ops.user.calls import OpError, blamed, innermost
from hipclaim.ops.user.op import UserOp
from hipclaim.ops.user.stock import StockOp
from hipclaim.util.errors import HipclaimError, shown
from hipclaim.util.spelling import did_you_mean

ENTRY_POINT_GROUP = "hipclaim.ops"
# How the files of users' own ops are passed on to child processes.
_FILES_VARIABLE = "_HIPCLAIM_OPS"
HOW_TO_LOAD = "if that is an op of your own, name its file with --ops FILE"
_passing: ContextVar[tuple[Op, ...]] = ContextVar("passing", default=())


def known_ops() -> dict[str, Op]:
    """Every op, by its JSON type: hipclaim's, then the user's own, which may hide one of those."""
    known = _known_with(os.environ.get(_FILES_VARIABLE))
    return known | {op.type: op for op in passing} if (passing := _passing.get()) else known


@contextmanager
def knowing(op: Op) -> Iterator[None]:
    """Know one more op, in this thread alone and until the block ends."""
    token = _passing.set((*_passing.get(), op))
    try:
        yield
    finally:
        _passing.reset(token)


@cache
def _known_with(_files: str | None) -> dict[str, Op]:
    built_in = built_in_ops()
    ops = (*built_in, *_user_ops(built_in))
    for op in ops:
        if isinstance(op, UserOp) and op not in built_in:
            copyreg.pickle(type(op), _by_name)
    return {op.type: op for op in ops}


@cache
def built_in_ops() -> list[Op]:
    found = pkgutil.iter_modules([str(Path(__file__).parent)], f"{__package__}.")
    modules = [import_module(info.name) for info in found]
    return [op for module in modules for op in getattr(module, "OPS", ())]


@cache
def stock_formula(node_type: str) -> StockOp | None:
    """The stock op of this type, if it is one whose name a user's op may share."""
    found = (op for op in built_in_ops() if isinstance(op, StockOp) and op.type == node_type)
    return next(found, None)


def op_taking(stock: StockOp, ports: Set[str]) -> Op | None:
    """For a node of this op's type: the user's op of that name, this one, or one not loaded."""

    def misfit(op: Op) -> tuple[int, int]:
        declared = {*op.inputs, *op.outputs}
        return len(ports - declared), len(declared - ports - set(op.optional))

    op = min((known_ops()[stock.type], stock), key=lambda op: sum(misfit(op)))
    return None if op is stock and all(misfit(op)) else op


def op_named(name: str) -> Op:
    ops = known_ops()
    if op := ops.get(name) or next((op for op in ops.values() if op.name == name), None):
        return op
    meant = did_you_mean(name, (op.name for op in ops.values()))
    raise HipclaimError(f"no op is called {name!r}{meant}; {HOW_TO_LOAD}")


def use_ops(files: Iterable[Path]) -> None:
    """Run these files, and know their ops here and in every process started from now on."""
    before = named_files()
    _name_files(dict.fromkeys([*before, *(file.resolve() for file in files)]))
    try:
        known_ops()
    except OpError:
        _name_files(before)
        raise


def forget_ops() -> None:
    _name_files(())


def named_files() -> list[Path]:
    return [Path(name) for name in json.loads(os.environ.get(_FILES_VARIABLE, "[]"))]


def ops_arguments() -> list[str]:
    """What a printed command needs, to load the same ops."""
    return [word for file in named_files() for word in ("--ops", shown(file))]


def _user_ops(built_in: Iterable[Op]) -> Iterator[UserOp]:
    reserved = (op for op in built_in if not isinstance(op, StockOp))
    owners = {name.lower(): "hipclaim" for op in reserved for name in (op.name, op.group)}
    sources = [*_installed(), *((f"ops {shown(file)}", _in_file(file)) for file in named_files())]
    seen = set()
    for source, op in ((source, op) for source, ops in sources for op in ops):
        # One definition may come by two ways: as a file, and imported by a package or a file.
        code = innermost(op.function).__code__
        identity = (op.name, Path(code.co_filename).resolve(), code.co_firstlineno)
        if identity in seen:
            continue
        if owner := owners.get(op.name.lower()):
            raise OpError(source, f"the name {op.name} is taken by {owner}; choose another")
        seen.add(identity)
        owners[op.name.lower()] = source
        _ = op.formula  # Now, before its file can change or a call can fill a cache of its own.
        yield op


def _by_name(op: Op) -> Any:
    """How an op of `define_op` is pickled: a worker loads the same files for itself."""
    return op_named, (op.name,)


def _name_files(files: Iterable[Path]) -> None:
    if names := list(map(str, files)):
        os.environ[_FILES_VARIABLE] = json.dumps(names)
    else:
        os.environ.pop(_FILES_VARIABLE, None)


@cache
def _installed() -> list[tuple[str, list[UserOp]]]:
    from importlib.metadata import entry_points

    found = []
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.value):
        source = f"ops {point.value} (of the entry-point group {ENTRY_POINT_GROUP})"
        with blamed(source, "importing it"):
            loaded = point.load()
        found.append((source, _ops_in(loaded, source)))
    return found


@cache
def _in_file(file: Path) -> list[UserOp]:
    source = f"ops {shown(file)}"
    try:
        code = file.read_bytes()
    except OSError as error:
        raise OpError(source, f"the file cannot be read: {error.strerror}") from None
    # Under a name of its own, since the file may be called numpy.py or select.py.
    name = f"hipclaim_ops_file_{len(sys.modules)}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # Last, so that no neighbour hides an installed package.
    with blamed(source, "importing it"):
        exec(compile(code, file, "exec"), vars(module))
    return _ops_in(module, source)


def _ops_in(loaded: object, source: str) -> list[UserOp]:
    members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    if ops := [member for member in members if isinstance(member, UserOp)]:
        return ops
    raise OpError(source, "it has no op: put @define_op(...) on a function at its top level")
