"""A module's variables, each followed by a gap in which no access is in bounds."""

from hipclaim_runner.devices.host.rewrite.context import Context
from hipclaim_runner.devices.host.rewrite.reader import Variable
from hipclaim_runner.devices.host.rewrite.syntax import unquoted
from hipclaim_runner.devices.host.rewrite.values import CONSTANT_SPACE

SHARED_SPACE = 3
# Every `extern __shared__` array of a program or library is this one.
DYNAMIC_SHARED = "@hipclaim.dynamic_shared"

# `Variable` in runtime/ir/module.hpp, and `Space` in runtime/scheduler/launch.hpp.
ROW_TYPE = "{ptr, ptr, i64, i64, i32}"
_GLOBAL, _CONSTANT, _SHARED, _DYNAMIC = 1, 3, 4, 5
# A gap of a page gives a variable its own slot in the runtime's cache of regions.
_GAPS = {_GLOBAL: 4096, _CONSTANT: 64, _SHARED: 64 << 10, _DYNAMIC: 256 << 10}
# Kernels cast arrays to vectors without declaring that, and GPUs' compilers oblige.
_LEAST_ALIGNMENT = 16


def is_static_shared(variable: Variable) -> bool:
    return variable.address_space == SHARED_SPACE and variable.value is not None


def write_dynamic_shared(context: Context) -> str:
    """Returns its row of the module's table."""
    size = _GAPS[_DYNAMIC]
    context.output.add(
        f"{DYNAMIC_SHARED} = weak hidden global [{size} x i8] zeroinitializer, align 4096"
    )
    return f"{{ptr null, ptr {DYNAMIC_SHARED}, i64 0, i64 {size}, i32 {_DYNAMIC}}}"


def write_variable(name: str, variable: Variable, context: Context) -> str | None:
    """Returns its row of the module's table, if it has one."""
    output, linkage = context.output, context.linkage(variable.keywords)
    if "alias" in variable.keywords:
        output.add(f"{name} = {linkage} alias {variable.type}, {variable.value}")
        return None
    if variable.value is None:
        if variable.address_space == SHARED_SPACE:
            # An alias would stay with this module's copy when the linker picks another's.
            output.rename(name, DYNAMIC_SHARED)
        else:
            output.add(f"{name} = external hidden global {variable.type}")
        return None

    space = {SHARED_SPACE: _SHARED, CONSTANT_SPACE: _CONSTANT}.get(variable.address_space, _GLOBAL)
    # The host may write a `__constant__` variable.
    is_fixed = "constant" in variable.keywords and "externally_initialized" not in variable.keywords
    value = "zeroinitializer" if variable.value in ("undef", "poison") else variable.value
    gap = f"[{_GAPS[space]} x i8]"
    output.add(
        f"{name} = {linkage} {'constant' if is_fixed else 'global'} <{{{variable.type}, {gap}}}> "
        f"<{{{variable.type} {value}, {gap} zeroinitializer}}>, "
        f"align {max(variable.alignment, _LEAST_ALIGNMENT)}"
    )
    sizes = f"i64 {context.layout[variable.type].size}, i64 {_GAPS[space]}"
    return f"{{ptr {output.string(unquoted(name[1:]))}, ptr {name}, {sizes}, i32 {space}}}"
