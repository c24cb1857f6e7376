"""Softmax and its logarithm over any axes, and their gradients. Only one of these is an op."""

from hipclaim.authoring.ops.composing import Composer, Term
from hipclaim.authoring.problem import Operand, Problem, between, sizes
from hipclaim.graph.node import Dims

_LOGITS = between(-8, 8)


def softmax(x: Dims, axes: Dims, *, log: bool = False, working: str = "float") -> Problem:
    """Its operands are x and y. `working` is the type between its nodes."""
    composer = Composer(working)
    is_op = not log and axes == (len(x) - 1,)  # Which has a range of its own.
    logits = composer.given("x", Operand(x, recipe=None if is_op else _LOGITS))
    composer.keep(softmax_of(logits, axes, log=log), "y", Operand(x))
    return composer.problem(_label("softmax", x, axes, log))


def softmax_of(x: Term, axes: Dims, *, log: bool = False) -> Term:
    if not log and axes == (len(x.dims) - 1,):
        y = x.composer.between(x.dims)
        x.composer.node("Softmax", {"p": x, "s": y}, stats_use_log2=False)
        return y
    shifted = x - x.reduced("max", axes)
    powers = shifted.apply("exp")
    total = powers.reduced("add", axes)
    return shifted - total.apply("log") if log else powers / total


def softmax_backward(x: Dims, axes: Dims, *, log: bool = False, working: str = "float") -> Problem:
    """Its operands are dy, the forward pass's y, and dx."""
    composer = Composer(working)
    dy = composer.given("dy", Operand(x))
    y = composer.given("y", Operand(x, recipe=between(-8, 0) if log else between(0, 1)))
    if log:
        dx = dy - y.apply("exp") * dy.reduced("add", axes)
    else:
        dx = (dy - (dy * y).reduced("add", axes)) * y
    composer.keep(dx, "dx", Operand(x))
    return composer.problem(_label("softmaxbwd", x, axes, log))


def _label(name: str, x: Dims, axes: Dims, log: bool) -> str:
    return f"{'log' * log}{name}_{sizes(x)}_over{sizes(axes)}"
