"""The libraries' trace and profile logs, and the programs' YAML, as the programs' own flags."""

import re
from collections.abc import Mapping

from hipclaim.authoring.form import positive, yes_or_no
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.blas import hipblaslt, rocblas
from hipclaim_scripts.workloads.logs.flags import Flag
from hipclaim_scripts.workloads.logs.tool import Log
from hipclaim_scripts.workloads.logs.words import spelt

Words = tuple[list[str], int]  # With how many calls they stand for.

# A name such as rocblas_sgemm_batched_64: its type, its function, and the width of its integers.
_NAME = re.compile(
    r"rocblas_(?P<type>hs[hs]|ts[ts]|bf|[hsdcz]|)"
    r"(?P<function>(?:gemm|gemv|ger|dot|axpy|scal|geam)(?:_strided)?(?:_batched)?(?:_ex)?)(?:_64)?"
)
_PREFIXES = {
    "": {},
    **{prefix: {"r": prefix} for prefix in "hsdcz"},
    "bf": {"r": "bf16_r"},
    "hsh": {"r": "f16_r"},
    "tst": {"r": "bf16_r"},
    "hss": {"r": "f16_r", "c_type": "f32_r"},
    "tss": {"r": "bf16_r", "c_type": "f32_r"},
}
_GEMM_FLAGS = {
    "none": "0",
    "pack_int": "1",
    "pack_int8x4": "1",
    "use_cu_efficiency": "2",
    "fp16_alt_impl": "4",
    "check_solution_index": "8",
    "fp16_alt_impl_round": "16",
    "stochastic_rounding": "32",
}

_PAIR = re.compile(r"""\s*["']?(\w+)["']?\s*:\s*+["']?+([^,"'\[\]]*+)["']?\s*+(?:,|$)""")
# Keys of the YAML that say how to run or check a problem, and have no flag of that name.
_NO_FLAG = {
    *("atomics_mode", "call_count", "name", "category", "norm_check", "allclose_check", "timing"),
    *("unit_check", "requested_solution_num", "user_allocated_workspace", "kernel_name", "pad"),
    *("solution_name", "solution_Name", "use_ext", "use_ext_setproblem", "print_solution_found"),
    *("gsu_vector", "wgm_vector", "gpu_arch", "use_hipblaslt"),
}
_TRANSPOSES = {"transA": "transposeA", "transB": "transposeB"}
_SIZES = {"M": "m", "N": "n", "K": "k"}
_COMPUTE_TYPES = {
    "c_f32_fast_f16_r": "f32_f16_r",
    "c_f32_fast_bf16_r": "f32_bf16_r",
    "COMPUTE_32F": "f32_r",
    "COMPUTE_32XF": "xf32_r",
    "COMPUTE_32F_16F": "f32_f16_r",
    "COMPUTE_32F_16BF": "f32_bf16_r",
}

_FIELD = re.compile(r"\b(\w++)=(\[[^\[\]]*\]|[^\s\[\]]+)")
_TRACED_TYPES = {"R_16F": "f16_r", "R_16BF": "bf16_r", "R_32F": "f32_r"}
_EPILOGUE = re.compile(r"EPILOGUE(?:_DEFAULT|(?:_(RELU|GELU|SWISH|SIGMOID))?(_BIAS)?(?:_EXT)?)")
_USE_BENCH_LOG = "HIPBLASLT_LOG_MASK=32 logs the whole problem"


def _words(values: Mapping[str, str], known: Mapping[str, Flag]) -> list[str]:
    words = []
    for name, value in values.items():
        if name in _NO_FLAG or value == "hipblaslt_datatype_invalid":
            continue
        if name not in known or not known[name].is_switch:
            words += [spelt(name), value]
        elif yes_or_no(value):
            words.append(spelt(name))
    return words


def _function(name: str) -> dict[str, str]:
    found = _NAME.fullmatch(name)
    return {"f": found["function"], **_PREFIXES[found["type"]]} if found else {"f": name}


def _rocblas_words(values: dict[str, str]) -> list[str]:
    if "flags" in values:
        values["flags"] = _GEMM_FLAGS.get(values["flags"], values["flags"])
    named = {_TRANSPOSES.get(key, key): value for key, value in values.items()}
    return _words(named, rocblas.FLAGS)


def _rocblas_trace(line: str) -> Words:
    name, *fields = re.split(r"[\s\"']", line, maxsplit=1)[0].split(",")
    values = _function(name)
    keys = rocblas.arguments_of(values["f"])
    if not keys or values.get("r") in ("c", "z"):
        return _rocblas_words(values), 1  # The program's table has the reason.
    if len([field for field in fields if not field.startswith("atomics")]) != len(keys):
        raise HipclaimError("the record is cut off, or has other arguments than rocBLAS logs")
    given = dict(zip(keys, fields, strict=False))
    values |= {key: value for key, value in given.items() if not key.isupper()}
    if "D" in given:
        values["outofplace"] = str(given["C"] != given["D"])
    return _rocblas_words(values), 1


def _mapping(line: str) -> tuple[dict[str, str], int]:
    """A YAML flow mapping of scalars, and its count of calls."""
    body, brace, _ = line.replace('\\"', '"')[1:].partition("}")
    if not (line.startswith("{") and brace):
        raise HipclaimError("a YAML problem is read only if it is on one line, within braces")
    values, at, body = {}, 0, body.rstrip()
    while at < len(body):
        if not (pair := _PAIR.match(body, at)):
            raise HipclaimError("each key of a YAML problem needs one plain value")
        values[_SIZES.get(pair[1], pair[1])], at = pair[2].strip(), pair.end()
    return values, positive(values.get("call_count", "1"))


