"""A problem is a graph's shapes and attributes. With a storage, it makes a draft of a case."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import msgspec

from hipclaim.authoring.storage import LAYOUTS, Storage
from hipclaim.graph.node import Dims
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.registry import op_named
from hipclaim.ops.user.op import UserOp
from hipclaim.suite.graph_json import graph_json, parse_graph
from hipclaim.suite.tensor_json import tensor_json
from hipclaim.util.errors import HipclaimError

Passing = Literal["baked", "runtime", "tensor"]

# The default range, -1 to 1, would leave an int8 tensor all but zero.
TYPE_RECIPES = {"int8": {"kind": "free", "lo": -128, "hi": 127}}


@dataclass(frozen=True)
class Operand:
    dims: Dims
    dtype: str | None = None  # Where the problem fixes it, as for an index.
    holds_sums: bool = False  # So it is int32 where the others are int8.
    is_index: bool = False  # So a forward pass gives its values, whatever its type.
    virtual: bool = False
    value: float | None = None  # A scalar baked into the graph.
    runtime_scalar: bool = False
    recipe: Mapping[str, Any] | None = None  # Its entry in the metadata's `inputs`.
    strides: Dims | None = None  # In place of its storage's. With 0, an input repeats itself.
    alignment: int | None = None  # In bytes, in place of its storage's.
    offsets: str | None = None  # Makes it ragged: the operand that has each batch's first row.
    # For an output whose type depends on those of the operands before it, which it gets by name.
    type_from: Callable[[Mapping[str, str]], str] | None = None


def scalar(value: float, how: Passing = "baked", rank: int = 1, dtype: str = "float") -> Operand:
    """One number: in the graph, passed from the host at each execution, or in device memory."""
    if how == "baked":
        return Operand((1,) * rank, dtype, value=value)
    recipe = {"kind": "fixed", "value": value}
    return Operand((1,) * rank, dtype, runtime_scalar=how == "runtime", recipe=recipe)


def between(lo: float, hi: float) -> dict[str, Any]:
    """The recipe of uniform values."""
    return {"kind": "free", "lo": lo, "hi": hi}


@dataclass(frozen=True)
class Step:
    """A node. Its ports name operands."""

    op: str
    ports: Mapping[str, str]
    attrs: Mapping[str, Any]


@dataclass(frozen=True)
class Draft:
    """A case that has yet to be written."""

    id: str
    graph: dict[str, Any]
    metadata: dict[str, Any] = field(default_factory=dict)
    data: Mapping[int, bytes] = field(default_factory=dict)  # Its golden files, by uid.
    before: Mapping[int, bytes] = field(default_factory=dict)  # Of inputs that are updated.


@dataclass(frozen=True)
class Problem:
    label: str  # Starts the ids of its cases, and tells it from any other of its topology.
    steps: tuple[Step, ...]
    operands: Mapping[str, Operand]  # In order of uid.
    invalid: bool = False

    @classmethod
    def of_op(
        cls, op: str, label: str, operands: Mapping[str, Operand], attrs: Mapping[str, Any]
    ) -> "Problem":
        """One node, with each operand named for its port."""
        offsets = {operand.offsets for operand in operands.values()}
        ports = {port: port for port in operands if port not in offsets}
        return cls(label, (Step(op, ports, attrs),), operands)

    def then(self, following: "Problem", **links: str) -> "Problem":
        """Both in one graph. `in_0="y"` makes this one's y the other's in_0: virtual, if a step
        writes it. An operand whose name is taken gets the number of earlier steps: `out_0_1`."""
        operands = dict(self.operands)
        for name in links.values():
            if name in self._written():
                dtype = operands[name].dtype or "float"
                operands[name] = replace(operands[name], dtype=dtype, virtual=True)
        names = {name: links.get(name, name) for name in following.operands}
        taken = (name for name in following.operands if name in operands and name not in links)
        names |= {name: f"{name}_{len(self.steps)}" for name in taken}
        for name, operand in following.operands.items():
            if name not in links:
                offsets = operand.offsets and names[operand.offsets]
                type_from = operand.type_from and partial(_renamed, operand.type_from, names)
                operands[names[name]] = replace(operand, offsets=offsets, type_from=type_from)
        steps = (
            replace(step, ports={port: names[name] for port, name in step.ports.items()})
            for step in following.steps
        )
        return Problem(f"{self.label}_then_{following.label}", (*self.steps, *steps), operands)

    def with_operands(self, word: str = "", /, **operands: Operand) -> "Problem":
        """With these in place of the operands of the same names, and `word` in its label."""
        self._check_names(operands)
        label = f"{self.label}_{word}" if word else self.label
        return replace(self, label=label, operands={**self.operands, **operands})

    def with_types(self, **dtypes: str) -> "Problem":
        """With these operands' types fixed. No output's is then left to a formula: one that has
        none of its own gets the case's."""
        self._check_names(dtypes)
        operands = {
            name: replace(operand, dtype=dtypes.get(name, operand.dtype), type_from=None)
            for name, operand in self.operands.items()
        }
        return replace(self, operands=operands)

    def with_strides(self, **strides: Sequence[int]) -> "Problem":
        """With these operands' strides in elements, whatever storage the others get."""
        self._check_names(strides)
        changed = {n: replace(self.operands[n], strides=tuple(own)) for n, own in strides.items()}
        for name, operand in changed.items():
            _check_strides(name, operand, tuple(strides[name]), name in self._written())
        return self.with_operands(**changed)

    def with_alignments(self, **alignments: int) -> "Problem":
        """With these operands' addresses known to be multiples of only so many bytes."""
        self._check_names(alignments)
        changed = {n: replace(self.operands[n], alignment=own) for n, own in alignments.items()}
        return self.with_operands(**changed)

    def filled(self, word: str, **recipes: Mapping[str, Any]) -> "Problem":
        """With recipes for these inputs' own values, and `word` in its label."""
        self._check_names(recipes)
        changed = {name: replace(self.operands[name], recipe=how) for name, how in recipes.items()}
        return self.with_operands(word, **changed)

    def keeping(self, name: str) -> "Problem":
        """A virtual operand becomes an output too, stored like the others."""
        self._check_names([name])
        operand = self.operands[name]
        dtype = None if operand.dtype == "float" else operand.dtype
        kept = replace(operand, dtype=dtype, virtual=False)
        return self.with_operands(f"keeping_{name}", **{name: kept})

    def with_attrs(self, **attrs: Any) -> "Problem":
        """With these on every node, and the same label."""
        steps = (replace(step, attrs={**step.attrs, **attrs}) for step in self.steps)
        return replace(self, steps=tuple(steps))

    def computed_in(self, dtype: str) -> "Problem":
        return self.with_attrs(compute_data_type=dtype).with_operands(f"compute_{dtype}")

    def with_wrong_dims(self, name: str, dims: Dims) -> "Problem":
        """Invalid on purpose: an engine must reject it."""
        operands = {**self.operands, name: replace(self.operands[name], dims=dims)}
        label = f"{self.label}_wrong_{name}_{sizes(dims)}"
        return replace(self, label=label, operands=operands, invalid=True)

    def stored(self, words: str = "", /, **exceptions: str) -> Draft:
        """The case with every operand stored as `words` say, but for those named."""
        self._check_names(exceptions)
        common = Storage().changed(words)
        rank = max(len(operand.dims) for operand in self.operands.values())
        parts = [self.label, *common.id_words(rank)[:2]]
        parts += _differences(common, Storage(common.dtype, common.layout), rank)
        tensors: dict[str, Tensor] = {}
        for uid, (name, operand) in enumerate(self.operands.items()):
            usual = _usual_storage(operand, common)
            if operand.type_from:
                dtype = operand.type_from({name: each.dtype for name, each in tensors.items()})
                usual = replace(usual, dtype=dtype)
            storage = usual.changed(exceptions.get(name, ""))
            if operand.offsets:  # A batch's rows must lie end to end.
                usual, storage = (replace(each, layout="bshd") for each in (usual, storage))
            storage, literals = _with_literals(storage, operand)
            if storage != usual or literals:
                parts += [name, *_differences(storage, usual, rank), *literals]
            tensor = storage.tensor(uid, name, operand.dims)
            tensors[name] = msgspec.structs.replace(
                tensor,
                strides=operand.strides or tensor.strides,
                alignment=operand.alignment or tensor.alignment,
                virtual=operand.virtual,
                value=operand.value,
                runtime_scalar=operand.runtime_scalar,
            )
            if operand.offsets:
                tensors[name] = msgspec.structs.replace(
                    tensors[name],
                    ragged_offsets=list(self.operands).index(operand.offsets),
                    ragged_multiplier=tensors[name].strides[2],
                )
        return self._draft("_".join(parts), tensors)

    def _written(self) -> set[str | None]:
        return {step.ports.get(port) for step in self.steps for port in op_named(step.op).outputs}

    def _check_names(self, names: Iterable[str]) -> None:
        if unknown := set(names) - self.operands.keys():
            raise HipclaimError(
                f"no operand {min(unknown)!r}; there are {', '.join(self.operands)}"
            )

    def _draft(self, case_id: str, tensors: Mapping[str, Tensor]) -> Draft:
        nodes = []
        for step in self.steps:
            ports = {port: tensors[name] for port, name in step.ports.items()}
            op, attrs = op_named(step.op), step.attrs
            if isinstance(op, UserOp) and _is_in_fp64(op, ports):
                attrs = {"compute_data_type": "double", **attrs}  # Or a kernel in fp32 would pass.
            nodes.append((op, ports, attrs))
        document = graph_json(nodes)
        document["tensors"] = list(map(tensor_json, tensors.values()))  # Offsets are in no port.
        graph = parse_graph(document)
        contradiction = graph.contradiction()
        if bool(contradiction) != self.invalid:
            raise HipclaimError(f"{case_id}: {contradiction or 'is valid, but is meant not to be'}")
        if self.invalid:
            return Draft(case_id, document, {"expected_rejection": True})
        recipes = {
            str(tensor.uid): dict(recipe)
            for tensor in graph.inputs
            if (recipe := _recipe(self.operands[tensor.name], tensor.dtype))
        }
        metadata: dict[str, Any] = {"inputs": recipes} if recipes else {}
        if any(recipe["kind"] == "values" for recipe in recipes.values()):
            metadata["format_version"] = 2
        return Draft(case_id, document, metadata)


