"""The programs whose command lines stand for a problem. To read another, add it to `TOOLS`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hipclaim.authoring.problem import Draft
from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.workloads.logs import bnorm, conv, lrn, pool
from hipclaim_scripts.workloads.logs.flags import NAMED_VALUES
from hipclaim_scripts.workloads.logs.words import spelt


@dataclass(frozen=True)
class Tool:
    program: str
    # From a command's words, and whether the library logged it. None if nothing is converted.
    drafts: Callable[[Sequence[str], bool], list[Draft]] | None = None
    bases: frozenset[str] = frozenset()  # What may stand before the flags, such as `convfp16`.
    vocabulary: frozenset[str] = frozenset()  # Those, its flags, and the values that are words.


_DRIVERS = {"conv": conv, "pool": pool, "bnorm": bnorm, "lrn": lrn}
_CONVERTED = {
    name + suffix: (driver, suffix)
    for name, driver in _DRIVERS.items()
    for suffix in driver.SUFFIXES
}
_OTHER_DRIVERS = (
    *("activ", "softmax", "gemm", "CBAInfer", "rnn", "rnn_seq", "ctc", "dropout", "tensorop"),
    *("layernorm", "addlayernorm", "t5layernorm", "groupnorm", "rope", "prelu", "glu"),
    *("reduce", "reduceextreme", "reducecalculation", "sum", "cat", "getitem", "kthvalue"),
    *("adam", "adamw", "ampadam", "ampadamw", "transformersadamw", "transformersampadamw"),
    *("softmarginloss", "multimarginloss"),
)
_SUFFIXES = ("", "fp8", "bfp8", "fp16", "bfp16", "fp32", "fp64", "int8", "fp16fp32", "bfp16fp32")
_BASES = frozenset(name + suffix for name in (*_DRIVERS, *_OTHER_DRIVERS) for suffix in _SUFFIXES)
_FLAGS = {
    spelt(name)
    for driver in _DRIVERS.values()
    for long, flag in driver.FLAGS.items()
    for name in (long, *flag.short)
}


def _miopen_drafts(words: Sequence[str], is_logged: bool) -> list[Draft]:
    if words[0] not in _CONVERTED:
        meant = did_you_mean(words[0], _CONVERTED) or f"; these are: {', '.join(_CONVERTED)}"
        raise HipclaimError(f"{words[0]} is not a command that can be converted{meant}")
    driver, suffix = _CONVERTED[words[0]]
    line = {"miopen_driver": " ".join([MIOPEN.program, *words])}
    return [
        replace(draft, metadata=draft.metadata | line)
        for draft in driver.drafts(suffix, words[1:], is_logged)
    ]


MIOPEN = Tool("MIOpenDriver", _miopen_drafts, _BASES, _BASES | _FLAGS | NAMED_VALUES)
# The functions that MIOpen's log names before those lines that differ from the driver's own.
LOGGERS = (
    *("LogCmdBNorm", "LogCmdConvolution", "LogCmdFindConvolution"),
    "miopenBatchNormalizationForwardTraining",
)
_LIBRARIES = ("blas", "solver", "sparse", "fft")
TOOLS = (
    MIOPEN,
    *(Tool(f"{maker}{library}-bench") for maker in ("roc", "hip") for library in _LIBRARIES),
    *map(Tool, ("hipblaslt-bench", "hipsparselt-bench", "rocalution-bench")),
    *map(Tool, ("rocfft-rider", "hipfft-rider", "ckProfiler", "rocmlir-gen")),
)
# Other programs of the same kinds, which are refused under their own names.
OTHER_PROGRAMS = r"roc\w{1,20}-bench|hip\w{1,20}-bench|tile_example_\w+"
