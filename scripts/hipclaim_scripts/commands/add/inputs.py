"""`--inputs`: NumPy arrays as a case's golden input files."""

import io
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from hipclaim.authoring.problem import Draft
from hipclaim.graph.arrays import numpy_type, strided_view
from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor
from hipclaim.suite.graph_json import parse_graph
from hipclaim.util.errors import FileError, HipclaimError
from hipclaim.util.limits import GIB, MAX_STORED_TENSOR_BYTES
from hipclaim.util.printing import first_few

_MAX_HEADER_BYTES = 2**16
# What zipfile and NumPy raise for a file that is damaged, encrypted or of another kind.
_DAMAGE = (OSError, BadZipFile, ValueError, EOFError, RuntimeError, MemoryError, zlib.error)
# What `run --save-failures` writes of a wrong output.
_RESULTS = ("got", "wanted", "bound", "indices")
# NumPy writes fp8_e5m2 under this name, and cannot read it back.
_E5M2_HEADER, _RAW_HEADER = b"{'descr': '<f1'", b"{'descr': '|V1'"


def with_inputs(draft: Draft, path: Path) -> Draft:
    try:
        with ZipFile(path) as archive:
            graph = parse_graph(draft.graph)
            data = _stored_inputs(graph, archive)
            before = {tensor.uid: data.pop(tensor.uid) for tensor in graph.updated}
            return replace(draft, data=data, before=before)
    except HipclaimError as error:
        raise FileError(path, str(error)) from None
    except _DAMAGE as error:
        raise FileError(path, f"is no .npz file of plain arrays: {error}") from None


def _stored_inputs(graph: Graph, archive: ZipFile) -> dict[int, bytes]:
    """Every input needs an array, since stored inputs are used all together or not at all."""
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
    unused, data = set(members) - _output_keys(graph), {}
    for tensor in graph.inputs:
        keys = _keys(tensor, graph)
        found = [key for key in keys if key in members]
        if tensor.value is not None and not found:
            continue
        if len(found) != 1:
            raise HipclaimError(
                f"{tensor.label} needs one array, called {' or '.join(keys)}; "
                f"the file has {', '.join(members) or 'none'}"
            )
        unused.discard(found[0])
        array = _array_for(tensor, archive, members[found[0]])
        if tensor.value is None:
            data[tensor.uid] = _memory_image(tensor, _exactly(array, tensor))
        else:
            _require_baked_value(array, tensor)
    if unused:
        raise HipclaimError(
            f"no tensor of the case takes {first_few(sorted(unused))}; "
            f"its inputs are {first_few([tensor.label for tensor in graph.inputs], 20)}"
        )
    return data


def _keys(tensor: Tensor, graph: Graph) -> Collection[str]:
    is_named = tensor.name and sum(other.name == tensor.name for other in graph.inputs) == 1
    return dict.fromkeys([f"input_{tensor.uid}", str(tensor.uid), *[tensor.name] * bool(is_named)])


def _output_keys(graph: Graph) -> set[str]:
    """Such arrays are passed over, since the references give the outputs."""
    written = [tensor for node in graph.nodes for tensor in node.outputs.values()]
    return {
        key
        for tensor in written
        for key in (tensor.name, str(tensor.uid), *(f"{part}_{tensor.uid}" for part in _RESULTS))
    }


def _array_for(tensor: Tensor, archive: ZipFile, member: ZipInfo) -> NDArray[Any]:
    key = member.filename.removesuffix(".npy")
    if tensor.ragged:
        raise HipclaimError(f"{tensor.label} is ragged, so it takes no array")
    if max(tensor.span, tensor.size) * tensor.type.item_bytes > MAX_STORED_TENSOR_BYTES:
        limit = f"{MAX_STORED_TENSOR_BYTES // GIB} GiB"
        raise HipclaimError(f"{tensor.label} spans more than the limit of {limit} for an array")
    if member.file_size > 8 * tensor.size + _MAX_HEADER_BYTES:
        raise HipclaimError(f"{key} is larger than {tensor.label}, {list(tensor.dims)}")
    array = _typed(archive.read(member), tensor)
    if array.shape != tensor.dims and not array.size == tensor.size == 1:
        raise HipclaimError(
            f"{key} has the shape {list(array.shape)}, but {tensor.label} has the dims "
            f"{list(tensor.dims)}, in logical order whatever its layout"
        )
    return array.reshape(tensor.dims)


