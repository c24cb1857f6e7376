"""`--from-graph`: a hipDNN graph, with the metadata and golden files that lie beside it."""

from pathlib import Path
from typing import BinaryIO

from hipclaim.authoring.problem import Draft, sizes
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import problem_key
from hipclaim.suite.bundle import METADATA_SUFFIX, SWEEP_FILE, TEMPLATE_FILE, Bundle
from hipclaim.suite.golden import Golden
from hipclaim.suite.graph_json import parse_graph
from hipclaim.util.errors import FileError, in_file, shown
from hipclaim.util.files import (
    decode_text,
    is_present,
    parse_json,
    read_bytes,
    read_json,
    read_stream,
)
from hipclaim.util.limits import MAX_STORED_TENSOR_BYTES
from hipclaim.util.printing import first_few
from hipclaim_scripts.workloads.wanted import Conversion, Unconverted, Wanted

_STANDARD_INPUT = Path("<stdin>")
_LONGEST_WORD = 32  # An id also names a folder.


def from_graph(source: Path | BinaryIO, *, with_data: bool) -> Conversion:
    try:
        if isinstance(source, Path):
            return Wanted(_from_file(source, with_data))
        return Wanted(_from_stream(source))
    except FileError as error:
        return Unconverted(shown(error.path), error.cause)


def _from_file(path: Path, with_data: bool) -> Draft:
    if path.name in (SWEEP_FILE, TEMPLATE_FILE):
        raise FileError(path, "is part of a sweep, not one graph; copy its folder into the suite")
    [entry] = Bundle(path.parent, path.name, sidecar=path).entries()
    case = entry.load()
    _require_valid(case.graph, path)
    beside = path.with_name(path.stem + METADATA_SUFFIX)
    metadata = read_json(beside) if is_present(beside) else {}
    data, before = _data(case.golden, path) if with_data else ({}, {})
    return Draft(_case_id(case.graph), case.graph.to_dict(), metadata, data, before)


def _data(golden: Golden, path: Path) -> tuple[dict[int, bytes], dict[int, bytes]]:
    """All of it, since with less the case would run on other values than the report's."""
    in_dvc = golden.recorded().keys() & {file.name for file in golden.named if not file.exists()}
    if absent := sorted(in_dvc | {file.name for file in golden.missing}):
        step = "run `dvc pull`" if in_dvc else "put the rest beside it"
        raise FileError(
            path,
            f"its data lacks {first_few(absent, 3)}; {step}, or give the graph alone, on "
            "standard input",
        )
    return _contents(golden.files), _contents(golden.before)


def _contents(files: dict[int, Path]) -> dict[int, bytes]:
    return {uid: read_bytes(file, MAX_STORED_TENSOR_BYTES) for uid, file in files.items()}


def _from_stream(file: BinaryIO) -> Draft:
    path = _STANDARD_INPUT
    with in_file(path):
        graph = parse_graph(parse_json(decode_text(read_stream(file, path), path), path))
    _require_valid(graph, path)
    return Draft(_case_id(graph), graph.to_dict())


def _require_valid(graph: Graph, path: Path) -> None:
    if contradiction := graph.contradiction():
        raise FileError(path, contradiction)


def _case_id(graph: Graph) -> str:
    """Any operations, the first input's sizes and type, and a hash for all else."""
    operations = (node.attrs["operation"] for node in graph.nodes if "operation" in node.attrs)
    words = [str(operation)[:_LONGEST_WORD] for operation in operations][:3]
    if tensor := graph.nodes[0].first_input or next(iter(graph.tensors.values()), None):
        words += [sizes(tensor.dims), tensor.type.label]
    return "_".join([*words, problem_key(graph)[:6]])
