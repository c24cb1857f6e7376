"""Root-mean-square normalisation: quick cases, and some transformers'."""

from collections.abc import Iterator
from itertools import product

from families import FLOATS, Cases, tiny
from families._norm import MANY_ROWS, UNEVEN_ROWS, by_op, trailing_cases
from hipclaim.authoring.ops.rmsnorm import rmsnorm, rmsnorm_backward
from hipclaim.authoring.problem import Draft, scalar

FORMS = (rmsnorm, rmsnorm_backward)


def cases() -> Cases:
    yield from trailing_cases(*FORMS)
    yield from by_op("quick", "Plain", plain())
    yield from by_op("quick", "Variants", variants())
    wrong = rmsnorm((2, 3, 4, 2, 5), 2).with_wrong_dims("scale", (1, 3, 1, 1, 1))
    yield from by_op("quick", "Invalid", [wrong.stored("bf16 spread")])
    yield from by_op("standard", "Transformers", transformers())


def plain() -> Iterator[Draft]:
    for form, dtype in product(FORMS, FLOATS):
        yield form((5, 3, 7, 9), 2, bias=True).stored(dtype)
    for dtype in FLOATS:
        yield rmsnorm(UNEVEN_ROWS, saved=False).stored(dtype)
    yield rmsnorm(MANY_ROWS).stored()
    yield rmsnorm_backward(MANY_ROWS, bias=True).stored("fp16")
    yield rmsnorm((2, 1, 1, 1)).stored("oddunit")
    yield rmsnorm_backward((3, 2, 1, 1)).stored()
    yield tiny(rmsnorm(UNEVEN_ROWS).stored())
    for epsilon in (
        scalar(0.01),
        scalar(0.001, dtype="double"),
        scalar(0.02, "runtime"),
        scalar(0.03, "tensor"),
    ):
        yield rmsnorm(UNEVEN_ROWS, epsilon=epsilon).stored()


def variants() -> Iterator[Draft]:
    """Other ranks and types."""
    for form in FORMS:
        yield form((9, 263)).stored("fp16")
        yield form((2, 3, 4, 3, 5), 4, parameters="float").stored("bf16")
    yield rmsnorm((3, 5, 24), parameters="float").stored("fp16", y="fp32")
    yield rmsnorm_backward((3, 5, 24)).stored(dy="bf16")


def transformers() -> Iterator[Draft]:
    """Llama's rows, at 7B and 70B; and a norm of each attention head."""
    shapes = ((2, 512, 4096), (1, 256, 8192), (2, 512, 32, 128))
    for form, x, dtype in product(FORMS, shapes, FLOATS):
        yield form(x).stored(dtype)
