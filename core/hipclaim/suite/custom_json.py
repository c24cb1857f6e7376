"""hipDNN's `CustomOp` node. A user's op takes those whose `custom_op_id` is its own default."""

from collections.abc import Mapping
from typing import Any

import msgspec

from hipclaim.graph.node import CUSTOM_TYPE, PORT_SUFFIX, Op
from hipclaim.graph.tensor import Tensor
from hipclaim.ops.registry import known_ops
from hipclaim.util.errors import FieldError
from hipclaim.util.schema import convert


class _CustomJson(msgspec.Struct):
    custom_op_id: str
    input_tensor_uids: list[int]
    output_tensor_uids: list[int]
    data: list[int] | None = None


def custom_id(op: Op) -> str | None:
    fields = msgspec.structs.fields(op.Attributes)
    return next((str(field.default) for field in fields if field.name == "custom_op_id"), None)


def with_ports(entry: dict[str, Any], where: str) -> tuple[Op | None, dict[str, Any]]:
    """Its op, and its JSON with a port for each listed uid. With no op, the ports are numbered."""
    node = convert(entry, _CustomJson, where)
    ops = [op for op in known_ops().values() if custom_id(op) == node.custom_op_id]
    if len(ops) > 1:
        raise FieldError(f"{where}.custom_op_id", f"both {ops[0].name} and {ops[1].name} have it")
    op, entry = next(iter(ops), None), dict(entry)
    for side in ("input", "output"):
        uids = entry.pop(key := f"{side}_tensor_uids")
        ports = getattr(op, f"{side}s") if op else [f"{side}_{at}" for at in range(len(uids))]
        least = len([port for port in ports if not op or port not in op.optional])
        if op and not least <= len(uids) <= len(ports):
            cause = f"has {len(uids)} uids, but {op.name}'s {side}s are {', '.join(ports)}"
            raise FieldError(f"{where}.{key}", cause)
        entry[f"{side}s"] = {
            port + PORT_SUFFIX: uid for port, uid in zip(ports, uids, strict=False)
        }
    if op and "data" not in op.Attributes.__struct_fields__ and entry.pop("data", None):
        cause = f"{op.name} must take these bytes: give its function the parameter data=()"
        raise FieldError(f"{where}.data", cause)
    return op, entry


def custom_fields(op: Op, ports: Mapping[str, Tensor], attrs: Mapping[str, Any]) -> dict[str, Any]:
    """What a node of this op has beside its name and its compute type."""
    values = msgspec.to_builtins(convert(attrs, op.Attributes, op.name))
    fields = {"type": CUSTOM_TYPE, **values, "data": list(values.get("data", ()))}
    for side, names in (("input", op.inputs), ("output", op.outputs)):
        used = tuple(port for port in names if port in ports)
        if used != names[: len(used)]:
            raise FieldError(
                op.name, f"a CustomOp lists its {side}s, so only the last may be absent"
            )
        fields[f"{side}_tensor_uids"] = [ports[port].uid for port in used]
    return fields
