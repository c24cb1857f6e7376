"""`rocblas-bench`, after rocBLAS's clients/benchmarks/client.cpp and its testing_*.hpp."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hipclaim.authoring.ops.blas import gemm, weighted_sum
from hipclaim.authoring.problem import Operand, Problem
from hipclaim.util.errors import HipclaimError
from hipclaim_scripts.workloads.logs.blas import shared
from hipclaim_scripts.workloads.logs.blas.shared import TRANSPOSES, TYPES, Call, Shape
from hipclaim_scripts.workloads.logs.flags import Flag, Flags, long_names, switches, without_effect
from hipclaim_scripts.workloads.logs.tool import Tool
from hipclaim_scripts.workloads.wanted import Assuming

FLAGS = {
    **shared.FLAGS,
    "function": Flag("f"),
    "precision": Flag("r", "f32_r"),
    "compute_type": Flag(),
    "transposeA": Flag("", "N"),
    "transposeB": Flag("", "N"),
    **{f"ld{name}": Flag("", "128") for name in "abcd"},
    **{f"stride_{name}": Flag("", str(128 * 128)) for name in "abcdxy"},
    "incx": Flag("", "1"),
    "incy": Flag("", "1"),
    "flags": Flag("", "0"),
    "math_mode": Flag("", "0"),
    # These are for functions that are not converted.
    **without_effect(kl="", ku="", side="", uplo="", diag="", incb="", geam_ex_op=""),
    **without_effect(composite_compute_type=""),
    **without_effect(test="t", api="", parallel_devices="", workspace_size="", name_filter=""),
    **without_effect(flush_batch_count="", flush_memory_size="", arithmetic_check=""),
    **switches(outofplace="", atomics_allowed="", atomics_not_allowed=""),
    **switches(fortran="", log_datatype="", z=""),
}
_NAMES = long_names(FLAGS)
_FUNCTION = re.compile(r"(?:testing_)?([a-z]+)(|_batched|_strided_batched)(|_ex)")
# In the order of rocBLAS's logs. A capital stands for an address, which only its trace log has.
_ARGUMENTS = {
    "gemm": "transposeA transposeB m n k alpha A lda stride_a B ldb stride_b beta C ldc stride_c "
    "batch_count",
    "gemm_ex": "transposeA transposeB m n k alpha A a_type lda stride_a B b_type ldb stride_b beta "
    "C c_type ldc stride_c D d_type ldd stride_d batch_count compute_type algo "
    "solution_index flags",
    "gemv": "transposeA m n alpha A lda stride_a X incx stride_x beta Y incy stride_y batch_count",
    "ger": "m n alpha X incx stride_x Y incy stride_y A lda stride_a batch_count",
    "dot": "n X incx stride_x Y incy stride_y batch_count",
    "axpy": "n alpha X incx stride_x Y incy stride_y batch_count",
    "scal": "n alpha X incx stride_x batch_count",
    "geam": "transposeA transposeB m n alpha A lda stride_a beta B ldb stride_b C ldc stride_c "
    "batch_count",
}
_VERIFY = ("-v", "--verify")
_LOGGED = {"algo", "solution_index", "flags"}  # The log prints these for each gemm_ex.
# Bits of --flags.
_PACKED_INT8, _THROUGH_BF16, _STOCHASTIC = 0x1, 0x4 | 0x10, 0x20
_OWN_D = "the line was logged, so D has its own --ldd and --stride_d, as with --outofplace"
_D_IS_C = "--ldd and --stride_d have no effect, since without --outofplace the program writes to C"
_CATEGORY = "an alpha or beta of 2 is 2, though the profile log writes that for all but 0, 1 and -1"
_NO_SCALARS = "alpha is 1 and beta is 0, since the profile log leaves them out"


class _Routine(Call):
    def __init__(self, flags: Flags, batching: str, is_ex: bool, is_record: bool) -> None:
        super().__init__(flags)
        self._is_ex, self._is_record = is_ex, is_record
        self._has_pointers = batching == "_batched"
        self.batch = self.size("batch_count") if batching else 1
        self.assumed += [shared.POINTERS] * (self._has_pointers and self.batch > 1)

    def gemm(self) -> Problem:
        flags = self.flags
        output = self._gemm_types()
        m, n, k = (self.size(f"size{name}") for name in "mnk")
        a = self._gemm_matrix("a", Shape(m, k, flags.choice("transposeA", TRANSPOSES)), self.dtype)
        b = self._gemm_matrix("b", Shape(k, n, flags.choice("transposeB", TRANSPOSES)), self.dtype)
        c = d = self._gemm_matrix("c", Shape(m, n), output)
        is_apart = self._is_ex and (flags.is_on("outofplace") or flags.is_on("c_noalias_d"))
        if is_apart or (self._is_ex and "ldd" in flags.given):
            own = self._gemm_matrix("d", Shape(m, n), output)
            is_own = is_apart or flags.given.keys() >= _LOGGED
            if own != c and not is_apart:
                self.assumed.append(_OWN_D if is_own else _D_IS_C)
            d = own if is_own else c
        alpha, beta = self.scalar("alpha"), self.scalar("beta")
        self.assumed += [shared.IN_PLACE] * bool(beta and c == d and not is_apart)
        return gemm(a, b, d, alpha=alpha, beta=beta, c=c, compute=self.sums)

    def gemv(self) -> Problem:
        m, n = self.size("sizem"), self.size("sizen")
        transposed = self.flags.choice("transposeA", TRANSPOSES)
        shape = Shape(n, m, transposed=True) if transposed else Shape(m, n)
        output = self._one_type()
        if self.dtype in ("half", "bfloat16"):  # Only the batched forms have these.
            output = self.type_of("c_type")
            self.computes_in("float", [self.dtype], output)
        a = self._matrix("a", shape)
        x, y = self._vector("x", shape.columns), self._vector("y", shape.rows, output)
        alpha, beta = self.scalar("alpha"), self.scalar("beta")
        self.assumed += [shared.IN_PLACE] * bool(beta)
        return gemm(a, x, y, alpha=alpha, beta=beta, compute=self.sums)

    def ger(self) -> Problem:
        self._one_type()
        m, n = self.size("sizem"), self.size("sizen")
        x, y = self._vector("x", m), _as_row(self._vector("y", n))
        a = self._matrix("a", Shape(m, n))
        self.assumed.append(shared.IN_PLACE)
        return gemm(x, y, a, alpha=self.scalar("alpha"), beta=1, compute=self.sums)

    def dot(self) -> Problem:
        self._one_type()
        n = self.size("sizen")
        return gemm(_as_row(self._vector("x", n)), self._vector("y", n), compute=self.sums)

    def axpy(self) -> Problem:
        self._one_type()
        x, y = (self._vector(name, self.size("sizen")) for name in "xy")
        self.assumed.append(shared.IN_PLACE)
        return weighted_sum(x, y, y, self.scalar("alpha"), 1, self.sums)

    def scal(self) -> Problem:
        self._one_type()
        self.type_of("b_type")  # Refuses a complex vector with a real alpha.
        x = self._vector("x", self.size("sizen"))
        self.assumed.append(shared.IN_PLACE)
        return weighted_sum(x, None, x, self.scalar("alpha"), 0, self.sums)

    def geam(self) -> Problem:
        self._one_type()
        shape, beta = Shape(self.size("sizem"), self.size("sizen")), self.scalar("beta")
        a, b = (
            self._matrix(
                name.lower(),
                shape._replace(transposed=self.flags.choice(f"transpose{name}", TRANSPOSES)),
            )
            for name in "AB"
        )
        return weighted_sum(a, b, self._matrix("c", shape), self.scalar("alpha"), beta, self.sums)

    def _one_type(self) -> str:
        dtype = self.type_of("a_type")
        if dtype in ("int8", "int32"):
            raise HipclaimError("the function takes only floating-point types")
        self.dtype, self.compute = dtype, "float" if dtype == "bfloat16" else dtype
        return dtype

    def _gemm_types(self) -> str:
        """Gives the output's. Without `_ex`, all have the type of A."""
        flags = self.flags
        a = output = compute = self.type_of("a_type")
        if self._is_ex:
            b, output, d, compute = map(
                self.type_of, ("b_type", "c_type", "d_type", "compute_type")
            )
            if (a, output) != (b, d):
                raise HipclaimError("rocBLAS needs one type for A and B, and one for C and D")
        self.computes_in(compute, (a, a), output)
        bits = flags.integer("flags") if self._is_ex else 0
        if bits & _PACKED_INT8 and a == "int8":
            raise flags.refusal("flags", "strides cannot describe int8 that is packed in fours")
        if bits & _STOCHASTIC:
            raise flags.refusal("flags", "stochastic rounding is not converted")
        is_xf32 = flags.choice("math_mode", {"0": False, "1": True}) and a == "float"
        self.assumed += [shared.ROUNDED] * bool(is_xf32 or (bits & _THROUGH_BF16 and a == "half"))
        return output

    def _given(self, name: str, packed: int) -> int:
        """The program's YAML has other defaults than its command line."""
        is_packed = self._is_record and name not in self.flags.given
        return packed if is_packed else self.flags.integer(name)

    def _stride(self, name: str, packed: int) -> int:
        return packed if self._has_pointers else self._given(f"stride_{name}", packed)

    def _gemm_matrix(self, name: str, shape: Shape, dtype: str) -> Operand:
        """The program raises what is too small, but lets the matrices of A and of B overlap."""
        ld = max(self._given(f"ld{name}", 1), shape.least_ld)
        stride = self._stride(name, packed := shape.packed_stride(ld))
        is_kept = self.flags.is_on("any_stride") or self.flags.given.keys() >= _LOGGED
        if name in "cd" and not is_kept:
            stride = max(stride, packed)
        return self.matrix(shape, ld, stride, dtype)

    def _matrix(self, name: str, shape: Shape) -> Operand:
        if (ld := self._given(f"ld{name}", shape.least_ld)) < shape.least_ld:
            raise self.flags.refusal(f"ld{name}", "is less than the rows, so rocBLAS refuses it")
        return self.matrix(shape, ld, self._stride(name, shape.packed_stride(ld)), self.dtype)

    def _vector(self, name: str, length: int, dtype: str = "") -> Operand:
        """A column."""
        if (step := self.flags.integer(f"inc{name}")) < 1:
            raise self.flags.refusal(f"inc{name}", "only a positive increment is converted")
        stride = self._stride(name, length * step)
        return self.matrix(Shape(length, 1, transposed=True), step, stride, dtype or self.dtype)


