"""`--inputs`: NumPy arrays as a case's golden input files."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from hipclaim.arrays import numpy_type, strided_view
from hipclaim.errors import FileError, HipclaimError
from hipclaim.graph_json import parse_graph
from hipclaim.limits import GIB, MAX_STORED_TENSOR_BYTES
from hipclaim.tensor import Tensor
from hipclaim_scripts._cases.problem import Draft

_MAX_HEADER_BYTES = 2**16
# What zipfile and NumPy raise for a file that is damaged, encrypted or of another kind.
_DAMAGE = (OSError, BadZipFile, ValueError, EOFError, RuntimeError, MemoryError, zlib.error)


def with_inputs(draft: Draft, path: Path) -> Draft:
    """Every input needs an array, since stored inputs are used all together or not at all."""
    tensors = [tensor for tensor in parse_graph(draft.graph).inputs if tensor.value is None]
    names = [tensor.name for tensor in tensors]
    data = {}
    try:
        with ZipFile(path) as archive:
            for tensor in tensors:
                array = _array_for(tensor, archive, by_name=names.count(tensor.name) == 1)
                data[tensor.uid] = _memory_image(tensor, array)
    except HipclaimError as error:
        raise FileError(path, str(error)) from None
    except _DAMAGE as error:
        raise FileError(path, f"is no .npz file of plain arrays: {error}") from None
    return replace(draft, data=data)


def _array_for(tensor: Tensor, archive: ZipFile, by_name: bool) -> NDArray[Any]:
    members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
    keys = [
        f"input_{tensor.uid}",
        str(tensor.uid),
        *[tensor.name] * (by_name and tensor.name != ""),
    ]
    found = [key for key in dict.fromkeys(keys) if key in members]
    if len(found) != 1:
        raise HipclaimError(
            f"{tensor.label} needs one array, called {' or '.join(keys)}; "
            f"the file has {', '.join(members) or 'none'}"
        )
    if tensor.ragged:
        raise HipclaimError(f"{tensor.label} is ragged, so it takes no array")
    if tensor.span * tensor.type.item_bytes > MAX_STORED_TENSOR_BYTES:
        limit = f"{MAX_STORED_TENSOR_BYTES // GIB} GiB"
        raise HipclaimError(f"{tensor.label} spans more than the limit of {limit} for an array")
    if members[found[0]].file_size > 8 * tensor.size + _MAX_HEADER_BYTES:
        raise HipclaimError(f"{found[0]} is larger than {tensor.label}, {list(tensor.dims)}")
    with archive.open(members[found[0]]) as file:
        array: NDArray[Any] = np.lib.format.read_array(file, allow_pickle=False)
    if array.shape != tensor.dims and not array.size == tensor.size == 1:
        raise HipclaimError(
            f"{found[0]} has the shape {list(array.shape)}, but {tensor.label} has the dims "
            f"{list(tensor.dims)}, in logical order whatever its layout"
        )
    return array.reshape(tensor.dims)


def _memory_image(tensor: Tensor, array: NDArray[Any]) -> bytes:
    kind = numpy_type(tensor.dtype)
    # NumPy saves bfloat16 and narrower types as raw bytes.
    if array.dtype.kind == "V" and array.dtype.itemsize == kind.itemsize:
        array = array.view(kind)
    elif array.dtype.kind not in "biuf":
        raise HipclaimError(
            f"{tensor.label} is {tensor.type.label}, but its array is {array.dtype}"
        )
    memory = np.zeros(tensor.span * tensor.type.item_bytes, np.uint8)
    view = strided_view(memory, tensor)
    with np.errstate(all="ignore"):
        view[...] = array.astype(kind)
        is_exact = np.array_equal(view.astype(np.float64), array.astype(np.float64), equal_nan=True)
    if not is_exact:
        raise HipclaimError(
            f"{tensor.label} is {tensor.type.label}, and cannot hold its {array.dtype} array's "
            "values exactly; convert the array first"
        )
    return memory.tobytes()
