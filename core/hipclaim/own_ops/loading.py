"""Finding users' ops: in the files that they name, and in the packages that they install."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

from hipclaim.errors import shown
from hipclaim.ops import FILES_VARIABLE, Op, known_ops
from hipclaim.own_ops.calls import OpError, blamed
from hipclaim.own_ops.op import OwnOp

ENTRY_POINT_GROUP = "hipclaim.ops"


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
    return [Path(name) for name in json.loads(os.environ.get(FILES_VARIABLE, "[]"))]


def ops_arguments() -> list[str]:
    """What a printed command needs, to load the same ops."""
    return [word for file in named_files() for word in ("--ops", shown(file))]


def own_ops(built_in: Iterable[Op]) -> Iterator[OwnOp]:
    owners = {name.lower(): "hipclaim" for op in built_in for name in (op.name, op.group)}
    sources = [*_installed(), *((f"ops {shown(file)}", _in_file(file)) for file in named_files())]
    seen = set()
    for source, op in ((source, op) for source, ops in sources for op in ops):
        # One definition may come by two ways: as a file, and imported by a package or a file.
        code = op.function.__code__
        identity = (op.name, Path(code.co_filename).resolve(), code.co_firstlineno)
        if identity in seen:
            continue
        if owner := owners.get(op.name.lower()):
            raise OpError(source, f"the name {op.name} is taken by {owner}; choose another")
        seen.add(identity)
        owners[op.name.lower()] = source
        _ = op.formula  # Now, before its file can change or a call can fill a cache of its own.
        yield op


def _name_files(files: Iterable[Path]) -> None:
    if names := list(map(str, files)):
        os.environ[FILES_VARIABLE] = json.dumps(names)
    else:
        os.environ.pop(FILES_VARIABLE, None)


@cache
def _installed() -> list[tuple[str, list[OwnOp]]]:
    from importlib.metadata import entry_points

    found = []
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.value):
        source = f"ops {point.value} (of the entry-point group {ENTRY_POINT_GROUP})"
        with blamed(source, "importing it"):
            loaded = point.load()
        found.append((source, _ops_in(loaded, source)))
    return found


@cache
def _in_file(file: Path) -> list[OwnOp]:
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


def _ops_in(loaded: object, source: str) -> list[OwnOp]:
    members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    if ops := [member for member in members if isinstance(member, OwnOp)]:
        return ops
    raise OpError(source, "it has no op: put @define_op(...) on a function at its top level")
