"""The programs whose command lines stand for a problem. To read another, add it to `TOOLS`."""

from hipclaim_scripts.workloads.logs.blas import hipblaslt, records, rocblas
from hipclaim_scripts.workloads.logs.miopen import MIOPEN
from hipclaim_scripts.workloads.logs.tool import Log, Tool

_LIBRARIES = ("solver", "sparse", "fft")
TOOLS = (
    MIOPEN,
    *(hipblaslt.TOOL, rocblas.TOOL, rocblas.HIPBLAS),
    *(Tool(f"{maker}{library}-bench") for maker in ("roc", "hip") for library in _LIBRARIES),
    *map(Tool, ("hipsparselt-bench", "rocalution-bench")),
    *map(Tool, ("rocfft-rider", "hipfft-rider", "ckProfiler", "rocmlir-gen")),
)
LOGS: tuple[Log, ...] = records.LOGS
LOG_SIGNS = "roc|function|a_type"  # A line is searched for records only if it has one of these.
# Other programs of the same kinds, which are refused under their own names.
OTHER_PROGRAMS = r"roc\w{1,20}-bench|hip\w{1,20}-bench|tile_example_\w{1,80}"
