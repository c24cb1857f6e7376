import pytest

from hipclaim.suite.graph_json import parse_graph
from support.graphs import single, tensor

X = (2, 3, 4, 5)
CHANNELS = (1, 3, 1, 1)
TRAINING = {"x": X, "y": X, "scale": CHANNELS, "bias": CHANNELS, "epsilon": (1,)}
BACKWARD = {"x": X, "dy": X, "dx": X} | dict.fromkeys(("scale", "dscale", "dbias"), CHANNELS)
RUNNING = {
    f"{when}_running_{what}": CHANNELS for when in ("prev", "next") for what in ("mean", "variance")
}
LAYERNORM = TRAINING | {"scale": (1, 1, 4, 5), "bias": (4, 5), "mean": (2, 3, 1, 1)}
RMSNORM = {"x": X, "y": X, "epsilon": (1, 1, 1, 1)}
LAST_TWO = {"normalized_dim_count": 2}


def graph(op, dims, attrs=None):
    ports = {port: tensor(uid, port, dims[port]) for uid, port in enumerate(dims)}
    return parse_graph(single(op, ports, attrs or {}))


@pytest.mark.parametrize(
    ("op", "dims", "attrs", "matrix"),
    [
        ("Batchnorm", TRAINING | {"scale": (3, 1), "bias": (3,)}, {}, (3, 40)),
        ("Batchnorm", TRAINING | RUNNING | {"momentum": (1,)}, {}, (3, 40)),
        ("BatchnormBackward", BACKWARD, {}, (3, 40)),
        ("Layernorm", LAYERNORM, LAST_TWO, (6, 20)),
        ("RMSNorm", RMSNORM | {"scale": (1, 1, 4, 5)}, {}, (6, 20)),
        ("RMSNorm", RMSNORM | {"scale": (1, 3, 4, 5)}, {}, (2, 60)),
        ("RMSNorm", RMSNORM | dict.fromkeys(("x", "y", "scale"), (1, 3, 4)), {}, (1, 12)),
    ],
)
def test_a_valid_norm_is_a_matrix_with_catalogued_options(op, dims, attrs, matrix):
    valid = graph(op, dims, attrs)
    [node] = valid.nodes
    assert valid.contradiction() is None
    assert node.op.matrix(node) == matrix
    assert all(value in node.op.catalogue[axis] for axis, value in node.op.options(node))


@pytest.mark.parametrize(
    ("op", "dims", "attrs", "cause"),
    [
        ("Batchnorm", TRAINING | {"y": (2, 3, 5, 4)}, {}, "y: dims are"),
        ("Batchnorm", TRAINING | {"scale": (1, 1, 3, 1)}, {}, "must be [1, 3, 1, 1]"),
        ("Batchnorm", TRAINING | {"epsilon": (3,)}, {}, "epsilon: dims are"),
        ("Batchnorm", TRAINING | RUNNING, {}, "momentum: is missing"),
        ("Batchnorm", TRAINING | {"prev_running_mean": CHANNELS}, {}, "variance: is missing"),
        ("BatchnormBackward", BACKWARD | {"mean": CHANNELS}, {}, "inv_variance: is missing"),
        ("Layernorm", LAYERNORM, {"normalized_dim_count": 5}, "must be 1 to 4"),
        ("Layernorm", LAYERNORM | {"bias": (5, 4)}, LAST_TWO, "bias: dims are"),
        ("RMSNorm", RMSNORM | {"scale": CHANNELS}, {}, "must end as x's do"),
        ("RMSNorm", RMSNORM | {"scale": X}, {}, "must be [1, 3, 4, 5]"),
    ],
)
def test_a_contradiction_is_named(op, dims, attrs, cause):
    assert cause in graph(op, dims, attrs).contradiction()
