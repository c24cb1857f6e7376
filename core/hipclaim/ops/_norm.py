"""What the norms share. Each sees x as a matrix, with one statistic for each row."""

from abc import abstractmethod
from collections.abc import Iterator
from math import prod
from typing import ClassVar

from hipclaim.graph.node import Catalogue, Dims, Node, Op, require, require_dims
from hipclaim.ops._options import FLOATS, MEMORY, memory_options, type_option
from hipclaim.util.errors import FieldError

# Ports by their shape: that of x; a value for each row; a value for each scale; one value.
LIKE_X = ("x", "y", "dy", "dx")
RUNNING = (
    "prev_running_mean",
    "prev_running_variance",
    "next_running_mean",
    "next_running_variance",
)
STATISTICS = ("mean", "variance", "inv_variance", "inv_rms", *RUNNING)
PARAMETERS = ("scale", "bias", "dscale", "dbias")
SCALARS = ("epsilon", "momentum")

COMMON: Catalogue = {"dtype": FLOATS, **MEMORY}
EPSILON: Catalogue = {"epsilon": ("baked", "run_time", "tensor")}
SAVED: Catalogue = {"statistics": ("saved", "not_saved")}


class Norm(Op):
    """Statistics and parameters may come at another rank than x's, so read them as flat lists."""

    least_rank: ClassVar[int] = 2

    @abstractmethod
    def row_axes(self, node: Node) -> Dims:
        """The axes of x that count the statistics. Each is taken over all the others."""

    @abstractmethod
    def parameter_axes(self, node: Node) -> Dims:
        """The axes of x along which scale and bias vary."""

    def check_axes(self, node: Node) -> None:
        """Raise `FieldError` if the node does not say which its rows are."""

    def matrix(self, node: Node) -> tuple[int, int]:
        """How many rows there are, and how many elements each has."""
        x = node.ports["x"]
        rows = prod(x.dims[axis] for axis in self.row_axes(node))
        return rows, x.size // rows

    def check(self, node: Node) -> None:
        x = node.ports["x"].dims
        if len(x) < self.least_rank:
            raise FieldError("x", f"needs {self.least_rank} dims, not {list(x)}")
        self.check_axes(node)
        parameters = kept_dims(x, self.parameter_axes(node))
        statistics = kept_dims(x, self.row_axes(node))
        for port, tensor in node.ports.items():
            if port in SCALARS:
                require_dims(port, tensor, (1,) * len(tensor.dims))
            elif port in LIKE_X:
                require_dims(port, tensor, x)
            else:
                wanted = parameters if port in PARAMETERS else statistics
                if len(tensor.dims) == len(x) or _squeezed(tensor.dims) != _squeezed(wanted):
                    require_dims(port, tensor, wanted)

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from type_option(node.ports["x"], FLOATS)
        yield from memory_options([node.ports[port] for port in LIKE_X if port in node.ports])
        if "epsilon" in self.catalogue and (epsilon := node.ports.get("epsilon")):
            unbaked = "run_time" if epsilon.runtime_scalar else "tensor"
            yield "epsilon", unbaked if epsilon.value is None else "baked"
        if "statistics" in self.catalogue:
            saved = "inv_variance" in node.ports or "inv_rms" in node.ports
            yield "statistics", "saved" if saved else "not_saved"


class TrailingNorm(Norm):
    """A norm over x's last dims, along which its parameters vary too."""

    @abstractmethod
    def normalized_count(self, node: Node) -> int: ...

    def row_axes(self, node: Node) -> Dims:
        return tuple(range(len(node.ports["x"].dims) - self.normalized_count(node)))

    def parameter_axes(self, node: Node) -> Dims:
        return tuple(range(len(self.row_axes(node)), len(node.ports["x"].dims)))

    def options(self, node: Node) -> Iterator[tuple[str, str]]:
        yield from super().options(node)
        yield "normalized_dims", "one" if self.normalized_count(node) == 1 else "several"


TRAILING: Catalogue = {**COMMON, "normalized_dims": ("one", "several")}


def kept_dims(x: Dims, axes: Dims) -> Dims:
    """x's dims on these axes, and 1 on the others."""
    return tuple([size if axis in axes else 1 for axis, size in enumerate(x)])


def require_together(node: Node, *ports: str) -> None:
    if given := [port for port in ports if port in node.ports]:
        for port in ports:
            require(port in given, port, f"is missing, though {given[0]} is given")


def _squeezed(dims: Dims) -> Dims:
    return tuple(size for size in dims if size > 1)
