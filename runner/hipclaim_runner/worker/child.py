"""The worker itself: the only process that loads a driver or an engine."""

import faulthandler
import gc
import os
import traceback
from contextlib import nullcontext, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from hipclaim.claims.findings import Finding, FindingKind, Phase
from hipclaim.claims.report import Result, names_stand_in
from hipclaim.claims.verdict import Outcome
from hipclaim.engine.naming import library_in
from hipclaim.engine.plan import Engine
from hipclaim.ops.registry import known_ops
from hipclaim.util.errors import HipclaimError
from hipclaim.util.time_limits import leave_limits_to_owner
from hipclaim_runner.case.blame import Stage
from hipclaim_runner.case.case import answer
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.solving import why_unknown
from hipclaim_runner.devices import OFFLINE, has_gpus, head_start, open_device
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.compile import rocm
from hipclaim_runner.devices.discovery import Placement, place
from hipclaim_runner.devices.errors import DeviceUnavailable
from hipclaim_runner.devices.triton import stand_in_for_gpu
from hipclaim_runner.engines.hip_runtime import refuse_other_targets
from hipclaim_runner.engines.loading import (
    arch_of,
    close_engine,
    load_engine,
    open_engine,
    versions_of,
)
from hipclaim_runner.worker.board import StageBoard
from hipclaim_runner.worker.gpu_lock import SECONDS_BETWEEN_TRIES, GpuLock
from hipclaim_runner.worker.leaks import Leaks
from hipclaim_runner.worker.messages import (
    MAY_BE_FOR_WANT,
    CloseEngine,
    Enclosed,
    FindSolver,
    Identity,
    Last,
    Spec,
    WorkerError,
)


def serve(channel: Connection, board: StageBoard) -> None:
    """Answer a `Spec` with an `Identity` or an error, and then each request.

    If there are GPUs to choose from or to share, the answer is a `Placement`, for a second `Spec`
    to bring back. That goes to the next worker if some are to be hidden, since this one saw them.
    """
    faulthandler.enable(all_threads=False)
    leave_limits_to_owner()
    try:
        _serve(channel, board)
    except BaseException:
        traceback.print_exc()
        os._exit(1)  # A thread of the engine's must not keep a broken worker alive.


def _serve(channel: Connection, board: StageBoard) -> None:
    spec: Spec = channel.recv()
    engine, gpu_lock = None, None
    try:
        if spec.placement:
            spec.placement.apply(spec.device)
        # An engine may bring its own HIP runtime, as PyTorch does, which the device must then take.
        if spec.engine and spec.device == "amd" and (not spec.is_guess or rocm.has_driver()):
            engine = _load_early(spec, board)
        placement = spec.placement or _place(spec)
        if placement and not spec.placement and (placement.hides_others or placement.sharers > 1):
            channel.send(placement)
            if placement.hides_others:
                return
            spec = channel.recv()  # Once the owner has its turn.
        if placement and placement.sharers > 1:
            gpu_lock = GpuLock(spec.device, placement.gpu)
            gpu_lock.move_in()
        # A compiled library is promised a current context, even as it is asked for its name.
        may_go_ahead = spec.device == head_start.KIND and not gpu_lock
        if spec.engine and may_go_ahead and not library_in(spec.engine):
            head_start.begin()
            engine = _load_early(spec, board)
        with gpu_lock.turn_to_open(spec.seat.number) if gpu_lock else nullcontext():
            device = open_device(spec.device, spec.arch, spec.platform)
        stand_in_for_gpu(device)
        if spec.is_guess and names_stand_in(device.weakened):
            raise DeviceUnavailable(f"its runtime is {device.name}; only --device amd takes that")
        identity = replace(_identity_of(device), gpus=placement.gpus if placement else 1)
    except (HipclaimError, OSError) as error:
        channel.send(error if isinstance(error, WorkerError) else DeviceUnavailable(str(error)))
        return
    if spec.engine is None:
        channel.send(identity)
        _serve_jobs(channel, board, PreparedDevice(device))
        device.close()
        return
    try:
        engine = engine or _load(spec, board)
        board.post(Stage(f"opening engine {spec.engine}", Phase.OPEN))
        _open(engine, device)
        if device.kind == "amd":
            rocm.refuse_second_runtime()
        elif device.kind != OFFLINE:
            refuse_other_targets(device.target.arch, device.is_emulated)
        device.settle()
        board.post(Stage(f"asking engine {spec.engine} for its arch", Phase.OPEN))
        identity = identity.named(arch_of(engine, device.target), device.is_emulated)
        identity = replace(identity, engine=str(engine.name))
        board.post(Stage(f"asking engine {spec.engine} for its versions", Phase.OPEN))
        identity = replace(identity, versions=versions_of(engine) | identity.versions)
        # Now, since a slow import must not count against a case.
        board.post(Stage("loading the suite's own ops", Phase.OPEN))
        known_ops()
        gc.freeze()  # What has been imported is no garbage.
        prepared = PreparedDevice(device, placement.sharers if placement else 1)
    except HipclaimError as error:
        channel.send(WorkerError(str(error)))
        return
    leaks = Leaks(spec.seat.count)
    device.keep_within(leaks.memory_share)
    channel.send(identity)
    _serve_cases(channel, board, gpu_lock, engine, prepared, leaks)


