"""Putting a case into a sweep that is there already, whoever wrote its template."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hipclaim.authoring.problem import Draft
from hipclaim.authoring.sweep import Json, case_entry, is_attribute
from hipclaim.graph.graph import Graph
from hipclaim.graph.identity import RAGGED_OFFSETS, problem_key, uids_by_role
from hipclaim.graph.node import SECTIONS
from hipclaim.suite.graph_json import parse_graph
from hipclaim.suite.memory_rules import with_uids
from hipclaim.suite.node_json import sections_of
from hipclaim.suite.template import Template, TensorPatch
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import convert

# Some templates spell these out, and some leave them out.
_TENSOR_DEFAULTS = {
    "alignment": 16,
    "is_runtime_pass_by_value": False,
    "ragged_offset_multiplier": 1,
}


def fitted(draft: Draft, template: Json, sample: Graph) -> Draft | None:
    """The draft in the template's uids and names, if the template can give just that problem.

    `sample` is a case of the sweep, with the draft's wiring.
    """
    listed = template["tensors"]
    if not isinstance(listed, list) or not all(_has_own_uid(tensor) for tensor in listed):
        return None
    graph = parse_graph(draft.graph)
    uids = dict(zip(uids_by_role(graph), uids_by_role(sample), strict=True))
    metadata = draft.metadata | with_uids(draft.metadata, uids)
    if recipes := metadata.get("inputs"):
        metadata["inputs"] = {str(uids[int(uid)]): recipe for uid, recipe in recipes.items()}
    data = {uids[uid]: content for uid, content in draft.data.items()}
    before = {uids[uid]: content for uid, content in draft.before.items()}
    document = _in_style_of(sample, graph, uids, template)
    restyled = replace(draft, graph=document, metadata=metadata, data=data, before=before)
    entry = case_entry(template, restyled)
    absent = entry.get("absent_tensors", ())
    if absent and "golden" in entry:
        return None
    try:
        patches = [convert(patch, TensorPatch) for patch in entry.get("tensor_patches", ())]
        expanded = parse_graph(Template(template).without(absent).expand(entry["values"], patches))
    except FieldError:
        return None
    return restyled if problem_key(expanded) == problem_key(graph) else None


def _has_own_uid(tensor: Any) -> bool:
    return isinstance(tensor, dict) and type(tensor.get("uid")) is int


def _in_style_of(sample: Graph, graph: Graph, uids: Mapping[int, int], template: Json) -> Json:
    """The sample's keys, uids and names, with the graph's values."""
    own, styled = graph.to_dict(), sample.to_dict()
    styled |= {"is_override_shape_enabled": False} | {
        key: value for key, value in own.items() if key != "nodes"
    }
    for node, written, parsed in zip(styled["nodes"], own["nodes"], graph.nodes, strict=True):
        fields = {key: value for part in sections_of(written) for key, value in part.items()}
        fields |= parsed.attrs if parsed.op else {}  # With defaults, and no type left unset.
        for part in sections_of(node):
            part |= {k: fields.get(k) for k in part if k not in SECTIONS and is_attribute(k)}
    shared = {tensor["uid"]: tensor for tensor in template["tensors"]}
    for tensor in styled["tensors"]:
        uid = uids[tensor["uid"]]
        dtype = graph.tensors[tensor["uid"]].dtype
        tensor |= {"uid": uid, "name": sample.tensors[uid].name, "data_type": dtype}
        if tensor.get(RAGGED_OFFSETS) in uids:
            tensor[RAGGED_OFFSETS] = uids[tensor[RAGGED_OFFSETS]]
        for key, default in _TENSOR_DEFAULTS.items():
            if key in shared[uid]:
                tensor.setdefault(key, default)
            elif tensor.get(key) == default:
                del tensor[key]
    return styled
