"""Rewrites a whole module."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

from hipclaim_runner.devices.errors import CompileError, Unsupported
from hipclaim_runner.devices.host.rewrite import tables, variables
from hipclaim_runner.devices.host.rewrite.context import Context
from hipclaim_runner.devices.host.rewrite.functions import FunctionRewriter
from hipclaim_runner.devices.host.rewrite.lockstep import touches_of
from hipclaim_runner.devices.host.rewrite.narrow_pointers import with_narrow_memory
from hipclaim_runner.devices.host.rewrite.reader import Function, read_module
from hipclaim_runner.devices.host.rewrite.source_lines import SourceLine
from hipclaim_runner.devices.host.rewrite.steps import Step
from hipclaim_runner.devices.host.targets import CodeTarget

MOST_CHARACTERS = 1 << 28
_UNIT_MARK = "@__hip_cuid_"


@dataclass(frozen=True)
class Rewritten:
    text: str
    # What the emulator lacks, and where each is first used. To reach one is a fault.
    unsupported: Mapping[str, SourceLine]


def rewrite(
    text: str,
    target: CodeTarget,
    operations: Mapping[str, str],
    stamp: int,
    lacked_mnemonics: Container[str],
    *,
    is_relocatable: bool = False,
) -> Rewritten:
    """`operations` and `stamp` are those of the runtime on which the result will run."""
    if len(text) > MOST_CHARACTERS:
        raise Unsupported(
            f"the device's code is {len(text) >> 20} MiB of LLVM IR, and the emulator takes "
            f"{MOST_CHARACTERS >> 20}; split the source, or instantiate fewer kernels"
        )
    module = read_module(with_narrow_memory(text))
    context = Context(module, target, operations, lacked_mnemonics, is_relocatable)
    output = context.output
    kernels = [function for function in module.functions.values() if function.is_kernel]
    wanted = _reached(_roots(context), context)

    _check_constructors(context)
    if " i128" in text and (unlike := context.layout.unlike_the_gpus()):
        raise Unsupported(
            f"the emulator does not support {unlike[0][1:]}, "
            "which packs a 128-bit integer where the CPU would not"
        )
    output.add(f"@hipclaim.wave_size = private constant i32 {target.wave_size}")
    output.add(*(f"{name} = type {body}" for name, body in module.types.items()))
    rows = [variables.write_dynamic_shared(context)]
    for name in wanted:
        variable = module.variables.get(name)
        if name in module.declared or (variable and variable.value is None):
            _check_declared(name, wanted, context)
        if variable and (row := variables.write_variable(name, variable, context)):
            rows.append(row)
    _write_functions([name for name in wanted if name in module.functions], context)
    listed = [tables.kernel_row(k, _shared_bytes(k, target, context), context) for k in kernels]
    tables.write_module(listed, rows, target, stamp, context)

    # The host's side takes the module for the GPU's binary, and knows that by this name.
    units = (name.removeprefix(_UNIT_MARK) for name in module.variables if _UNIT_MARK in name)
    aliases = [f"@__hip_fatbin_{unit} = hidden alias i8, ptr {tables.MODULE}\n" for unit in units]
    unsupported = {what: context.lines[at] for what, at in context.operations.unsupported.items()}
    return Rewritten("".join([output.text(), *aliases]), unsupported)


def _roots(context: Context) -> list[str]:
    """Kernels, and all that the host or another module may ask for by name."""
    module = context.module
    functions = (
        name
        for name, function in module.functions.items()
        if function.is_kernel or context.linkage(function.header.prefix) != "internal"
    )
    named = (
        name
        for name, variable in module.variables.items()
        if variable.value is not None
        and not name.startswith(("@llvm.", _UNIT_MARK))
        and ("externally_initialized" in variable.keywords or "internal" not in variable.keywords)
    )
    return [*functions, *named]


def _reached(roots: Iterable[str], context: Context) -> dict[str, str | None]:
    """Each name that they lead to, with the first that uses it."""
    module = context.module
    users: dict[str, str | None] = dict.fromkeys(roots)
    for name in (found := list(users)):
        definition = module.functions.get(name) or module.variables.get(name)
        for used in definition.references if definition else ():
            is_ours = used.startswith("@llvm.") or context.operations.name_for(used)
            if used not in users and not is_ours:
                users[used] = name
                found.append(used)
    return users


def _check_constructors(context: Context) -> None:
    listed = (context.module.variables.get(f"@llvm.global_{kind}") for kind in ("ctors", "dtors"))
    if names := [name[1:] for variable in listed if variable for name in variable.references]:
        raise CompileError(
            f"error: the emulator does not support {names[0]}, a constructor or destructor of "
            "device code that would run when its module is loaded or unloaded"
        )


def _check_declared(name: str, users: Mapping[str, str | None], context: Context) -> None:
    variable = context.module.variables.get(name)
    if variable and variable.address_space == variables.SHARED_SPACE:
        return
    if not context.is_relocatable:
        user = context.module.functions.get(users[name] or "")
        blocks = user.blocks().values() if user else ()
        location = next((i.location for b in blocks for i in b if name in i.text), None)
        raise CompileError(
            f"{context.lines[location]}: error: device code uses {name[1:]}, which is not defined; "
            "if it is in another file, compile with -fgpu-rdc"
        )
    if not variable:
        context.output.add(f"declare hidden void {name}()")


def _write_functions(names: list[str], context: Context) -> None:
    lowered = {name: FunctionRewriter(context.module.functions[name], context) for name in names}
    steps = {
        name: [step for block in each.blocks.values() for step in block if isinstance(step, Step)]
        for name, each in lowered.items()
    }
    calls = [(name, step) for name in names for step in steps[name] if step.callee]
    touches = {name: touches_of([*steps[name]]) for name in names}
    has_grown = True
    while has_grown:
        has_grown = False
        for caller, call in reversed(calls):  # Callees mostly come after their callers.
            call.touches = touches[call.callee or ""]
            has_grown |= bool(call.touches & ~touches[caller])
            touches[caller] |= call.touches
    for each in lowered.values():
        each.write()


def _shared_bytes(kernel: Function, target: CodeTarget, context: Context) -> int:
    name, known = kernel.header.callee, context.module.variables
    arrays = (known[used] for used in _reached([name], context) if used in known)
    total = sum(context.layout[a.type].size for a in arrays if variables.is_static_shared(a))
    if total > (limit := target.architecture.shared_kib * 1024):
        raise CompileError(
            f"error: the kernel {name[1:]} has {total} bytes of shared memory, "
            f"and {target.architecture.name} allows {limit}"
        )
    return total
