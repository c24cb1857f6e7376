"""Block-scaled tensors, alone and as the operands of a product of matrices."""

from dataclasses import replace
from typing import Any

from hipclaim.authoring.form import Arguments, Dice, Form, Setting, data_type, dims, yes_or_no
from hipclaim.authoring.ops.matmul import matmul
from hipclaim.authoring.problem import Operand, Problem, sizes
from hipclaim.authoring.registry import derived_form, problem_of
from hipclaim.graph.dtypes import DATA_TYPES
from hipclaim.graph.node import Dims
from hipclaim.ops.block_scale import NARROW_FLOATS, scale_dims
from hipclaim.ops.block_scale_quantize import block_scale_quantize
from hipclaim.util.errors import HipclaimError


def dequantize(
    x: Dims,
    block: Dims = (32,),
    data: str = "fp8_e4m3",
    scale: str = "fp8_e8m0",
    negative: bool = False,
) -> Problem:
    """`data` and `scale` are the types of x and of its scales. A storage's own type is y's."""
    if len(block) > len(x) or min(block, default=1) < 1:
        raise HipclaimError(f"a block needs up to {len(x)} positive sizes, not {list(block)}")
    operands = {
        "x": Operand(x, data),
        "scale": Operand(scale_dims(x, block), scale),
        "y": Operand(x),
    }
    attrs = {"block_size": block, "is_negative_scale": negative}
    words = [sizes(x), data, f"b{sizes(block)}", scale, *["negative"] * negative]
    return Problem.of_op("BlockScaleDequantize", "_".join(words), operands, attrs)


def quantized(y_type: str = "fp8_e4m3", scale_type: str = "fp8_e8m0", **arguments: Any) -> Problem:
    problem = problem_of(block_scale_quantize, **arguments).with_types(y=y_type, scale=scale_type)
    return problem.with_operands(f"{DATA_TYPES[y_type].label}_{DATA_TYPES[scale_type].label}")


def scaled_matmul(
    a: Dims, b: Dims, a_data: str, b_data: str, block: int = 32, scale: str = "fp8_e8m0"
) -> Problem:
    """Blocks run along the summed dim. The inputs are x and scale for a, x_1 and scale_1 for b."""
    both = dequantize(a, (block,), a_data, scale).then(dequantize(b, (block, 1), b_data, scale))
    product = matmul(a, b)
    label = f"{product.label}_{a_data}_{b_data}_b{block}_{scale}"
    return replace(both.then(product, a="y", b="y_1"), label=label)


def _draw(dice: Dice) -> Arguments:
    block = dice.pick(((32,), (32,), (16,), (32, 1)))
    return {"x": dice.dims("x", 2, 3), "block": block, "data": dice.pick(NARROW_FLOATS[:2])}


def _draw_quantized(dice: Dice) -> Arguments:
    x = dice.dims("x", 1, 2, 2, 3)
    return {"x": x, "block_size": dice.pick((3, 16, 32)), "axis": dice.pick(range(len(x)))}


_RESULT_TYPES = {
    "y_type": Setting(data_type, "default fp8_e4m3"),
    "scale_type": Setting(data_type, "default fp8_e8m0"),
}
_SETTINGS = {
    "x": Setting(dims, "the input's sizes", required=True),
    "block": Setting(dims, "a block's sizes along the last dims; default 32"),
    "data": Setting(data_type, "x's type; default fp8_e4m3. --dtype is the output's"),
    "scale": Setting(data_type, "the scales' type; default fp8_e8m0"),
    "negative": Setting(yes_or_no, "yes makes the factor 2^-scale; default no"),
}
FORMS = [
    Form(
        "BlockScaleDequantize",
        dequantize,
        _SETTINGS,
        "x=3x70 data=fp8_e4m3,fp4_e2m1",
        _draw,
        {"dequantize": {}},
    ),
    Form(
        "BlockScaleQuantize",
        quantized,
        {**derived_form(block_scale_quantize).settings, **_RESULT_TYPES},
        "x=5x70 block_size=32 y_type=fp4_e2m1",
        _draw_quantized,
    ),
]
