"""Writing tokens' keys or values into their slots of a paged cache, which keeps all else."""

from math import prod
from typing import Any

from hipclaim.graph.node import Dims, require
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.stock import stock_op


def _rules(x: Dims, slot_mapping: Dims, container: Dims, scale: Dims | None) -> None:
    require(len(x) in (3, 4), "x", "dims must be [T, H, D] or [B, H, S, D]")
    tokens = x[:-1:2]
    cause = f"dims are {list(slot_mapping)}, but must be {list(tokens)}"
    require(slot_mapping == tokens, "slot_mapping", cause)
    cause = f"dims are {list(container)}, but must be [blocks, {x[1]}, block size, {x[-1]}]"
    require(len(container) == 4 and container[1::2] == (x[1], x[-1]), "container", cause)
    require(prod(scale or ()) == 1, "scale", "must have one element")


def _slots(container: Dims) -> int:
    return container[0] * container[2]


@stock_op(
    "PagedCacheStore",
    outputs="container",
    rules=_rules,
    shapes=lambda container: container,
    domains={
        "slot_mapping": Domain.slots(_slots, lowest=lambda container: -_slots(container)),
        "scale": (0.5, 2),
    },
    types={"scale": "float"},
    features={"batched": lambda x: len(x) == 4},
)
def paged_cache_store(x: Any, slot_mapping: Any, container: Any, scale: Any = None) -> None:
    import numpy as np

    is_stored = slot_mapping >= 0
    slots, tokens = slot_mapping[is_stored], np.moveaxis(x, 1, -2)[is_stored]
    if np.unique(slots).size < slots.size:
        raise ValueError("two tokens have the same slot")
    block, place = np.divmod(slots, container.shape[2])
    container[block, :, place] = tokens if scale is None else tokens * scale.reshape(())


OPS = (paged_cache_store,)
