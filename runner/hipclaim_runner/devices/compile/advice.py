"""What to do about the commonest reasons why a source does not compile for a device."""

import re
from collections.abc import Iterator

from hipclaim_runner.devices.compile.includes import without_comments

_HIP_NAME = r"(__\w+|hip\w+|HIP\w+|tex\w+|surf\w+|cooperative_groups)"
_NOT_IN_THE_HEADER = (
    rf"'{_HIP_NAME}' (was not|has not been) declared|'{_HIP_NAME}' does not name"
    rf"|(undeclared identifier|unknown type name|no template named) '{_HIP_NAME}'"
    r"|(hip|roc|amd_)\w+\.h(pp)?(: No such file|' file not found)"
    r"|\b(asm|__asm|__asm__)\b|no such instruction|Assembler messages"
)
_FOR_AMDS_OWN = (
    "Run this kernel with --device amd, or on the emulator with --device host --arch gfx942, "
    "or add a portable path under #ifndef __AMDGCN__."
)

# What the compiler's log shows, the devices that can take it, and what to do.
_ADVICE = (
    (
        r"<<<|hipLaunchKernelGGL|hipLaunchKernel\b|hipConfigureCall|hipPushCallConfiguration",
        (),
        "compiles kernels only, not host code that launches them (<<<>>>, hipLaunchKernelGGL). "
        "Launch from Python with kernel.launch(), and move the launcher to another file "
        "or put it under #ifndef __HIPCC_RTC__.",
    ),
    (
        r"__builtin_amdgcn_(mfma|smfmac|wmma|swmmac)|\brocwmma\b",
        ("amd",),
        f"cannot take AMD's matrix instructions. {_FOR_AMDS_OWN}",
    ),
    (
        r"__builtin_amdgcn_(?!mfma|smfmac|wmma|swmmac)",
        ("amd",),
        f"cannot take this builtin of AMD's. {_FOR_AMDS_OWN}",
    ),
    (
        r"\bnvcuda\b|\bmma\.h\b|\b__[hdib]mma_",
        ("nvidia",),
        "cannot take NVIDIA's matrix instructions. Run this kernel with --device nvidia, "
        "or add a portable path under #ifndef __CUDA_ARCH__.",
    ),
    (
        r'unknown attribute "_*(ext_vector_type|vector_size)',
        ("amd", "host"),
        "cannot take Clang's vector attributes. Use HIP's vector types, such as float4, "
        "or put the typedef under #ifndef __CUDA_ARCH__.",
    ),
    (
        r"unrecognized token\s+\ufeff",
        ("amd", "host"),
        "cannot take the byte-order mark of a file that is included by its whole path or through "
        "a link. Save it without one, or put its folder in include_dirs.",
    ),
    (
        r"inlining failed in call to .always_inline",
        ("amd", "nvidia", "offline"),
        "cannot take __forceinline__ on a recursive function. That limit is the host's, not HIP's. "
        "Write inline instead.",
    ),
    (
        r"attributes are not allowed on a function-definition",
        ("amd", "nvidia", "offline"),
        "cannot take __launch_bounds__ after the parameters. That limit is the host's, not HIP's. "
        "Put it before the kernel's name.",
    ),
    (
        r"variant field .* has a non-trivial copy",
        ("amd", "nvidia", "offline"),
        "cannot copy a union of HIP's vectors under clang. That limit is the host's, not HIP's. "
        "Pass the union by reference and copy a member, or compile with g++.",
    ),
    (
        r"uses too much shared data",
        ("amd", "host"),
        "has 48 KiB of static shared memory. For more, declare it extern __shared__ "
        "and pass shared_bytes to the launch.",
    ),
    (
        r"\b(asm|__asm|__asm__)\b|ptx input|no such instruction|Assembler messages",
        (),
        "cannot take inline assembly written for another processor. Run this kernel on the GPU "
        "that it was written for, or put the assembly under #ifdef __AMDGCN__ (AMD) or "
        "#ifdef __CUDA_ARCH__ (NVIDIA) beside a portable path.",
    ),
    (
        _NOT_IN_THE_HEADER,
        ("amd", "nvidia", "offline"),
        "has only a part of HIP as host-wave64 and host-wave32. To compile with ROCm's own headers "
        "and run a GPU's code on the CPU, use --device host --arch gfx942.",
    ),
)


def advice_on(kind: str, log: str) -> Iterator[str]:
    # A log quotes only code that was compiled, but with the comments on those lines.
    code = "\n".join(without_comments(line) for line in log.splitlines())
    code = re.sub(r"\S*/", "", code)  # Nor does a folder's name say anything.
    for pattern, takers, advice in _ADVICE:
        if kind not in takers and re.search(pattern, code):
            yield f"The {kind} device {advice}"
