"""What the runtime is told of a module: `Module` and its parts in runtime/ir/module.hpp."""

from collections.abc import Sequence

from hipclaim_runner.devices.host.rewrite import variables
from hipclaim_runner.devices.host.rewrite.context import Context
from hipclaim_runner.devices.host.rewrite.reader import Function
from hipclaim_runner.devices.host.rewrite.syntax import unquoted
from hipclaim_runner.devices.host.targets import CodeTarget

MODULE = "@hipclaim.module"

_KERNEL_TYPE = "{ptr, ptr, ptr, i32, i32, i32, i32}"
_MODULE_TYPE = "{i64, ptr, ptr, ptr, i32, i32, i32}"


def kernel_row(kernel: Function, shared_bytes: int, context: Context) -> str:
    """Also writes its launcher, which takes a pointer to each argument."""
    output, header = context.output, kernel.header
    launcher = output.fresh("@hipclaim.launch")
    lines, arguments, parameters = [], [], []
    for at, parameter in enumerate(header.arguments):
        copied = parameter.attribute("byref")
        shape = context.layout[copied or parameter.type]
        alignment = (
            int(parameter.attribute("align") or shape.alignment) if copied else shape.alignment
        )
        lines += [
            f"%place{at} = getelementptr ptr, ptr %arguments, i64 {at}",
            f"%given{at} = load ptr, ptr %place{at}",
        ]
        if copied:
            copy = f"ptr %value{at}, ptr %given{at}, i64 {shape.size}, i1 false"
            lines.append(f"%value{at} = alloca {copied}, align {alignment}")
            lines.append(f"call void @llvm.memcpy.p0.p0.i64({copy})")
        else:
            lines.append(f"%value{at} = load {parameter.type}, ptr %given{at}, align 1")
        arguments.append(f"{parameter.type} %value{at}")
        parameters.append(f"{{i32 {shape.size}, i32 {alignment}}}")
    call = f"call void {header.callee}({', '.join(arguments)})"
    output.add(f"define internal void {launcher}(ptr %arguments) #0 {{", *lines, call, "ret void }")

    sizes = context.module.attribute(kernel, "amdgpu-flat-work-group-size") or "1,1024"
    # LLVM 23 gives this attribute no value.
    is_uniform = context.module.attribute(kernel, "uniform-work-group-size") in ("true", "")
    listed = output.array(f"{launcher}.parameters", "{i32, i32}", parameters)
    return (
        f"{{ptr {output.string(unquoted(header.callee[1:]))}, ptr {launcher}, ptr {listed}, "
        f"i32 {len(parameters)}, i32 {sizes.partition(',')[2]}, i32 {shared_bytes}, "
        f"i32 {int(not is_uniform)}}}"
    )


def write_module(
    kernels: Sequence[str], rows: Sequence[str], target: CodeTarget, stamp: int, context: Context
) -> None:
    """The runtime learns of it when it is loaded, before any of the program's own constructors."""
    output = context.output
    fields = (
        f"i64 {stamp}",
        f"ptr {output.string(target.architecture.name)}",
        f"ptr {output.array(f'{MODULE}.kernels', _KERNEL_TYPE, kernels)}",
        f"ptr {output.array(f'{MODULE}.variables', variables.ROW_TYPE, rows)}",
        f"i32 {len(kernels)}, i32 {len(rows)}, i32 {target.wave_size}",
    )
    output.add(f"{MODULE} = internal constant {_MODULE_TYPE} {{{', '.join(fields)}}}")
    for verb, list_ in (("add", "ctors"), ("remove", "dtors")):
        call, entry = f"call void @hipclaim_{verb}_module(ptr {MODULE})", "{i32, ptr, ptr}"
        output.add(
            f"define internal void {MODULE}.{verb}() {{ {call} ret void }}",
            f"@llvm.global_{list_} = appending global [1 x {entry}] "
            f"[{entry} {{i32 1, ptr {MODULE}.{verb}, ptr null}}]",
        )