def _place(spec: Spec) -> Placement | None:
    if has_gpus(spec.device):
        return place(spec.device, spec.arch, spec.gpus, spec.seat)
    if spec.gpus:
        raise DeviceUnavailable("--gpu was given, and it is no GPU")
    return None


def _serve_cases(
    channel: Connection,
    board: StageBoard,
    gpu_lock: GpuLock | None,
    engine: Engine,
    prepared: PreparedDevice,
    leaks: Leaks,
) -> None:
    folder, suspicions = os.open(os.curdir, getattr(os, "O_PATH", 0)), board.place_for_suspicions()
    is_closed = False
    while request := _next_request(channel, gpu_lock):
        if isinstance(request, FindSolver):
            channel.send(why_unknown(engine, request.name))
            continue
        prepared.device.watch(suspicions)
        if isinstance(request, CloseEngine):
            board.post(Stage("calling hipdnnEnginePluginDestroy after this case", Phase.RUN))
            channel.send(is_closed := close_engine(engine))
            continue
        try:
            if isinstance(request, Enclosed):
                reply = request.answered(prepared, board.post)
            else:
                reply = answer(request, engine, prepared, board.post)
        except Exception as error:
            if not (hints := leaks.hints()):
                raise
            cause = Finding(FindingKind.NO_JUDGE, f"hipclaim's own code failed: {error}")
            channel.send(Last(Result(outcome=Outcome.UNVERIFIABLE, findings=(cause, *hints))))
            return
        if isinstance(reply, Result) and reply.outcome in MAY_BE_FOR_WANT:
            reply = reply.with_findings(*leaks.hints())
        crashed = isinstance(reply, Result) and reply.outcome is Outcome.CRASHED
        is_last = crashed or isinstance(reply, Last)
        if is_last or not _goes_back_to(folder) or leaks.wear_out_worker():
            channel.send(reply if isinstance(reply, Last) else Last(reply))
            return
        channel.send(reply)
    if not is_closed:
        close_engine(engine)
    if prepared.kind != "nvidia":  # Its driver frees all sooner at the exit than piece by piece.
        prepared.close()
        prepared.device.close()


def _goes_back_to(folder: int) -> bool:
    """An engine may change the current folder, and even close our descriptor."""
    with suppress(OSError):
        os.fchdir(folder)
        return True
    return False


def _next_request(channel: Connection, gpu_lock: GpuLock | None) -> Any:
    while gpu_lock and not channel.poll(SECONDS_BETWEEN_TRIES):
        if gpu_lock.must_leave():
            os._exit(0)  # At once: a thread of the engine's must not keep the memory.
    return channel.recv()


def _load(spec: Spec, board: StageBoard) -> Engine:
    assert spec.engine is not None
    board.post(Stage(f"loading engine {spec.engine}", Phase.OPEN))
    gc.disable()  # Imports make little garbage, and PyTorch's would be searched again and again.
    try:
        return load_engine(spec.engine, dict(spec.knobs), spec.suite)
    finally:
        gc.freeze()
        gc.enable()


def _load_early(spec: Spec, board: StageBoard) -> Engine:
    """Before the device is open. Its failure is no reason for `auto` to try another device."""
    try:
        engine = _load(spec, board)
    except HipclaimError as error:
        raise WorkerError(str(error)) from None
    board.post(Stage("opening the device"))
    return engine


def _open(engine: Engine, device: Backend) -> None:
    try:
        open_engine(engine, device)
    except HipclaimError as error:
        if device.kind != OFFLINE:
            raise
        raise WorkerError(
            f"{engine.name} does not open offline, where there is a compiler and no GPU. "
            f"An engine that calls a compiled library needs --device amd.\n{error}"
        ) from error


def _serve_jobs(channel: Connection, board: StageBoard, prepared: PreparedDevice) -> None:
    while job := channel.recv():
        try:
            channel.send(job(prepared, board.post))
        except HipclaimError as error:
            channel.send(error)
    prepared.close()


def _identity_of(device: Backend) -> Identity:
    return Identity(
        kind=device.kind,
        device=device.name,
        target=device.target,
        arch=device.target.arch,
        weakened=device.weakened,
        versions=device.versions(),
        memory_bytes=device.memory_bytes,
    ).named(device.target.arch, device.is_emulated)
