"""MIOpenDriver. Each operation has a table of flags, and a function from those to drafts."""

from collections.abc import Iterable, Sequence

from hipclaim.util.errors import HipclaimError
from hipclaim.util.spelling import did_you_mean
from hipclaim_scripts.workloads.logs.flags import NAMED_VALUES, long_names
from hipclaim_scripts.workloads.logs.miopen import (
    activ,
    bnorm,
    conv,
    elementwise,
    fusion,
    gemm,
    lrn,
    norms,
    pool,
    reductions,
    softmax,
)
from hipclaim_scripts.workloads.logs.miopen.shared import Driver
from hipclaim_scripts.workloads.logs.tool import Made, Tool
from hipclaim_scripts.workloads.logs.words import spelt

_MODULES = (conv, pool, bnorm, lrn, activ, softmax, gemm, fusion, norms, reductions, elementwise)
_DRIVERS: dict[str, Driver] = {
    name: driver for module in _MODULES for name, driver in module.DRIVERS.items()
}
_CONVERTED = {
    name + suffix: (driver, suffix)
    for name, driver in _DRIVERS.items()
    for suffix in driver.suffixes
}
_OTHER_DRIVERS = (
    *("rnn", "rnn_seq", "ctc", "dropout", "cat", "getitem", "kthvalue"),
    *("adam", "adamw", "ampadam", "ampadamw", "transformersadamw", "transformersampadamw"),
    *("softmarginloss", "multimarginloss"),
)
_SUFFIXES = ("", "fp8", "bfp8", "fp16", "bfp16", "fp32", "fp64", "int8", "fp16fp32", "bfp16fp32")
_BASES = frozenset(
    name + suffix for name in (*_DRIVERS, *_OTHER_DRIVERS) for suffix in _SUFFIXES
).union(_CONVERTED)
_FLAGS = {spelt(name) for driver in _DRIVERS.values() for name in long_names(driver.flags)}


def _convert(words: Sequence[str], is_logged: bool) -> Iterable[Made]:
    if not words:
        raise HipclaimError("the line is cut off after the program's name")
    if words[0] not in _CONVERTED:
        if words[0] in _BASES:
            raise HipclaimError("no graph can express this operation, or none in this type")
        meant = did_you_mean(words[0], _CONVERTED) or f"; these are: {', '.join(_DRIVERS)}"
        raise HipclaimError(f"{words[0]} is not a command that can be converted{meant}")
    driver, suffix = _CONVERTED[words[0]]
    return driver.drafts(suffix, words[1:], is_logged)


MIOPEN = Tool(
    "MIOpenDriver", _convert, _BASES, _BASES | _FLAGS | NAMED_VALUES, metadata_key="miopen_driver"
)
# The functions that MIOpen's log names before those lines that differ from the driver's own,
# or leave something out.
LOGGERS = (
    *("LogCmdBNorm", "LogCmdConvolution", "LogCmdFindConvolution"),
    *("LogCmdActivation", "LogCmdSoftmax", "LogCmdFusion", "LogCmdRedux", "LogCmdTensorOp"),
    *("LogCmdLayerNorm", "LogCmdAddLayerNorm", "LogCmdT5LayerNorm", "LogCmdGroupNorm"),
    *("LogCmdSum", "LogCmdArgmax", "LogCmdReduceExtreme", "LogCmdRoPE", "LogCmdPReLU"),
    *("LogCmdLRN", "Pooling_logging_cmd"),
    "miopenBatchNormalizationForwardTraining",
)
