"""Upstream's method, on hipclaim's devices and cases. docs/reference/faults.md describes it."""

import multiprocessing
import os
from collections.abc import Generator, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import cast

import numpy as np
from msgspec import structs

from benchmarks.zoo.hunt import EMULATOR, Catch, opened_as
from hipclaim import Buffer, Declined, Device, Graph, Numerics, Plan, Tensor
from hipclaim.engine.device import Module
from hipclaim.graph.arrays import Values, rounded
from hipclaim.graph.tensor import strides_for
from hipclaim.ops.user.results import UNWRITTEN
from hipclaim.suite.case import Case
from hipclaim_reference import evaluate
from hipclaim_reference.gpu.structures import View
from hipclaim_reference.ragged import Packing
from hipclaim_runner.case.inputs import sources_for
from hipclaim_runner.case.kernels.tensors import fill
from hipclaim_runner.case.memory.arena import Ranges, occupied
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.ragged import move_rows, packing_of
from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.base import Backend, Schedule
from hipclaim_runner.devices.errors import DeviceError, DeviceFault
from hipclaim_runner.engines.loading import load_engine

# Each is both atol and rtol, for fp32, fp16 and bf16 outputs. A graph takes its nodes' largest.
TOLERANCES = {
    "Batchnorm": (4e-3, 4e-3, 8e-3),
    "BatchnormBackward": (2e-3, 4e-4, 3e-3),
    "ConvolutionFwd": (1e-5, 1e-1, 1e-1),
    "ConvolutionBwd": (8.5e-6, 2e-2, 2e-2),
    "ConvolutionWrw": (2e-4, 2e-1, 2e-1),
    "Matmul": (1e-5, 1e-2, 1e-2),
    "Pointwise": (1e-5, 1e-3, 1e-2),
    "Reduction": (1e-5, 1e-2, 5e-2),
    "RMSNorm": (4e-3, 4e-3, 8e-3),
    "Sdpa": (1e-5, 1e-2, 1e-2),
    "SdpaBackward": (1e-5, 1e-2, 1e-2),
    "ResampleFwd": (1e-5, 1e-3, 1e-2),
    "ResampleBwd": (1e-5, 1e-3, 1e-2),
    "Rope": (1e-5, 2e-3, 1e-2),
    "Softmax": (2e-5, 2e-3, 1e-2),
    **dict.fromkeys(("Topk", "Gather", "PagedCacheStore"), (0.0, 0.0, 0.0)),
    # This is its tolerance for any other node. It has no LRN.
    "BlockScaleDequantize": (1e-3, 1e-3, 1e-3),
    "LrnFwd": (1e-3, 1e-3, 1e-3),
    "LrnBwd": (1e-3, 1e-3, 1e-3),
    # Assumed to be Matmul's: no figure of its own was found for these.
    **dict.fromkeys(("CausalConv1d", "Gdn"), (1e-5, 1e-2, 1e-2)),
}
_COLUMNS = {"float": 0, "half": 1, "bfloat16": 2}
_ROOM_BYTES = 256 * 1024
_ALIGNMENT = 256
_SECONDS_FOR_A_CASE = 120
_RUNNING = "running"


def failures(
    engine: str,
    cases: Sequence[Case],
    claims: frozenset[str],
    device: str,
    arch: str | None,
    time_limit: float | None = None,
) -> Generator[Catch]:
    """Each case that the engine fails, up to the first crash."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    answers, their_end = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(their_end, engine, cases, claims, device, arch))
    child.start()
    their_end.close()
    try:
        for case in cases:
            # The process can end or stall before this only by the zoo's own fault, which raises.
            answer = answers.recv()
            if answer == _RUNNING:
                answer = _after_running(answers, case, time_limit or _SECONDS_FOR_A_CASE)
            if answer:
                yield answer
                if answer.outcome in ("crashed", "timed_out"):
                    return
    finally:
        child.kill()
        child.join()
        answers.close()


def _after_running(answers: Connection, case: Case, seconds: float) -> Catch | None:
    if not answers.poll(seconds):
        return Catch(case.test, "timed_out", f"no end after {seconds:g} s")
    try:
        return cast(Catch | None, answers.recv())
    except EOFError:
        return Catch(case.test, "crashed", "the process died")


class _Unchecked:
    """A device whose kernels are built without the host's checks, as a GPU has none."""

    def __init__(self, device: Backend) -> None:
        self._device = device
        self.kind, self.target, self.stream = device.kind, device.target, device.stream
        self.copy, self.fill = device.copy, device.fill

    def compile(
        self,
        source: Path | str,
        defines: Mapping[str, object] | None = None,
        include_dirs: Sequence[Path | str] = (),
        options: Sequence[str] = (),
    ) -> Module:
        on_host = self.kind == "host" and not self._device.is_emulated
        return self._device.compile(source, defines, include_dirs, options, trusted=on_host)


class _Roomy(PreparedDevice):
    """Its buffers have zeros on either side. The emulator takes those for part of the buffer."""

    _mapped: Ranges = ()

    def allocate(self, parts: Ranges) -> int:
        roomy = tuple((start, length + 2 * _ROOM_BYTES) for start, length in parts)
        region = self.arena.place(roomy, _ALIGNMENT, "start")
        for address, length in region.islands:
            self.device.set_bytes(address, 0, length)
        self._mapped += region.islands
        self.device.lend(self._mapped)
        return region.address + _ROOM_BYTES

    def free_all(self) -> None:
        self._mapped = ()
        self.device.lend(())
        self.arena.release()


