"""`hipclaim.backward`: the function for an op's gradient, from the function for the op."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from msgspec import structs

from hipclaim import Node
from hipclaim.engine.supervision import Mismatch
from hipclaim.ops.user.gradient import Gradient
from hipclaim.ops.user.op import UserOp
from hipclaim.util.spelling import did_you_mean
from hipclaim_engines.functions.binding import Binding, Function, Ports, bind


def backward(kernel: Function, *, overwrites: str | Collection[str] = ()) -> Function:
    """The function for an op's gradient: it calls `kernel`, and then runs its backward pass.

    The kernel gets copies of the inputs that it `overwrites`, such as `"dy"`.
    """
    if not callable(kernel):
        raise TypeError(f"backward takes the function of the forward op, not {kernel!r}")
    return Backward(kernel, (overwrites,) if isinstance(overwrites, str) else tuple(overwrites))


@dataclass(frozen=True)
class Backward:
    kernel: Function
    overwrites: tuple[str, ...]

    def bind(self, node: Node, wrapped: Function) -> Binding:
        """`wrapped` is this, or a wrapper of it."""
        op = node.op
        assert op is not None
        if not isinstance(op, UserOp) or not isinstance(op.function, Gradient):
            raise Mismatch(f"hipclaim.backward is for an op of gradient(), which {op.name} is not")
        for port in (port for port in self.overwrites if port not in op.inputs):
            meant = did_you_mean(port, op.inputs)
            raise Mismatch(f"overwrites: {op.name} has no input {port}{meant}")
        forward, inputs = self._forward(node, op.function.op), tuple(node.inputs)
        arguments = op.function, forward, inputs, Ports(inputs)
        return Binding(node, wrapped, arguments, {}, node.output_ports, ())

    def __call__(
        self, gradient: Gradient, forward: Binding, ports: tuple[str, ...], tensors: tuple[Any, ...]
    ) -> object:
        from hipclaim_engines.functions.autograd import gradients  # It imports PyTorch.

        inputs = dict(zip(ports, tensors, strict=True))
        return gradients(gradient, forward, inputs, self.overwrites)

    def _forward(self, node: Node, op: UserOp) -> Binding:
        """The forward op's outputs are not judged here, so any tensor stands for them."""
        inputs = {port: tensor for port, tensor in node.inputs.items() if port in op.inputs}
        ports = dict.fromkeys(op.outputs, next(iter(inputs.values()))) | inputs
        forward = structs.replace(
            node, op=op, ports=ports, output_ports=op.outputs, updated_ports=op.updated
        )
        binding = bind(forward, self.kernel, optional_outputs=False)
        for port in (port for port in binding.written if port not in op.updated):
            raise Mismatch(f"for autograd, the function for {op.name} must return {port}")
        return binding
