"""A product of matrices for each expert's rows, and its gradient for the weights."""

from itertools import pairwise
from typing import Any, Literal

from hipclaim.graph.node import Dims, Node, require, require_shapes
from hipclaim.ops.user.domains import Domain
from hipclaim.ops.user.results import unwritten
from hipclaim.ops.user.stock import StockOp, stock_op


class Grouped(StockOp):
    def work(self, node: Node) -> int:
        rows = node.ports.get("output") or node.ports["doutput"]
        return rows.size * node.ports["token"].dims[2]


def _has_end(offsets: int, experts: int) -> bool:
    """One offset more than the groups says where the last of them ends."""
    return offsets % experts == 1


def _groups(offsets: Any, rows: int, has_end: bool) -> list[slice]:
    ends = offsets.ravel().tolist() + [rows] * (not has_end)
    if ends[0] < 0 or ends[-1] > rows or ends != sorted(ends):
        raise ValueError(f"first_token_offset must rise, and stay from 0 to {rows}")
    return [slice(start, end) for start, end in pairwise(ends)]


def _offsets(
    rng: Any, first_token_offset: Dims, token: Dims, token_index: Dims | None = None
) -> Any:
    """About a quarter of the groups have no row."""
    import numpy as np

    count, rows = first_token_offset[0], (token_index or token)[1]
    shares = rng.random(count) * (rng.random(count) > 1 / 4)
    shares[rng.integers(count)] += 1 / 2
    sizes = rng.multinomial(rows, shares / shares.sum())
    return (np.cumsum(sizes) - sizes).reshape(first_token_offset)


def _choices(token_index: Dims, top_k: int) -> Any:
    """The same on every fill, since `token_index` is drawn to suit it."""
    import numpy as np

    return np.random.default_rng(0).permutation(token_index[1]).reshape(token_index) % top_k


def _tokens(rng: Any, token: Dims, token_index: Dims, top_k: int) -> Any:
    """No two scattered rows may meet."""
    tokens = rng.integers(0, token[1], token_index)
    for choice in range(top_k):
        is_chosen = _choices(token_index, top_k) == choice
        tokens[is_chosen] = rng.permutation(is_chosen.sum())
    return tokens


def _check_rows(token: Dims, first_token_offset: Dims) -> None:
    require(len(token) == 3 and token[0] == 1, "token", f"must be [1, rows, K], not {list(token)}")
    require_shapes(first_token_offset=(first_token_offset, (first_token_offset[0], 1, 1)))


def _output(
    token: Dims,
    weight: Dims,
    first_token_offset: Dims,
    token_index: Dims | None,
    token_ks: Dims | None,
    mode: str,
    top_k: int,
) -> Dims:
    _check_rows(token, first_token_offset)
    require_shapes(weight=(weight, (weight[0], token[2], weight[-1])))
    experts, scatters = weight[0], mode == "scatter"
    cause = f"needs a multiple of the {experts} experts, or one more, not {first_token_offset[0]}"
    require(first_token_offset[0] % experts <= 1, "first_token_offset", cause)
    for name, given, wanted in (
        ("token_index", token_index, mode != "none"),
        ("token_ks", token_ks, scatters),
        ("top_k", top_k, scatters),
    ):
        require(
            bool(given) == wanted, name, f"the mode {mode} {'needs' if wanted else 'forbids'} it"
        )
    require(0 <= top_k <= experts, "top_k", f"must be from 1 to the {experts} experts, not {top_k}")
    rows = max(token_index) if token_index and not scatters else token[1]
    require_shapes(token_index=(token_index, (1, rows, 1)), token_ks=(token_ks, (1, rows, 1)))
    return 1, rows, weight[2]


@stock_op(
    "MoeGroupedMatmul",
    base=Grouped,
    outputs="output",
    rules=_output,
    shapes=_output,
    domains={
        "first_token_offset": Domain.drawn(_offsets),
        "token_index": Domain.drawn(_tokens),
        "token_ks": Domain.drawn(_choices),
    },
    types=dict.fromkeys(("first_token_offset", "token_index", "token_ks"), "int32"),
)
def moe_grouped_matmul(
    token: Any,
    weight: Any,
    first_token_offset: Any,
    token_index: Any = None,
    token_ks: Any = None,
    *,
    mode: Literal["none", "gather", "scatter"] = "none",
    top_k: int = 0,
) -> Any:
    import numpy as np

    rows = np.arange((token if token_index is None else token_index).shape[1])
    sources = token_index.ravel() if mode == "gather" else rows
    targets = (token_index * top_k + token_ks).ravel() if mode == "scatter" else rows
    has_end = _has_end(len(first_token_offset), len(weight))
    output, writes = np.zeros((len(rows), weight.shape[2])), np.zeros(len(rows), int)
    for at, group in enumerate(_groups(first_token_offset, len(rows), has_end)):
        output[targets[group]] = token[0, sources[group]] @ weight[at % len(weight)]
        np.add.at(writes, targets[group], 1)
        if (np.minimum(sources[group], targets[group]) < 0).any() or writes.max() > 1:
            raise ValueError(
                "token_index and token_ks must name rows that exist, and write each once"
            )
    return unwritten(output[None], where=(writes[:, None] == 0) & has_end)


def _dweight(doutput: Dims, token: Dims, first_token_offset: Dims) -> Dims:
    _check_rows(token, first_token_offset)
    require_shapes(doutput=(doutput, (1, token[1], doutput[-1])))
    return first_token_offset[0], token[2], doutput[2]


@stock_op(
    "MoeGroupedMatmulBwd",
    base=Grouped,
    outputs="dweight",
    rules=_dweight,
    shapes=_dweight,
    domains={"first_token_offset": Domain.drawn(_offsets)},
    types={"first_token_offset": "int32"},
)
def moe_grouped_matmul_bwd(doutput: Any, token: Any, first_token_offset: Any) -> Any:
    import numpy as np

    groups = _groups(first_token_offset, token.shape[1], has_end=False)
    return np.stack([token[0, group].T @ doutput[0, group] for group in groups])


OPS = (moe_grouped_matmul, moe_grouped_matmul_bwd)
