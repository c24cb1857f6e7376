"""The dims of attention's scores, and of the ports that its optional features add."""

from hipclaim.graph.node import Dims, Node, require, require_dims
from hipclaim.graph.tensor import Tensor

PAGES = {"k": "page_table_k", "v": "page_table_v"}
TILE = 128  # A bit of a block mask stands for this many queries, and as many keys.
_SCALARS = (
    *("seed", "offset", "dropout_scale", "dropout_scale_inv"),
    *("descale_s", "scale_s", "scale_o", "amax_s", "amax_o"),
)


def score_dims(node: Node) -> Dims:
    """Batches, heads, queries and keys."""
    return (*node.ports["q"].dims[:3], _keys(node))


def _keys(node: Node) -> int:
    """Where both k and v are paged and no attribute says, it is inferred as hipDNN infers it."""
    ports = node.ports
    paged = [port for port, table in PAGES.items() if table in ports]
    if paged and (most := node.attrs["max_seq_len_kv"]) is not None:
        return int(most)
    known = [ports[port].dims[2] for port in PAGES if port not in paged]
    known += [ports[port].dims[-1] for port in ("attn_mask", "rng_dump") if port in ports]
    return known[0] if known else min(_reach(node, port) for port in paged)


def _reach(node: Node, port: str) -> int:
    """The most keys that a sequence's pages can hold."""
    table = node.ports[PAGES[port]]
    return table.size // table.dims[0] * node.ports[port].dims[2]


def check_features(node: Node) -> None:
    ports = node.ports
    batches, heads, queries, keys = dims = score_dims(node)
    require(keys > 0, "max_seq_len_kv", f"must be positive, not {keys}")
    for port, name in PAGES.items():
        if table := ports.get(name):
            require("seq_len_kv" in ports, name, "needs seq_len_q and seq_len_kv")
            require(table.dtype in ("int32", "int64"), name, f"must be int32, not {table.dtype}")
            require_dims(name, table, (batches, 1, table.size // table.dims[0], 1))
            reach = _reach(node, port)
            require(reach >= keys, name, f"its pages hold {reach} of the {keys} keys")
    wanted = {"sink_token": (1, heads, 1, 1), "rng_dump": dims}
    if mask := ports.get("block_mask"):
        is_bits = mask.dtype in ("uint8", "int32")
        require(is_bits, "block_mask", f"must be uint8 or int32, not {mask.dtype}")
        words = -(-keys // (mask.type.bits * TILE))
        wanted["block_mask"] = (batches, heads, -(-queries // TILE), words)
    for port, tensor in ports.items():
        if port in wanted:
            require_dims(port, tensor, wanted[port])
        elif port in _SCALARS:
            require_dims(port, tensor, (1,) * len(tensor.dims))
        elif port == "dropout_mask":
            require_dims(port, tensor, (*_broadcast(tensor, dims[:2]), queries, keys))
        elif port.startswith("descale_") and tensor.size > 1:
            is_of_q = port == "descale_q"
            own = ports["k" if is_of_q and tensor.dims[1:2] != (heads,) else port[-1]].dims[1]
            require_dims(port, tensor, _broadcast(tensor, (batches, own, dims[3 - is_of_q], 1)))


def _broadcast(tensor: Tensor, full: Dims) -> Dims:
    """These dims, but 1 where the tensor has 1."""
    return tuple(1 if tensor.dims[at : at + 1] == (1,) else size for at, size in enumerate(full))