def _require(values: Mapping[str, str], *keys: str) -> None:
    if missing := [key for key in keys if key not in values]:
        raise HipclaimError(f"the record lacks {', '.join(missing)}")


def _rocblas_yaml(line: str) -> Words:
    given, calls = _mapping(line)
    values = _function(given.pop("rocblas_function", ""))
    if not _NAME.fullmatch(f"rocblas_{values['f']}"):
        return _rocblas_words(values), calls
    if values["f"].startswith("gemm"):
        _require(given, "transA", "transB")
    if "r" not in values:
        _require(given, "a_type", "compute_type")
    return _rocblas_words(values | given), calls


def _rocblas_error(line: str) -> Words:
    """The problem in a message such as `No Tensile solution found for { ... }`."""
    given, _ = _mapping(line)
    _require(given, "strided_batch", *(f"col_stride_{name}" for name in "abcd"))
    if {given.pop(f"row_stride_{name}", "") for name in "abcd"} != {"1"}:
        raise HipclaimError("only a problem whose row strides are 1 is converted")
    batching = "_strided" if yes_or_no(given.pop("strided_batch")) else ""
    values = {key.replace("col_stride_", "ld"): value for key, value in given.items()}
    return _rocblas_words({"f": f"gemm{batching}_batched_ex", **values, "outofplace": "yes"}), 1


def _hipblaslt_yaml(line: str) -> Words:
    given, calls = _mapping(line)
    _require(given, "transA", "transB", "a_type", "b_type", "c_type", "d_type", "compute_type")
    compute = given["compute_type"]
    given["compute_type"] = _COMPUTE_TYPES.get(compute, compute.removeprefix("c_"))
    if "call_count" in given:
        given["any_stride"] = "true"
    values = {
        re.sub("^swizzle_(.)", lambda found: f"swizzle{found[1].upper()}", key): value
        for key, value in given.items()
    }
    return _words(values, hipblaslt.FLAGS), calls


def _hipblaslt_trace(line: str) -> Words:
    fields = dict(_FIELD.findall(line))
    try:
        return _words(_traced_matmul(fields), hipblaslt.FLAGS), 1
    except KeyError:
        raise HipclaimError(
            "this record converts only with its layouts, fp32 sums, types of 16 or 32 bits, and no "
            f"more than a bias and an activation; {_USE_BENCH_LOG}"
        ) from None


def _traced_matmul(fields: Mapping[str, str]) -> dict[str, str]:
    """Raises `KeyError`. Other types have scales that it does not show, or a misprinted alpha."""
    a, b, c, d, how = (
        dict(_FIELD.findall(fields[name][1:]))
        for name in ("Adesc", "Bdesc", "Cdesc", "Ddesc", "computeDesc")
    )
    if not (epilogue := _EPILOGUE.fullmatch(how["epilogue"])):
        raise KeyError(how["epilogue"])
    values = {
        "m": d["rows"],
        "n": d["cols"],
        "k": a["cols" if how["transA"] == "OP_N" else "rows"],
        "batch_count": d.get("batch_count", "1"),
        **{name: how[name].removeprefix("OP_") for name in ("transA", "transB")},
        **{name: fields[name] for name in ("alpha", "beta")},
        "compute_type": _COMPUTE_TYPES[how["computeType"]],
        "activation_type": (epilogue[1] or "none").lower(),
        "bias_vector": str(bool(epilogue[2])),
        "any_stride": "true",
    }
    for name, layout in zip("abcd", (a, b, c, d), strict=True):
        values[f"{name}_type"] = _TRACED_TYPES[layout["type"]]
        values[f"ld{name}"], values[f"stride_{name}"] = (
            layout["ld"],
            layout.get("batch_stride", "0"),
        )
        # A row-major layout, which the record does not show, may betray itself so.
        if positive(layout["ld"]) < positive(layout["rows"]):
            raise HipclaimError(f"a leading dimension is less than the rows; {_USE_BENCH_LOG}")
    if epilogue[2] and "biasType" in how:
        values["bias_type"] = _TRACED_TYPES[how["biasType"]]
    return values


def _yaml(key: str, value: str) -> str:
    return rf"""(?:\{{[^{{}}]*?|- )\b{key}\\?["']? ?: *\\?["']?(?P<name>{value})"""


_ROCBLAS_YAML = _yaml("rocblas_function", r"rocblas_\w+")
LOGS = (
    Log(re.compile(r"(?=\{[^{}]*call_count)" + _ROCBLAS_YAML), _rocblas_yaml, rocblas.PROFILED),
    Log(re.compile(_ROCBLAS_YAML), _rocblas_yaml, rocblas.TOOL),
    Log(re.compile(r"\{ (?=a_type: [^{}]*?row_stride_a)a_type"), _rocblas_error, rocblas.TOOL),
    Log(re.compile(_NAME.pattern + r"(?=,[NTC],|,\d)"), _rocblas_trace, rocblas.TOOL),
    Log(re.compile(_yaml("function", r"matmul\b")), _hipblaslt_yaml, hipblaslt.TOOL),
    Log(re.compile(r"rocblaslt_matmul(?=\])"), _hipblaslt_trace, hipblaslt.TRACED),
)
