"""A function for each that HIP or one of AMD's libraries declares, and that the runtime lacks.

A program that only mentions one still links. To call it is an error that names it.
"""

import re
from pathlib import Path

# AMD's libraries of precompiled GPU code: each one's CMake package and target.
PRECOMPILED = {
    **{f"roc{name}": f"roc::roc{name}" for name in ("blas", "fft", "rand", "solver", "sparse")},
    **{f"hip{name}": f"roc::hip{name}" for name in ("blas", "blaslt", "solver", "sparse")},
    **{f"hip{name}": f"hip::hip{name}" for name in ("fft", "rand")},
    "miopen": "MIOpen",
    "rccl": "roc::rccl",
}
_HIP_HEADERS = ("hip/hip_runtime_api.h", "hip/hip_ext.h", "hip/amd_detail/amd_hip_gl_interop.h")
_LIBRARY_HEADERS = ("hipblas/hipblas.h", "hiprand/hiprand.h", "rocrand/rocrand.h")
_DECLARED = re.compile(
    r"\b(?:hipError_t|hipblasStatus_t|HIPRANDAPI|ROCRANDAPI)\s+((?:hip|roc)\w+)\s*\([^{};]*\)\s*;"
)
_START = 'extern "C" __attribute__((weak, visibility("default")))'
# Many a library makes a handle as it starts, whether or not it will multiply anything.
_HARMLESS = {
    "hipblasCreate": "(void** handle) { *handle = new char; return 0; }",
    "hipblasDestroy": "(char* handle) { delete handle; return 0; }",
    **{
        f"hipblasSet{setting}": "() { return 0; }"
        for setting in ("Stream", "PointerMode", "MathMode", "AtomicsMode")
    },
}


def source(include: Path) -> str:
    """C++, to be linked with the runtime, whose own functions prevail."""
    why = ", which is precompiled GPU code"
    lacked = {name: name for name in _declared_in(include, _HIP_HEADERS)}
    lacked |= {name: name + why for name in _declared_in(include, _LIBRARY_HEADERS)}
    bodies = {name: f'() {{ return hipclaim_lacks("{what}"); }}' for name, what in lacked.items()}
    return (
        'extern "C" int hipclaim_lacks(const char*);\n'
        f'{_START} const char* hipblasStatusToString() {{ return "hipBLAS is not emulated"; }}\n'
    ) + "".join(f"{_START} int {name}{body}\n" for name, body in (bodies | _HARMLESS).items())


def _declared_in(include: Path, headers: tuple[str, ...]) -> list[str]:
    paths = (include / name for name in headers)
    text = "".join(path.read_text(encoding="utf-8") for path in paths if path.exists())
    return sorted(set(_DECLARED.findall(text)))
