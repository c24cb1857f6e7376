"""The buffers as a plan gets them: each knows its device and its tensor, and so speaks DLPack."""

from collections.abc import Mapping

from msgspec import structs

from hipclaim.engine.device import Buffer
from hipclaim.engine.plan import Run
from hipclaim.engine.supervision import Workspace
from hipclaim.graph.graph import Graph
from hipclaim.graph.tensor import Tensor
from hipclaim_runner.case.prepared_device import PreparedDevice


def handing_over(run: Run, graph: Graph, prepared: PreparedDevice) -> Run:
    device, tensors = prepared.device, graph.tensors
    # A timed plan gets the same buffers again and again, and must not pay for this each time.
    last: tuple[Mapping[int, Buffer], dict[int, Buffer], Workspace] | None = None

    def held(uid: int, buffer: Buffer) -> Tensor:
        """No strides describe a ragged tensor, so its buffer is a vector."""
        if not (tensor := tensors[uid]).ragged:
            return tensor
        return structs.replace(
            tensor, dims=(buffer.nbytes // tensor.type.item_bytes,), strides=(1,)
        )

    def run_on(buffers: Mapping[int, Buffer], workspace: Buffer) -> object:
        nonlocal last
        if last is None or last[0] is not buffers:
            given = {
                uid: Buffer(b.address, b.nbytes, b.value, _owner=device, _tensor=held(uid, b))
                for uid, b in buffers.items()
            }
            address, nbytes = workspace.address, workspace.nbytes
            last = buffers, given, Workspace(address, nbytes, _owner=device, lender=prepared.loans)
        return run(last[1], last[2])

    return run_on
