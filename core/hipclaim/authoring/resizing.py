"""The same graph with other sizes, strides and whole-number attributes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from hipclaim.graph.graph import Graph
from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import Tensor
from hipclaim.suite.node_json import sections_of

Json = dict[str, Any]


class Knob(NamedTuple):
    """A size; the gap that a stride leaves beyond the packed one; or a whole-number attribute."""

    kind: Literal["size", "gap", "attribute"]
    owner: int  # A tensor's uid, or a node's position.
    axis: int
    name: str = ""


Numbers = Mapping[Knob, int]


def size_knobs(tensor: Tensor) -> list[Knob]:
    return [Knob("size", tensor.uid, axis) for axis in range(len(tensor.dims))]


def dims_of(tensor: Tensor, numbers: Numbers) -> Dims:
    return tuple(numbers[knob] for knob in size_knobs(tensor))


def resized(graph: Graph, numbers: Numbers, strides: Mapping[int, Sequence[int]]) -> Json:
    """`numbers` has every size, and any attributes. `strides` has every tensor's, by uid."""
    document = graph.to_dict()
    for entry in document["tensors"]:
        entry["dims"] = list(dims_of(graph.tensors[entry["uid"]], numbers))
        entry["strides"] = list(strides[entry["uid"]])
    for knob, number in numbers.items():
        if knob.kind == "attribute":
            _set_attribute(document["nodes"][knob.owner], knob, number)
    return document


def _set_attribute(node: Json, knob: Knob, number: int) -> None:
    for section in sections_of(node):
        if isinstance(section.get(knob.name), list):
            section[knob.name][knob.axis] = number
        elif type(section.get(knob.name)) is int:
            section[knob.name] = number
