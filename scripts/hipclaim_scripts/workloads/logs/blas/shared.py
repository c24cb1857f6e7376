"""What the BLAS benchmark programs have in common: types, sizes and column-major matrices."""

import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hipclaim.authoring.ops.blas import matrices
from hipclaim.authoring.problem import Operand, Problem
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.flags import Flag, Flags, switches, without_effect
from hipclaim_scripts.workloads.logs.words import FLAG
from hipclaim_scripts.workloads.wanted import Assuming

TYPES = {
    **dict.fromkeys(("f16_r", "h"), "half"),
    **dict.fromkeys(("f32_r", "s"), "float"),
    **dict.fromkeys(("f64_r", "d"), "double"),
    **dict.fromkeys(("i8_r", "i8"), "int8"),
    **dict.fromkeys(("i32_r", "i"), "int32"),
    "bf16_r": "bfloat16",
}
TRANSPOSES = {"N": False, "T": True, "C": True}  # Only real types convert.
INITIALIZATIONS = ("hpl", "rand_int", "trig_float", "special", "zero", "norm_dist")
_COMPLEX = "hipDNN has no complex types"
_LACKING = {
    **dict.fromkeys(("c", "z", "f16_c", "bf16_c", "f32_c", "f64_c"), _COMPLEX),
    **dict.fromkeys(("f4_r", "f6_r", "bf6_r"), "block-scaled types are not converted"),
}
_FILE = "its problems are in that file; give the file itself"
FLAGS = {
    "sizem": Flag("m", "128"),
    "sizen": Flag("n", "128"),
    "sizek": Flag("k", "128"),
    "alpha": Flag("", "1"),
    "beta": Flag("", "0"),
    "alphai": Flag("", "0", _COMPLEX),
    "betai": Flag("", "0", _COMPLEX),
    "batch_count": Flag("", "1", aliases=("batch",)),
    "yaml": Flag("", "", _FILE),
    "data": Flag("", "", _FILE),
    **{f"{name}_type": Flag() for name in "abcd"},
    **without_effect(verify="v", iters="i", cold_iters="j", device="", workspace=""),
    **without_effect(algo="", solution_index="", function_filter=""),
    "initialization": Flag(aliases=("init",)),
    **switches(any_stride="", c_noalias_d="", HMM="", log_function_name=""),
}

IN_PLACE = "the output has a buffer of its own, though the call may write it over an input"
POINTERS = "the batch lies end to end in memory, though the call takes an array of pointers"
ROUNDED = "operands keep their precision, though the call lets the library round them, as to TF32"
_HALF_SUMS = "sums are in fp32, though the call lets the library add in fp16"
_UNREAD = "the operands that a zero alpha multiplies are finite, since BLAS would not read them"


class Shape(NamedTuple):
    """A matrix as the product uses it, which is after any transpose."""

    rows: int
    columns: int
    transposed: bool = False

    @property
    def least_ld(self) -> int:
        return self.columns if self.transposed else self.rows

    def packed_stride(self, ld: int) -> int:
        return ld * (self.rows if self.transposed else self.columns)


@dataclass
class Call:
    """A command that is being read, and what has been assumed of it so far."""

    flags: Flags
    batch: int = 1
    dtype: str = "float"  # The one that the case is stored in.
    compute: str = "float"  # As the call has it.
    assumed: list[str] = field(default_factory=list)

    def size(self, name: str) -> int:
        if (value := self.flags.integer(name)) < 1:
            raise self.flags.refusal(name, "a graph has no empty tensors")
        return value

    def type_of(self, name: str) -> str:
        """Where the line does not give it, it is that of `--precision`."""
        name = name if self.flags.text(name) else "precision"
        if reason := _LACKING.get(self.flags.text(name).lower()):
            raise self.flags.refusal(name, reason)
        return self.flags.choice(name, TYPES)

    def computes_in(self, compute: str, inputs: Sequence[str], output: str) -> None:
        """Refuses the mixtures of types that neither library computes, or no graph can."""
        self.dtype, self.compute = inputs[0], compute
        used = {*inputs, output}
        if compute == "int32":
            is_valid = set(inputs) == {"int8"}
            if is_valid and output != "int32":
                raise HipclaimError("a product of int8 converts only with an output of int32")
        elif compute == "double" or "double" in used:
            is_valid = used == {compute}
        else:
            is_valid = compute != "bfloat16" and all(DATA_TYPES[one].is_float for one in used)
        if not is_valid:
            *read, written, sums = (DATA_TYPES[one].label for one in (*inputs, output, compute))
            raise HipclaimError(
                f"the library has no product of {' and '.join(read)} into {written} with sums in "
                f"{sums}; check --compute_type"
            )
        if compute == "half":
            self.assumed.append(_HALF_SUMS)

    @property
    def sums(self) -> str:
        """The graph's compute type. An engine declares narrower sums in its numerics."""
        return "float" if self.compute == "half" else self.compute

    def scalar(self, name: str) -> float:
        """Alpha or beta, which has the compute type."""
        value, kind = self.flags.number(name), DATA_TYPES[self.compute]
        if abs(value) > kind.largest or (value % 1 and not kind.is_float):
            raise self.flags.refusal(name, f"{kind.label} cannot hold it")
        if name == "alpha" and value == 0:
            self.assumed.append(_UNREAD)
        if self.compute == "half":
            return float(*struct.unpack("e", struct.pack("e", value)))
        return value if kind.is_float else int(value)

    def matrix(self, shape: Shape, ld: int, stride: int, dtype: str) -> Operand:
        if stride < 0 and self.batch > 1:
            raise HipclaimError("a graph has no negative strides")
        return matrices(
            shape.rows,
            shape.columns,
            ld,
            transposed=shape.transposed,
            batch=self.batch,
            stride=stride,
            dtype=self.own_type(dtype),
        )

    def stored(self, problem: Problem) -> Assuming:
        *_, output = problem.operands.values()
        if self.batch > 1 and output.strides and output.strides[0] == 0:
            raise HipclaimError("the output's batch stride is 0, so its matrices overlap")
        return Assuming(problem.stored(self.dtype), tuple(dict.fromkeys(self.assumed)))

    def own_type(self, dtype: str) -> str | None:
        return None if dtype == self.dtype else dtype


def with_values(words: Sequence[str], flags: Collection[str]) -> Iterator[str]:
    """These flags take a value in some releases and none in others. Alone, each gets a 1."""
    for word, following in zip(words, [*words[1:], "--end"], strict=False):
        yield word
        if word in flags and FLAG.fullmatch(following):
            yield "1"
