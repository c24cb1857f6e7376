"""Writing graphs of one topology as a template and a sweep, in upstream's format."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any

from hipclaim.authoring.problem import Draft
from hipclaim.graph.node import AXIS_KEY, PORT_SUFFIX
from hipclaim.suite.absent import without_tensors
from hipclaim.suite.bundle import SWEEP_FILE, TEMPLATE_FILE, name_piece
from hipclaim.suite.template import PER_TENSOR, PLACEHOLDER
from hipclaim.util.errors import HipclaimError
from hipclaim.util.files import write_text

Json = dict[str, Any]


def topology(graph: Json) -> str:
    """Equal for graphs that one template can describe: their keys, node types and wiring."""
    nodes = [
        {".".join(path): value if _is_wiring(path[-1]) else None for path, value in _leaves(node)}
        for node in graph["nodes"]
    ]
    tensors = [(tensor["uid"], tensor["virtual"]) for tensor in graph["tensors"]]
    return json.dumps([sorted(graph), nodes, tensors], sort_keys=True)


def write_sweep(folder: Path, drafts: Iterable[Draft], *, open_ended: bool = False) -> None:
    """Replace the sweep in this folder by one of these cases, in order of id and one to a line.

    The template fixes the attributes that they share, unless it is to be open to later cases.
    """
    ordered = sorted(drafts, key=lambda draft: draft.id)
    _check_together(folder, ordered)
    template = _template([draft.graph for draft in ordered], open_ended)
    cases = (case_entry(template, draft) for draft in ordered)
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    write_text(folder / TEMPLATE_FILE, json.dumps(template, indent=2) + "\n")
    write_text(folder / SWEEP_FILE, f'{{"version": 1, "cases": [\n{lines}\n]}}\n')


def case_entry(template: Json, draft: Draft) -> Json:
    """What a sweep lists for a draft that has the template's uids, or some of them.

    It expands to the draft's graph only if that agrees with all that the template fixes.
    """
    values: Json = {"tensors": []}
    tensors = {tensor["uid"]: tensor for tensor in draft.graph["tensors"]}
    absent = sorted({tensor["uid"] for tensor in template["tensors"]} - tensors.keys())
    template = without_tensors(template, absent) if absent else template
    patches = []
    for shared in template["tensors"]:
        tensor = tensors[shared["uid"]]
        values["tensors"].append(own := {"uid": tensor["uid"]})
        _collect(shared, tensor, own)
        if patch := _patch(shared, tensor):
            patches.append({"uid": tensor["uid"], **patch})
    _collect({key: template[key] for key in template if key != "tensors"}, draft.graph, values)
    entry: Json = {"id": draft.id, "values": values}
    if absent:
        entry["absent_tensors"] = absent
    if patches:
        entry["tensor_patches"] = patches
    if draft.data or draft.before:
        entry["golden"] = {"path": f"{golden_folder(draft.id)}/tensors.dvc"}
    metadata = {"format_version": 1} | draft.metadata
    return entry | {"metadata": metadata | {"format_version": 2} if absent else metadata}


def golden_folder(case_id: str) -> str:
    return f"golden/{case_id}"


def is_attribute(key: str) -> bool:
    """Whether a node's field says what it computes, and not what it is called or wired to."""
    return key != "name" and not _is_wiring(key)


def _check_together(folder: Path, drafts: Sequence[Draft]) -> None:
    if not drafts:
        raise HipclaimError(f"{folder}: a sweep needs a case")
    for one, other in pairwise(sorted(drafts, key=lambda draft: name_piece(draft.id))):
        if name_piece(one.id) == name_piece(other.id):
            raise HipclaimError(f"{folder}: two cases would be named {name_piece(one.id)}")
        if topology(one.graph) != topology(other.graph):
            raise HipclaimError(f"{folder}: {one.id} and {other.id} differ in topology")


def _template(graphs: Sequence[Json], open_ended: bool) -> Json:
    """What the graphs share, with placeholders for the rest."""
    template = deepcopy(graphs[0])
    for key in template:
        if key not in ("nodes", "tensors") and _varies([graph[key] for graph in graphs]):
            template[key] = _placeholder(key)
    for position, tensor in enumerate(template["tensors"]):
        _factor_tensor(tensor, [graph["tensors"][position] for graph in graphs])
    for position, node in enumerate(template["nodes"]):
        prefix = f"node{position}__" if len(template["nodes"]) > 1 else ""
        _factor_node(node, [graph["nodes"][position] for graph in graphs], prefix, open_ended)
    return template


def _factor_tensor(shared: Json, tensors: Sequence[Json]) -> None:
    for key in list(shared):
        if key in PER_TENSOR:
            shared[key] = _placeholder(key)
        elif any(key not in t for t in tensors) or _varies([t[key] for t in tensors]):
            del shared[key]


def _factor_node(shared: Json, nodes: Sequence[Json], prefix: str, open_ended: bool) -> None:
    fields = [dict(_leaves(node)) for node in nodes]
    for path in fields[0]:
        is_open = open_ended and is_attribute(path[-1])
        if is_open or _varies([field[path] for field in fields]):
            section = shared
            for key in path[:-1]:
                section = section[key]
            section[path[-1]] = _placeholder(f"attributes.{prefix}{'__'.join(path)}")


def _collect(pattern: Any, value: Any, into: Json) -> None:
    """Give each placeholder in `pattern` what stands at its place in `value`."""
    if isinstance(pattern, dict) and isinstance(value, dict):
        for key in pattern:
            _collect(pattern[key], value.get(key), into)
    elif isinstance(pattern, list) and isinstance(value, list):
        for part, item in zip(pattern, value, strict=False):
            _collect(part, item, into)
    elif name := _placeholder_name(pattern):
        *sections, last = name.split(".")
        for section in sections:
            if not isinstance(into.get(section), dict):
                into[section] = {}
            into = into[section]
        into[last] = value


def _patch(shared: Json, tensor: Json) -> Json:
    changed = {
        key: value
        for key, value in tensor.items()
        if key not in PER_TENSOR
        and not _placeholder_name(shared.get(key))
        and (key not in shared or _varies([shared[key], value]))
    }
    patch = {"set": changed, "remove": [key for key in shared if key not in tensor]}
    return {action: keys for action, keys in patch.items() if keys}


def _leaves(value: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from (((key, *path), leaf) for path, leaf in _leaves(item))
        else:
            yield (key,), item


def _is_wiring(key: str) -> bool:
    names_tensors = key.endswith((PORT_SUFFIX, f"{PORT_SUFFIX}s")) and key != AXIS_KEY
    return key == "type" or names_tensors


def _varies(values: Sequence[Any]) -> bool:
    # As text, since Python holds 1, 1.0 and true equal, and a case's digest does not.
    return len({json.dumps(value, sort_keys=True) for value in values}) > 1


def _placeholder(name: str) -> str:
    return f"${{case.{name}}}"


def _placeholder_name(value: Any) -> str | None:
    match = PLACEHOLDER.fullmatch(value) if isinstance(value, str) else None
    return match[1] if match else None
