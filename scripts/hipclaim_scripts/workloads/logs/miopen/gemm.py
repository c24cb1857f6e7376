"""`MIOpenDriver gemm`, after MIOpen's driver/gemm_driver.hpp."""

from collections.abc import Iterator, Sequence

from hipclaim.authoring.form import positive
from hipclaim.authoring.ops.blas import gemm, matrices
from hipclaim.authoring.problem import Draft, Operand
from hipclaim_scripts.workloads.logs.flags import Flag
from hipclaim_scripts.workloads.logs.miopen.shared import (
    COMMON,
    FORWARD,
    RUNNING,
    TYPES,
    Driver,
    DriverFlags,
)

FLAGS = {
    **COMMON,
    **RUNNING,
    **FORWARD,
    "batch_count": Flag("b", "1"),
    "isColMajor": Flag("C", "0"),
    "a_h": Flag("m", "256"),
    "a_w": Flag("k", "256"),
    "b_w": Flag("n", "256"),
    "alpha": Flag("A", "1"),
    "beta": Flag("B", "0"),
    "transA": Flag("u", "0"),
    "transB": Flag("v", "0"),
}


def _drafts(suffix: str, words: Sequence[str], is_logged: bool) -> Iterator[Draft]:
    flags = DriverFlags(words, FLAGS)
    flags.require_forward()
    m, k, n, batch = (flags.read(name, positive) for name in ("a_h", "a_w", "b_w", "batch_count"))

    def packed(rows: int, columns: int, is_transposed: bool) -> Operand:
        by_rows = flags.is_on("isColMajor") == is_transposed
        ld = columns if by_rows else rows
        return matrices(rows, columns, ld, transposed=by_rows, batch=batch, stride=rows * columns)

    a, b = packed(m, k, flags.is_on("transA")), packed(k, n, flags.is_on("transB"))
    alpha, beta = flags.number("alpha"), flags.number("beta")
    yield gemm(a, b, packed(m, n, False), alpha=alpha, beta=beta).stored(TYPES[suffix])


DRIVERS = {"gemm": Driver(FLAGS, tuple(TYPES), _drafts)}
