"""Products of matrices. The storage word `transposed` makes an operand column-major."""

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, dims
from hipclaim.authoring.problem import Operand, Problem, sizes
from hipclaim.graph.node import Dims
from hipclaim.ops.matmul import product_dims
from hipclaim.util.errors import HipclaimError


def matmul(a: Dims, b: Dims) -> Problem:
    if not 2 <= len(a) == len(b):
        raise HipclaimError(f"{list(a)} and {list(b)} need one rank, of 2 or more")
    c = Operand(product_dims(a, b), holds_sums=True)
    operands = {"a": Operand(a), "b": Operand(b), "c": c}
    return Problem.of_op("Matmul", f"{sizes(a)}_by_{sizes(b)}", operands, {})


def _draw(dice: Dice) -> Arguments:
    if b := dice.given.get("b"):
        return {"a": (*b[:-2], dice.size(), *b[-2:-1])}
    a = dice.dims("a", 2, 2, 3, 4)
    batch = (dice.pick((size, size, 1)) for size in a[:-2])
    return {"a": a, "b": (*batch, a[-1], dice.size())}


_SETTINGS = {
    "a": Setting(dims, "any batch sizes, then M and K", required=True),
    "b": Setting(dims, "as many batch sizes, then K and N", required=True),
}
FORMS = [Form("Matmul", matmul, _SETTINGS, "a=2x5x7 b=2x7x3", _draw, {"gemm": {}})]