def _as_row(column: Operand) -> Operand:
    dims, strides = ((*one[:-2], one[-1], one[-2]) for one in (column.dims, column.strides or ()))
    return replace(column, dims=dims, strides=strides)


_ROUTINES: dict[str, Callable[[_Routine], Problem]] = {
    name: getattr(_Routine, name) for name in ("gemm", "gemv", "ger", "dot", "axpy", "scal", "geam")
}


def arguments_of(function: str) -> list[str]:
    """Empty, if it is not converted."""
    names = _ARGUMENTS.get(re.sub("_strided|_batched", "", function), "").split()
    left_out = ("stride_",) * ("strided" not in function) + ("batch",) * ("batched" not in function)
    return [name for name in names if not name.startswith(left_out)]


def convert(words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    flags = Flags(list(shared.with_values(words, _VERIFY)), FLAGS)
    found = _FUNCTION.fullmatch(flags.text("function"))
    if not found or found[1] not in _ROUTINES or (found[3] and found[1] != "gemm"):
        converted = f"gemm_ex, {', '.join(_ROUTINES)} and their batched forms"
        raise flags.refusal("function", f"only {converted} are converted")
    if not is_logged:  # Else it is a record, whose reader knows where that ends.
        names = (_NAMES.get(name, name) for name in arguments_of(flags.text("function")))
        flags.require_rest_of([n for n in names if not n.isupper() and n not in _LOGGED])
    call = _Routine(flags, found[2], bool(found[3]), is_logged)
    yield call.stored(_ROUTINES[found[1]](call))


def _convert_profiled(words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    flags = Flags(words, FLAGS)
    for draft, assumed in convert(words, is_logged):
        if "alpha" not in flags.given and not flags.text("function").startswith("dot"):
            yield Assuming(draft, (*assumed, _NO_SCALARS))
        else:
            is_vague = 2 in (flags.number("alpha"), flags.number("beta"))
            yield Assuming(draft, (*assumed, _CATEGORY) if is_vague else assumed)


def _convert_hipblas(words: Sequence[str], is_logged: bool) -> Iterator[Assuming]:
    """`hipblas-bench` differs in its strides, and in the types of its `_ex` functions."""
    flags = Flags(list(shared.with_values(words, _VERIFY)), FLAGS)
    if flags.text("function").endswith(("_strided_batched", "_ex")):
        raise flags.refusal("function", "give the line that ROCBLAS_LAYER=2 logs for this run")
    return convert(words, is_logged)


_FUNCTIONS = [
    name + batching + ex
    for name in _ROUTINES
    for batching in ("", "_batched", "_strided_batched")
    for ex in ("", "_ex")
]
TOOL = Tool.of_flags(
    "rocblas-bench", FLAGS, convert, (*_FUNCTIONS, *TYPES, *TRANSPOSES, *shared.INITIALIZATIONS)
)
HIPBLAS = replace(TOOL, program="hipblas-bench", convert=_convert_hipblas)
PROFILED = replace(TOOL, convert=_convert_profiled)
