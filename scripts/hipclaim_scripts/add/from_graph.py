"""`--from-graph`: a hipDNN graph, with the metadata and golden files that lie beside it."""

from pathlib import Path
from typing import BinaryIO

from hipclaim.bundle import METADATA_SUFFIX, SWEEP_FILE, TEMPLATE_FILE, Bundle
from hipclaim.errors import FieldError, FileError, shown
from hipclaim.files import decode_text, is_present, parse_json, read_bytes, read_json, read_stream
from hipclaim.graph import Graph
from hipclaim.graph_json import parse_graph
from hipclaim.limits import MAX_STORED_TENSOR_BYTES
from hipclaim_scripts._cases.identity import problem_key
from hipclaim_scripts._cases.problem import Draft, sizes
from hipclaim_scripts.add.wanted import Refusal, Request, Wanted

_STANDARD_INPUT = Path("<stdin>")
_LONGEST_WORD = 32  # An id also names a folder.


def from_graph(source: Path | BinaryIO) -> Request:
    try:
        return Wanted(_from_file(source) if isinstance(source, Path) else _from_stream(source))
    except FileError as error:
        return Refusal(shown(error.path), error.cause)


def _from_file(path: Path) -> Draft:
    if path.name in (SWEEP_FILE, TEMPLATE_FILE):
        raise FileError(path, "is part of a sweep, not one graph; copy its folder into the suite")
    [entry] = Bundle(path.parent, path.name, sidecar=path).entries()
    case = entry.load()
    _require_valid(case.graph, path)
    beside = path.with_name(path.stem + METADATA_SUFFIX)
    metadata = read_json(beside) if is_present(beside) else {}
    files = {**case.golden.inputs, **case.golden.outputs}
    data = {uid: read_bytes(file, MAX_STORED_TENSOR_BYTES) for uid, file in files.items()}
    return Draft(_case_id(case.graph), case.graph.to_dict(), metadata, data)


def _from_stream(file: BinaryIO) -> Draft:
    path = _STANDARD_INPUT
    try:
        graph = parse_graph(parse_json(decode_text(read_stream(file, path), path), path))
    except FieldError as error:
        raise FileError(path, str(error)) from None
    _require_valid(graph, path)
    return Draft(_case_id(graph), graph.to_dict())


def _require_valid(graph: Graph, path: Path) -> None:
    if contradiction := graph.contradiction():
        raise FileError(path, contradiction)


def _case_id(graph: Graph) -> str:
    """Any operations, the first input's sizes and type, and a hash for all else."""
    operations = (node.attrs["operation"] for node in graph.nodes if "operation" in node.attrs)
    words = [str(operation)[:_LONGEST_WORD] for operation in operations][:3]
    node = graph.nodes[0]
    ports = node.op.inputs if node.op else sorted(node.inputs)
    tensors = [*(node.ports[port] for port in ports if port in node.ports), *graph.tensors.values()]
    for tensor in tensors[:1]:
        words += [sizes(tensor.dims), tensor.type.label]
    return "_".join([*words, problem_key(graph)[:6]])
