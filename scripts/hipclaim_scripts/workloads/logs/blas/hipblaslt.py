"""`hipblaslt-bench`, after hipBLASLt's client.cpp and testing_matmul.hpp, and its bench log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from hipclaim.authoring.ops.blas import Activation, gemm
from hipclaim.authoring.problem import Operand, between
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.blas import shared
from hipclaim_scripts.workloads.logs.blas.shared import TRANSPOSES, TYPES, Call, Shape
from hipclaim_scripts.workloads.logs.flags import Flag, Flags, switch, switches, without_effect
from hipclaim_scripts.workloads.logs.tool import Tool
from hipclaim_scripts.workloads.wanted import Assuming

_SWIZZLED = "strides cannot describe a swizzled matrix"
_AMAX = "a largest magnitude, as a scale or as an output, is not converted"
FLAGS = {
    **shared.FLAGS,
    "function": Flag("f", "matmul", "the program has no other function"),
    "precision": Flag("r", "f16_r"),
    "compute_type": Flag("", "f32_r"),
    "transA": Flag("", "N"),
    "transB": Flag("", "N"),
    **{f"{part}{name}": Flag("", "0") for part in ("ld", "stride_") for name in "abcde"},
    **{f"scale{name}": Flag("", "0") for name in "ABCD"},
    **{f"compute_input_type{name}": Flag() for name in "AB"},
    "batch_mode": Flag("", "0"),
    "activation_type": Flag("", "none"),
    "activation_arg1": Flag("", "0"),
    "activation_arg2": Flag("", "inf"),
    "bias_type": Flag("", "default"),
    "bias_source": Flag("", "d"),
    "bias_stride": Flag("", "0"),
    "aux_type": Flag("", "default"),
    **switches(bias_vector="", scaleAlpha_vector="", scaleD_vector="", use_e="", c_equal_d=""),
    "gradient": switch("", "the gradients of a bias and of an activation are not converted"),
    "grouped_gemm": Flag("", "0", "a graph has no group of products with sizes of their own"),
    **{f"swizzle{name}": switch("", _SWIZZLED) for name in "AB"},
    **{name: switch("", _AMAX) for name in ("amaxScaleA", "amaxScaleB", "amaxD")},
    # The program takes the scalars' type from the compute type, and block sizes need --scaleA 3.
    **without_effect(scale_type="", scaleABlockRowSize="", scaleABlockColSize=""),
    **without_effect(scaleBBlockRowSize="", scaleBBlockColSize="", skip_slow_solution_ratio=""),
    **without_effect(api_method="", algo_method="", requested_solution="", splitk="", wgm=""),
    **without_effect(rotating=""),
    **switches(print_kernel_info="", use_gpu_timer="", use_user_args="", flush="", dump_matrix=""),
}
_ONCE_SWITCHES = ("-v", "--verify", "--grouped_gemm", *(f"--scale{name}" for name in "ABCD"))
# The bench log prints all of these, and few people type them all.
_LOGGED = {"api_method", "scale_type", "bias_type", *(f"stride_{name}" for name in "abcd")}
# In the order of that log, without those that it prints only at times.
_LOG_ORDER = (
    *("api_method", "sizem", "sizen", "sizek"),
    *(f"{part}{name}" for part in ("ld", "stride_") for name in "abcd"),
    *("alpha", "beta", "transA", "transB", "batch_count"),
    *(f"{name}_type" for name in ("a", "b", "c", "d", "scale", "bias", "compute")),
)
# Each with whether the library may round the operands first.
_COMPUTE = {
    **{name: (dtype, False) for name, dtype in TYPES.items()},
    **dict.fromkeys(("xf32_r", "x", "f32_f16_r", "f32_bf16_r"), ("float", True)),
}
_ACTIVATIONS = {
    "none": "",
    "relu": "relu_fwd",
    "clamp": "relu_fwd",
    "gelu": "gelu_approx_tanh_fwd",
    "swish": "swish_fwd",
    "sigmoid": "sigmoid_fwd",
}
_SCALES = {"0": "none", "1": "scalar", "s": "scalar", "2": "vector", "v": "vector"}
_FP8 = {
    "f8_fnuz_r": "fp8_e4m3_fnuz",
    "bf8_fnuz_r": "fp8_e5m2_fnuz",
    "f8_ocp_r": "fp8_e4m3",
    "bf8_ocp_r": "fp8_e5m2",
}
# The GPU decides what these mean, and a line does not name it.
_BY_TARGET = {
    "f8_r and bf8_r are the FNUZ types of gfx942; the OCP types have a case too": {
        "f8_r": "fp8_e4m3_fnuz",
        "bf8_r": "fp8_e5m2_fnuz",
    },
    "f8_r and bf8_r are the OCP types of gfx950 and RDNA 4; the FNUZ types have a case too": {
        "f8_r": "fp8_e4m3",
        "bf8_r": "fp8_e5m2",
    },
}
_NOT_TRACED = "matrices are column-major and have no scales, since the trace log shows neither"
_STRIDES_KEPT = "the line was logged, so its batch strides hold, as if it had --any_stride"


def convert(words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    flags = Flags(list(shared.with_values(words, _ONCE_SWITCHES)), FLAGS)
    flags.require_rest_of(_LOG_ORDER)
    named = {(flags.text(f"{name}_type") or flags.text("precision")).lower() for name in "abcd"}
    if named.isdisjoint(("f8_r", "bf8_r")):
        yield _Matmul(flags, _FP8, is_logged).converted()
        return
    for assumption, types in _BY_TARGET.items():
        draft, assumed = _Matmul(flags, _FP8 | types, is_logged).converted()
        yield Assuming(draft, (*assumed, assumption))


def _convert_traced(words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    for draft, assumed in convert(words, is_logged):
        yield Assuming(draft, (*assumed, _NOT_TRACED))


class _Matmul(Call):
    def __init__(self, flags: Flags, small_floats: Mapping[str, str], is_logged: bool) -> None:
        super().__init__(flags)
        self._small_floats, self._is_logged = small_floats, is_logged
        self.batch = self.size("batch_count")
        self._m, self._n, self._k = (self.size(f"size{name}") for name in "mnk")
        self._types = {name: self.type_of(f"{name}_type") for name in "abcd"}

    def type_of(self, name: str) -> str:
        text = self.flags.text(name) or self.flags.text("precision")
        return self._small_floats.get(text.lower()) or super().type_of(name)

    def converted(self) -> Assuming:
        flags, types = self.flags, self._types
        self._read_compute_type()
        alpha, beta = self.scalar("alpha"), self.scalar("beta")
        shape = Shape(self._m, self._n)
        a = self._matrix("a", Shape(self._m, self._k, flags.choice("transA", TRANSPOSES)))
        b = self._matrix("b", Shape(self._k, self._n, flags.choice("transB", TRANSPOSES)))
        c = self._matrix("c", shape) if beta else None
        d = self._matrix("c" if flags.is_on("c_equal_d") else "d", shape, types["d"])
        if beta and not flags.is_on("c_noalias_d"):
            self.assumed += [shared.IN_PLACE] * (flags.is_on("c_equal_d") or self._looks_logged)
        epilogue = self._epilogue(shape)
        problem = gemm(a, b, d, alpha=alpha, beta=beta, c=c, compute=self.sums, **epilogue)
        return self.stored(problem)

    @property
    def _looks_logged(self) -> bool:
        return self._is_logged or self.flags.given.keys() >= _LOGGED

    def _read_compute_type(self) -> None:
        flags, types = self.flags, self._types
        if types["c"] != types["d"] and not self._is_logged:
            raise HipclaimError("the program needs one type for C and D; -r gives any left out")
        compute, may_round = flags.choice("compute_type", _COMPUTE)
        self.computes_in(compute, (types["a"], types["b"]), types["d"])
        self.assumed += [shared.ROUNDED] * may_round
        for operand in "AB":
            name = f"compute_input_type{operand}"
            if flags.text(name) and self.type_of(name) != types[operand.lower()]:
                raise flags.refusal(
                    name, "a cast of an operand before the product is not converted"
                )

    def _matrix(self, name: str, shape: Shape, dtype: str = "") -> Operand:
        """The program raises a leading dimension or a stride that is too small."""
        flags = self.flags
        ld = max(flags.integer(f"ld{name}"), shape.least_ld)
        stride, packed = flags.integer(f"stride_{name}"), shape.packed_stride(ld)
        if self.batch > 1 and flags.choice("batch_mode", {"0": False, "1": True}):
            stride = packed
            self.assumed.append(shared.POINTERS)
        elif self._is_logged and f"stride_{name}" not in flags.given:
            stride = packed
        elif self.batch > 1 and stride < packed and not flags.is_on("any_stride"):
            if flags.given.keys() >= _LOGGED:  # The log has not always printed --any_stride.
                self.assumed.append(_STRIDES_KEPT)
            else:
                stride = packed
        return self.matrix(shape, ld, stride, dtype or self._types[name])

    def _epilogue(self, shape: Shape) -> dict[str, Any]:
        flags, rows = self.flags, (self._m, 1)
        scales = {
            "scale_a": self._scale("scaleA", rows),
            "scale_b": self._scale("scaleB", (1, self._n)),
            "alpha_vector": self._factor(rows) if flags.is_on("scaleAlpha_vector") else None,
        }
        scale_d = self._factor(rows) if flags.is_on("scaleD_vector") else None
        parts: dict[str, Any] = {
            "scales": {name: scale for name, scale in scales.items() if scale},
            "scale_c": self._factor((1,)) if flags.is_on("scaleC") else None,
            "scale_d": self._factor((1,)) if flags.is_on("scaleD") else scale_d,
            "bias": self._bias() if flags.is_on("bias_vector") else None,
            "activation": self._activation(),
        }
        if flags.is_on("use_e"):
            parts["e"] = self._matrix("e", shape, self._type_or("aux_type", self._types["d"]))
        if self.compute == "int32" and any(parts.values()):
            raise HipclaimError("a product of int8 converts with no scale, bias or activation")
        return parts

    def _type_or(self, name: str, default: str) -> str:
        return default if self.flags.text(name) == "default" else self.type_of(name)

    def _factor(self, dims: Dims) -> Operand:
        return Operand(dims, self.own_type(self.sums), recipe=between(0.5, 1.5))

    def _scale(self, name: str, vector: Dims) -> Operand | None:
        if self.flags.text(name).isdigit() and self.flags.integer(name) > 2:
            raise self.flags.refusal(name, "block scales are not converted")
        kind = self.flags.choice(name, _SCALES)
        return None if kind == "none" else self._factor(vector if kind == "vector" else (1,))

    def _bias(self) -> Operand:
        """One value for each row of D."""
        flags, output = self.flags, self._types["d"]
        if flags.text("bias_source").lower() != "d":
            raise flags.refusal("bias_source", "a and b are for the gradient of a bias")
        if flags.text("compute_type") in ("x", "xf32_r"):
            output = "float"
        elif all(DATA_TYPES[self._types[name]].is_small_float for name in "ab"):
            output = "bfloat16" if output in ("float", "bfloat16") else "half"
        bias = Operand((self._m, 1), self.own_type(self._type_or("bias_type", output)))
        if self.batch > 1 and (stride := flags.integer("bias_stride")):
            return replace(bias, dims=(self.batch, *bias.dims), strides=(stride, 1, 1))
        return bias

    def _activation(self) -> list[Activation]:
        flags = self.flags
        mode = flags.choice("activation_type", _ACTIVATIONS)
        if flags.text("activation_type").lower() != "clamp":
            return [(mode, {})] if mode else []
        if self._looks_logged and "activation_arg2" not in flags.given:
            raise flags.refusal("activation_type", "the log leaves out the clamp's limits")
        clips = {"relu_lower_clip": flags.number("activation_arg1")}
        if flags.text("activation_arg2") != "inf":
            clips["relu_upper_clip"] = max(flags.number("activation_arg2"), *clips.values())
        return [(mode, clips)]


_WORDS = (*_COMPUTE, *_FP8, *_ACTIVATIONS, *TRANSPOSES, *shared.INITIALIZATIONS, "f8_r", "bf8_r")
TOOL = Tool.of_flags(
    "hipblaslt-bench", FLAGS, convert, (*_WORDS, "c", "cpp", "mix", "heuristic", "all", "index")
)
TRACED = replace(TOOL, convert=_convert_traced)