def in_id(numbers: str) -> str:
    """With their signs and points as an id can hold them."""
    return numbers.translate(str.maketrans("-.", "mp", "+"))


def exactly(number: float) -> str:
    """For an id, with every digit that tells it from its neighbours."""
    return in_id(repr(number).removesuffix(".0"))


def sizes(values: Iterable[int]) -> str:
    return "x".join(map(str, values))


def _renamed(
    type_from: Callable[[Mapping[str, str]], str],
    names: Mapping[str, str],
    dtypes: Mapping[str, str],
) -> str:
    return type_from({old: dtypes[new] for old, new in names.items() if new in dtypes})


def _is_in_fp64(op: UserOp, ports: Mapping[str, Tensor]) -> bool:
    """Beside fp64 it may read narrower floats, if its bound is derived: a stated one would not
    allow for the steps that are taken in their types."""
    floats = {port: tensor.dtype for port, tensor in ports.items() if tensor.type.is_float}
    narrow = {port for port, dtype in floats.items() if dtype != "double"}
    if not narrow:
        return bool(floats)
    reads_fp64 = "double" in map(floats.get, op.inputs)
    return reads_fp64 and not op.bounds and narrow.isdisjoint(op.outputs)


def _check_strides(name: str, operand: Operand, strides: Dims, is_output: bool) -> None:
    dims = operand.dims
    if len(strides) != len(dims):
        raise HipclaimError(
            f"{name} has the {len(dims)} dims {sizes(dims)}, so it needs {len(dims)} strides, "
            f"not the {len(strides)} of {list(strides)}"
        )
    if min(strides) < 0:
        raise HipclaimError(f"{name}'s strides must be 0 or more, not {list(strides)}")
    if is_output and not Tensor(0, name, dims, strides, "float").nested:
        raise HipclaimError(
            f"{name} is an output, and with the dims {sizes(dims)} the strides {list(strides)} "
            "overlap or interleave its elements: each must step over all the smaller ones"
        )