def _serve(
    answers: Connection,
    engine_file: str,
    cases: Sequence[Case],
    claims: frozenset[str],
    kind: str,
    arch: str | None,
) -> None:
    if kind == EMULATOR:
        os.environ["HIPCLAIM_IGNORE"] = "races,unwritten"
    engine, prepared = load_engine(engine_file), _Roomy(open_device(*opened_as(kind, arch)))
    prepared.device.schedule = Schedule(shared_poison=0)
    device: Device = _Unchecked(prepared.device)
    for case in cases:
        try:
            engine.check(case.graph, device.target)
        except Declined as why:
            answers.send(Catch(case.test, "declined", str(why)) if case.test in claims else None)
            continue
        plan = engine.build(case.graph, device)
        wanted, views, packings = _prepare(prepared, case)
        answers.send(_RUNNING)
        try:
            _run(prepared, case.graph, plan, views, packings)
        except DeviceError as error:
            outcome = "crashed" if isinstance(error, DeviceFault) else "error"
            answers.send(Catch(case.test, outcome, str(error)))
            if outcome == "crashed":  # The device is lost.
                return
            continue
        wrong = _count_wrong(prepared, case.graph, wanted, views, packings)
        answers.send(Catch(case.test, "wrong", f"{wrong} elements") if wrong else None)


Placed = Mapping[int, tuple[int, View]]
Packings = Mapping[int, Packing]


def _prepare(prepared: _Roomy, case: Case) -> tuple[dict[int, Values], Placed, Packings]:
    """Random inputs and NaN outputs on the device, all dense; and the outputs that are wanted."""
    graph, sources = case.graph, sources_for(case, "own", None, Numerics())
    prepared.free_all()
    placed = {}
    for tensor in graph.stored:
        held = (
            structs.replace(tensor, strides=strides_for(tensor.dims)) if tensor.ragged else tensor
        )
        address = prepared.allocate(occupied(held))
        view = View.of(address, held.dtype, held.dims, held.strides).merged()
        placed[tensor.uid] = address, view
        if source := sources.get(tensor.uid):
            if isinstance(source.content, np.ndarray):
                source.generator.table = prepared.upload(source.content)
            fill(prepared, view, source.generator)
        else:
            unwritten = 0xFF if tensor.type.is_float else 0x7F
            for start, length in occupied(held):
                prepared.device.set_bytes(address + start, unwritten, length)
    prepared.device.synchronize()
    inputs = {uid: source.values() for uid, source in sources.items()}
    textures = {uid: source.texture for uid, source in sources.items()}
    results = evaluate.on_cpu(graph, inputs, textures, Numerics())
    packings = {t.uid: packing_of(t, graph, sources) for t in graph.stored if t.ragged}
    return {t.uid: _as_stored(results[t.uid].value, t) for t in graph.outputs}, placed, packings


def _as_stored(values: Values, tensor: Tensor) -> Values:
    """An integer that is to stay unwritten keeps the bytes that it was given."""
    if not tensor.type.is_float:
        values = np.where(values == UNWRITTEN, int("7F" * tensor.type.item_bytes, 16), values)
    return rounded(values, tensor.dtype).ravel()


def _run(prepared: _Roomy, graph: Graph, plan: Plan, placed: Placed, packings: Packings) -> None:
    buffers = {uid: Buffer(at, graph.tensors[uid].nbytes) for uid, (at, _) in placed.items()}
    for tensor in graph.inputs:
        if tensor.value is not None or tensor.runtime_scalar:
            address, view = placed[tensor.uid]
            value = (
                prepared.download(view, range(1)).item() if tensor.value is None else tensor.value
            )
            buffers[tensor.uid] = Buffer(address, tensor.nbytes, value)
    for uid, packing in packings.items():
        size = packing.buffer.nbytes
        buffers[uid] = Buffer(prepared.allocate(((0, size),)), size)
        move_rows(prepared, "pack", packing, buffers[uid].address, placed[uid][0], 0)
    nbytes = plan.workspace_bytes
    workspace = Buffer(prepared.allocate(((0, nbytes),)) if nbytes else 0, nbytes)
    try:
        plan.run(buffers, workspace)
        for uid, packing in packings.items():
            move_rows(prepared, "unpack", packing, buffers[uid].address, placed[uid][0], 0)
    finally:
        prepared.device.synchronize()


def _count_wrong(
    prepared: PreparedDevice,
    graph: Graph,
    wanted: Mapping[int, Values],
    placed: Placed,
    packings: Packings,
) -> int:
    wrong = 0
    for tensor in graph.outputs:
        got, want = prepared.download(placed[tensor.uid][1], range(tensor.size)), wanted[tensor.uid]
        with np.errstate(invalid="ignore"):
            close = np.abs(got - want) <= _tolerance(graph, tensor) * (1 + np.abs(want))
        is_wrong = ~(close & np.isfinite(got) & np.isfinite(want)).reshape(tensor.dims)
        if packing := packings.get(tensor.uid):
            batches = zip(is_wrong, packing.lengths, strict=True)
            wrong += sum(int(batch[:, :length].sum()) for batch, length in batches)
        else:
            wrong += int(is_wrong.sum())
    return wrong


def _tolerance(graph: Graph, output: Tensor) -> float:
    if not output.type.is_float:
        return 0.0
    column = _COLUMNS[output.dtype]
    return max(TOLERANCES[node.op.name][column] for node in graph.nodes if node.op)
