import pytest

from hipclaim import Declined
from hipclaim.authoring.ops.batchnorm import batchnorm_backward, batchnorm_training
from hipclaim.authoring.ops.rmsnorm import rmsnorm_backward
from hipclaim_engines.hip import Engine
from support.graphs import graph_of


@pytest.mark.parametrize(
    ("form", "port", "uid"),
    [
        (batchnorm_training, "peer_stats", [0]),
        (batchnorm_backward, "peer_stats", [0]),
        (rmsnorm_backward, "inv_rms", None),
    ],
)
def test_what_has_no_kernel_is_declined_by_name(host, form, port, uid):
    document = form((2, 3, 4, 5)).stored().graph
    Engine().check(graph_of(document), host.target)
    document["nodes"][0]["inputs"][f"{port}_tensor_uid"] = uid
    with pytest.raises(Declined, match=port):
        Engine().check(graph_of(document), host.target)