def _typed(saved: bytes, tensor: Tensor) -> NDArray[Any]:
    """NumPy saves bfloat16 and the narrower types as raw bytes, with no name."""
    if is_e5m2 := _E5M2_HEADER in saved[:32]:
        saved = saved.replace(_E5M2_HEADER, _RAW_HEADER, 1)
    array: NDArray[Any] = np.lib.format.read_array(io.BytesIO(saved), allow_pickle=False)
    if is_e5m2:
        return array.view(numpy_type("fp8_e5m2"))
    if array.dtype.kind in "biuf":
        return array
    if array.dtype == "V2":
        return array.view(numpy_type("bfloat16"))
    if array.dtype == "V1" and not hasattr(np, tensor.type.numpy_name):
        codes = array.view(np.uint8)
        if tensor.type.bits <= 8 and int(codes.max(initial=0)) < 2**tensor.type.bits:
            return codes.view(numpy_type(tensor.dtype))
    given = "raw bytes of another type" if array.dtype.kind == "V" else array.dtype
    raise HipclaimError(f"{tensor.label} is {tensor.type.label}, but its array is {given}")


@np.errstate(all="ignore")
def _exactly(array: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """The array in the tensor's type. One that has that type keeps every bit, even of a NaN."""
    kind = numpy_type(tensor.dtype)
    if array.dtype.type is kind.type:
        return array.astype(kind)
    # Not every narrow type converts to every other, and float32 holds all their values.
    given = array if array.dtype.kind in "biuf" and array.itemsize > 1 else array.astype(np.float32)
    stored = given.astype(kind)
    wanted, got = given.astype(np.float64), stored.astype(np.float64)
    # The way back shows what float64 cannot: the last bits of a long integer.
    is_kept = (wanted == got) & (stored.astype(given.dtype) == given)
    if tensor.type.is_float:
        is_kept &= np.signbit(wanted) == np.signbit(got)
    is_kept |= np.isnan(wanted) & np.isnan(got)
    if not is_kept.all():
        at = np.unravel_index(is_kept.argmin(), is_kept.shape)
        raise HipclaimError(
            f"{tensor.label} is {tensor.type.label}, and cannot hold its {array.dtype} array's "
            f"values exactly, such as {given[at]!s} at {list(map(int, at))}; "
            "convert the array first"
        )
    return stored


def _memory_image(tensor: Tensor, array: NDArray[Any]) -> bytes:
    memory = np.zeros(tensor.span * tensor.type.item_bytes, np.uint8)
    codes = array.view(f"u{array.itemsize}")
    view = strided_view(memory, tensor).view(codes.dtype)
    view[...] = codes
    if not np.array_equal(view, codes):
        raise HipclaimError(
            f"{tensor.label} has the strides {list(tensor.strides)}, by which elements share "
            "their memory, but its array gives them different values"
        )
    return memory.tobytes()


@np.errstate(all="ignore")
def _require_baked_value(array: NDArray[Any], tensor: Tensor) -> None:
    """As the tensor's type holds them, since neither is written exactly."""
    both = np.array([array.astype(np.float64).item(), tensor.value])
    given, baked = both.astype(numpy_type(tensor.dtype)) if tensor.type.is_float else both
    if not np.array_equal(float(given), float(baked), equal_nan=True):
        raise HipclaimError(
            f"{tensor.label} is baked into the graph as {tensor.value}, but its array has "
            f"{both[0]}; give that value in the graph or in the op's settings"
        )