def _with_literals(storage: Storage, operand: Operand) -> tuple[Storage, list[str]]:
    """A storage with the operand's own strides, or else words for them; and for its alignment."""
    words = []
    if operand.strides:
        packed = (replace(storage, layout=layout, strides="packed") for layout in LAYOUTS)
        for other in (storage, replace(storage, strides="packed"), *packed):
            if other.tensor(0, "", operand.dims).strides == operand.strides:
                storage = other
                break
        else:
            words.append(f"strides{sizes(operand.strides)}")
    if operand.alignment not in (None, storage.tensor(0, "", operand.dims).alignment):
        words.append(f"align{operand.alignment}")
    return storage, words


def _recipe(operand: Operand, dtype: str) -> Mapping[str, Any] | None:
    return operand.recipe or (None if operand.is_index else TYPE_RECIPES.get(dtype))


def _usual_storage(operand: Operand, common: Storage) -> Storage:
    if operand.value is not None or operand.runtime_scalar:
        return Storage(operand.dtype or common.dtype)
    if operand.holds_sums and common.dtype == "int8":
        return replace(common, dtype=operand.dtype or "int32")
    return replace(common, dtype=operand.dtype or common.dtype)


def _differences(storage: Storage, usual: Storage, rank: int) -> Iterator[str]:
    pairs = zip(storage.id_words(rank), usual.id_words(rank), strict=True)
    return (word for word, usual_word in pairs if word != usual_word)
