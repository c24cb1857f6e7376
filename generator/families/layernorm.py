"""Layer normalisation: quick cases, and some transformers'."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from families import FLOATS, Cases, tiny
from families._norm import MANY_ROWS, UNEVEN_ROWS, by_op, trailing_cases
from hipclaim.authoring.ops.layernorm import layernorm, layernorm_backward
from hipclaim.authoring.problem import Draft, Operand, between, scalar

recomputing = partial(layernorm_backward, saved=False)
FORMS = (layernorm, layernorm_backward)


def cases() -> Cases:
    yield from trailing_cases(*FORMS)
    yield from by_op("quick", "Plain", plain())
    yield from by_op("quick", "Variants", variants())
    wrong = layernorm((2, 3, 4, 2, 5), 2).with_wrong_dims("scale", (1, 1, 4, 2, 5))
    yield from by_op("quick", "Invalid", [wrong.stored("bf16 spread")])
    yield from by_op("standard", "Transformers", transformers())


def plain() -> Iterator[Draft]:
    for dtype in FLOATS:
        yield layernorm((5, 3, 7, 9), 2, saved=False).stored(dtype)
        yield recomputing((5, 3, 7, 9), 2).stored(dtype)
        yield layernorm_backward(MANY_ROWS).stored(dtype)
    yield layernorm(MANY_ROWS).stored()
    yield layernorm((3, 2, 1, 1)).stored("oddunit")  # A row of one is constant.
    yield from (form((3, 2, 1, 1)).stored() for form in (layernorm_backward, recomputing))
    yield tiny(layernorm(UNEVEN_ROWS).stored())
    # Deviations near the root of epsilon.
    yield recomputing(UNEVEN_ROWS).filled("narrow", x=between(-0.005, 0.005)).stored()
    yield layernorm(UNEVEN_ROWS, epsilon=scalar(0.001, dtype="double")).stored()
    for epsilon in (scalar(0.01), scalar(0.02, "runtime"), scalar(0.03, "tensor")):
        yield layernorm(UNEVEN_ROWS, epsilon=epsilon).stored()
        yield recomputing(UNEVEN_ROWS, epsilon=epsilon).stored()
    yield layernorm_backward(UNEVEN_ROWS, epsilon=scalar(0.01)).stored()  # It has no effect.


def variants() -> Iterator[Draft]:
    """Other ranks and types."""
    for form in FORMS:
        yield form((9, 263)).stored("fp16")
        yield form((2, 3, 4, 3, 5), 4, parameters="float").stored("bf16")
        yield form((3, 5, 7), 3).stored()
    yield layernorm((3, 5, 24), parameters="float").stored("fp16", y="fp32")
    row = Operand(UNEVEN_ROWS[2:])
    yield layernorm(UNEVEN_ROWS, 2).with_operands("lowrank", scale=row, bias=row).stored()


def transformers() -> Iterator[Draft]:
    """BERT-base, ViT-L and GPT-2 XL."""
    for form, x, dtype in product(FORMS, ((8, 512, 768), (8, 197, 1024), (2, 1024, 1600)), FLOATS):
        yield form(x).stored(dtype)
