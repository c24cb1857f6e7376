"""Writing tokens into a paged cache."""

from msgspec.structs import replace

from hipclaim import Device, Node, Plan, Target
from hipclaim_engines.hip.calls import plan_of
from hipclaim_engines.hip.elements import check_floats, check_indices
from hipclaim_engines.hip.encoding import FP8, encoding_of
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix import Operand, rows_of

NODE_TYPES = ("PagedCacheStoreAttributes",)
IN_PLACE = True


def check(node: Node, target: Target) -> None:
    is_narrow = node.ports["container"].dtype in FP8
    check_floats(node, but=["slot_mapping", *["container"] * is_narrow])
    check_indices(node, ["slot_mapping"])


def build(node: Node, device: Device) -> Plan:
    x, slots, cache = (node.ports[port] for port in ("x", "slot_mapping", "container"))
    operands = [
        Operand(x, x.dims, [0, 2][: len(slots.dims)]),
        Operand(slots, slots.dims, []),
        rows_of(node.ports.get("scale")),
        Operand(replace(cache, dtype="int8"), cache.dims, [0, 2]),  # Its encoding has its type.
    ]
    sizes = [x.size, x.size // slots.size, cache.dims[0] * cache.dims[2]]
    store = Kernels(device, __file__).over("store_tokens", x.size)
    return plan_of((store, [*operands, encoding_of(cache), *sizes]))
