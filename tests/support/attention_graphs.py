"""Attention graphs for tests."""

from hipclaim.authoring.ops.attention import attention
from support.graphs import graph_of, single
from support.references import FLOATS, any_strides, pick, sizes

OPS = ("Sdpa", "SdpaBackward")


def attention_graph(op, q, keys=None, stored="", **options):
    return graph_of(attention(op, q, keys, **options).stored(stored).graph)


def random_attention(random, op, dtypes=FLOATS):
    batches, queries, keys = int(random.integers(1, 4)), *sizes(random, 2, 1, 9)
    q = (batches, 6, queries, int(random.integers(1, 7)))
    mask = tuple(pick(random, (1, size)) for size in (*q[:3], keys))[random.integers(4) :]
    options = {
        "k_heads": (1, 2, 3, 6),
        "v_heads": (1, 2, 3, 6),
        "v_size": (1, 3, 5),
        "scale": ("usual", None, -0.5),
        "scale_as": (None, None, "tensor", "baked"),
        "causal": (False, True),
        "left": (None, None, -1, 1, 3),
        "right": (None, None, -1, 0, 2),
        "bottom_right": (False, True),
        "mask": (None, mask),
        "lengths": (False, True),
        "stats": (True, True, False),
    }
    chosen = {name: pick(random, of) for name, of in options.items()}
    problem = attention(op, q, keys, dbias=op == "SdpaBackward" and bool(chosen["mask"]), **chosen)
    dtype = pick(random, dtypes)
    ports = {
        port: any_strides(random, uid, port, each.dims, each.dtype or dtype, value=each.value)
        for uid, (port, each) in enumerate(problem.operands.items())
    }
    return graph_of(single(op, ports, problem.steps[0].attrs))
