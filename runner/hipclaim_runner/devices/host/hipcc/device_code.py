"""From HIP source, or from a GPU's IR, to an object file of checked code for the CPU."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hipclaim.util.errors import HipclaimError
from hipclaim_runner.devices.errors import CompileError, Unsupported
from hipclaim_runner.devices.host.compiler import processor_flags
from hipclaim_runner.devices.host.hipcc import relocatable
from hipclaim_runner.devices.host.hipcc.mnemonics import lacked_mnemonics
from hipclaim_runner.devices.host.rewrite.module import rewrite
from hipclaim_runner.devices.host.rewrite.source_lines import SourceLine
from hipclaim_runner.devices.host.targets import CodeTarget
from hipclaim_runner.devices.host.toolchain.prefix import Toolchain

# What ROCm 7 has by default; and warnings that were none when rocWMMA and CK were written.
_DIALECT = (
    "-D__HIP_PLATFORM_AMD__ -DHIP_ENABLE_WARP_SYNC_BUILTINS= -Wno-invalid-specialization "
    "-Wno-missing-template-arg-list-after-template-kw"
)
# After the user's flags. The IR is as for an optimised build, so `__OPTIMIZE__` and the like are as
# on a GPU, but no pass has run. Nothing undefined may be assumed away, nor any variable be unused.
_UNOPTIMISED = (
    "-O2 -Xclang -disable-llvm-passes -Xclang -disable-lifetime-markers -gline-tables-only "
    "-fdebug-compilation-dir=. -fwrapv -fwrapv-pointer -fno-strict-aliasing -fno-finite-loops "
    "-fno-delete-null-pointer-checks -fextend-variable-liveness -ftrivial-auto-var-init=pattern"
)
# Enough to put variables in registers and to tell kinds of memory apart. None of these moves an
# access, or drops one whose value a variable takes. The rest is done after the checks are in.
_PASSES = (
    "always-inline,cgscc(inline,function(sroa,infer-address-spaces,early-cse,simplifycfg)),"
    "globaldce"
)
_FOR_CPU = "-O2 -fPIC -ffp-contract=off -Wno-override-module"


@dataclass(frozen=True)
class DeviceCompiler:
    """Each step returns what it has to warn of, or raises `CompileError` with the log."""

    toolchain: Toolchain
    target: CodeTarget

    def hip_command(self) -> list[str]:
        """For either side of a HIP source, which must see the same target."""
        arch = self.target.architecture.name + self.target.features
        return hip_command(self.toolchain, arch, self.target.wave_size)

    def to_ir(self, source: str | Path, flags: Sequence[str], ir: Path) -> str:
        bitcode = ir.with_suffix(".bc")
        device_only = ["--offload-device-only", "--no-gpu-bundle-output", "-emit-llvm", "-c"]
        command = [*self.hip_command(), *flags, *_UNOPTIMISED.split(), *device_only]
        log = run([*command, "-x", "hip", source, "-o", bitcode])
        taken_over = (
            name for name in self.toolchain.operations if name.startswith(("ockl_", "ocml_"))
        )
        kept = [
            option
            for name in taken_over
            for option in (
                f"-force-remove-attribute=__{name}:alwaysinline",
                f"-force-attribute=__{name}:noinline",
            )
        ]
        passes = f"-passes=forceattrs,{_PASSES}"
        # In such a function LLVM takes no load out of the branch that guards it.
        guarded = "-force-attribute=sanitize_thread"
        run([self.toolchain.tools.opt, bitcode, "-S", "-o", ir, passes, guarded, *kept])
        return log

    def checked_ir(self, source: Path, ir: Path) -> str:
        """Someone's own IR as LLVM prints it, which is all that the rewriter reads."""
        run([self.toolchain.tools.opt, source, "-S", "-o", ir, "-passes=verify"])
        return ir.read_text(encoding="utf-8")

    def to_object(
        self, ir: str, output: Path, *, is_relocatable: bool = False
    ) -> Mapping[str, SourceLine]:
        """Returns what the emulator lacks, with where it is first used."""
        try:
            return self._translate(ir, output, is_relocatable)
        except Exception as error:
            # LLVM has taken the code by now, so what the rewriter does not blame on it is ours.
            if isinstance(error, HipclaimError) and ".cpu.ll" not in str(error):
                raise
            cause = f"{type(error).__name__}: {error}".replace(f"{output.parent}/", "")
            raise Unsupported(f"the emulator cannot translate this code\n{cause}") from None

    def _translate(self, ir: str, output: Path, is_relocatable: bool) -> Mapping[str, SourceLine]:
        toolchain, rewritten_ir = self.toolchain, output.with_suffix(".cpu.ll")
        lacked = lacked_mnemonics(ir, self.target.architecture.name, toolchain.tools)
        rewritten = rewrite(
            ir,
            self.target,
            toolchain.operations,
            toolchain.stamp,
            lacked,
            is_relocatable=is_relocatable,
        )
        handles = relocatable.handles(ir) if is_relocatable else ""
        rewritten_ir.write_text(rewritten.text + handles, encoding="utf-8")
        flags = [*_FOR_CPU.split(), *processor_flags()]
        run([*toolchain.tools.clang, *flags, "-c", rewritten_ir, "-o", output])
        if is_relocatable:
            run(relocatable.renaming(output))
        return rewritten.unsupported

    def to_code_object(self, objects: Sequence[Path], output: str | Path) -> str:
        """What `hipModuleLoad` takes."""
        libraries = ["-nostdlib++", str(self.toolchain.library), "-Wl,-z,defs"]
        return run([*self.toolchain.tools.clang, "-shared", *objects, *libraries, "-o", output])


def hip_command(toolchain: Toolchain, arch: str, wave_size: int) -> list[str]:
    # HIP 6 has an #error for RDNA with 64 lanes. It spares GCN, and tests this macro nowhere else.
    is_refused = wave_size == 64 and arch.startswith("gfx1") and toolchain.tools.hip_version[0] < 7
    return [
        *toolchain.tools.clang,
        f"--rocm-path={toolchain.prefix}",
        f"--offload-arch={arch}",
        "--no-offload-new-driver",
        f"-isystem{toolchain.prefix / 'include'}",
        *_DIALECT.split(),
        *(f"-D__AMDGCN_WAVEFRONT_SIZE{end}={wave_size}" for end in ("", "__")),
        *(["-D__GFX7__"] if is_refused else []),
    ]


def run(command: Sequence[str | Path]) -> str:
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise CompileError(done.stdout or f"{command[0]} ended with status {done.returncode}")
    return done.stdout
