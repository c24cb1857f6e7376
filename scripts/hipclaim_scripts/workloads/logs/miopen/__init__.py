"""MIOpenDriver. Each operation has a table of flags, and a function from those to drafts."""

from collections.abc import Iterable, Sequence

from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.workloads.logs.flags import NAMED_VALUES
from hipclaim_scripts.workloads.logs.miopen import bnorm, conv, lrn, pool
from hipclaim_scripts.workloads.logs.tool import Made, Tool
from hipclaim_scripts.workloads.logs.words import spelt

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


def _convert(words: Sequence[str], is_logged: bool) -> Iterable[Made]:
    if words[0] not in _CONVERTED:
        meant = did_you_mean(words[0], _CONVERTED) or f"; these are: {', '.join(_CONVERTED)}"
        raise HipclaimError(f"{words[0]} is not a command that can be converted{meant}")
    driver, suffix = _CONVERTED[words[0]]
    made: Iterable[Made] = driver.drafts(suffix, words[1:], is_logged)
    return made


MIOPEN = Tool(
    "MIOpenDriver", _convert, _BASES, _BASES | _FLAGS | NAMED_VALUES, metadata_key="miopen_driver"
)
# The functions that MIOpen's log names before those lines that differ from the driver's own.
LOGGERS = (
    *("LogCmdBNorm", "LogCmdConvolution", "LogCmdFindConvolution"),
    "miopenBatchNormalizationForwardTraining",
)
