"""A function for each that HIP declares and the runtime lacks.

A program that only mentions one still links. To call it is an error that names it.
"""

import re
from pathlib import Path

_HEADERS = ("hip_runtime_api.h", "hip_ext.h", "amd_detail/amd_hip_gl_interop.h")
_DECLARED = re.compile(r"\bhipError_t\s+(hip\w+)\s*\([^{};]*\)\s*;")


def source(include: Path) -> str:
    """C++, to be linked with the runtime, whose own functions prevail."""
    paths = (include / "hip" / name for name in _HEADERS)
    text = "".join(path.read_text(encoding="utf-8") for path in paths if path.exists())
    start = 'extern "C" __attribute__((weak, visibility("default"))) int'
    return 'extern "C" int hipclaim_lacks(const char*);\n' + "".join(
        f'{start} {name}() {{ return hipclaim_lacks("{name}"); }}\n'
        for name in sorted(set(_DECLARED.findall(text)))
    )
