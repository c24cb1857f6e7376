"""An engine in a hipDNN plug-in, called as hipDNN's backend calls it."""

import ctypes
from collections.abc import Iterable, Mapping
from ctypes import c_size_t, c_void_p
from typing import Any

import numpy as np

from hipclaim.engine.device import Buffer, Device, Target
from hipclaim.engine.plan import KnobValue, Numerics, Plan
from hipclaim.engine.supervision import Workspace
from hipclaim.graph.arrays import numpy_type
from hipclaim.graph.graph import Graph
from hipclaim.util.errors import Declined
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.engines.errors import EngineError, LibraryError
from hipclaim_runner.engines.plugin.api import Api, Data, DeviceBuffer
from hipclaim_runner.engines.plugin.graphs import FIRST_API, encode_graph, version_text
from hipclaim_runner.engines.plugin.knobs import Knobs, checked
from hipclaim_runner.engines.plugin.log import INFO, WARNING
from hipclaim_runner.engines.plugin.messages import decode, encode
from hipclaim_runner.engines.plugin.names import choose_engine
from hipclaim_runner.engines.shared_library import fit_to_device

_OVERRIDES = "hipdnnEnginePluginExecuteOpGraphWithOverrides"
_LONGEST_CAUSE = 300
# The numerical notes that say enough to widen a bound. The transforms are FFT and Winograd's.
_NARROW_SUMS, _NONDETERMINISTIC, _TRANSFORMS = 2, 4, {3, 5, 6, 7, 8}


class PluginEngine:
    def __init__(self, library: ctypes.CDLL, wanted: str | None, names: Iterable[str]) -> None:
        self._api = Api(library)
        self._id, self.name = choose_engine(self._api.ids, self._api.engine_name, names, wanted)
        self.knobs: Mapping[str, KnobValue] = {}  # For every graph, over those of `knobs_for`.
        self._handle = c_void_p()
        self._disguise = 0  # The bits to flip in a buffer's address.
        self._last: tuple[Graph, Data] | None = None
        # Each with its messages, which a plug-in may go on reading.
        self._contexts: list[tuple[c_void_p, Data, Data]] = []

    def open(self, device: Backend) -> None:
        try:
            self._disguise = fit_to_device(self._api.library, device)
            self._handle = self._api.create("Create")
            self._api.call("SetStream", self._handle, device.stream)
        except LibraryError as error:
            raise EngineError(self.name, "\n  ".join([str(error), *self._api.log.lines])) from None

    def close(self) -> None:
        self._api.call("Destroy", self._handle)

    def versions(self) -> dict[str, str]:
        return {
            self._api.text("GetName") or self.name: self._api.text("GetVersion"),
            "hipDNN plug-in API": version_text(self._api.version or FIRST_API),
        }

    def check(self, graph: Graph, target: Target) -> None:
        api = self._api
        api.log_from(INFO)
        api.log.lines.clear()
        message = self._message(graph)
        is_overridable = graph.to_dict().get("is_override_shape_enabled")
        if is_overridable and not hasattr(api.library, _OVERRIDES):
            raise Declined(f"is_override_shape_enabled needs {_OVERRIDES}, which is not exported")
        if self._id not in api.applicable_ids(self._handle, message):
            raise Declined(self._reason(list(api.log.lines)))

    def knobs_for(self, graph: Graph, configured: Mapping[str, KnobValue]) -> Knobs:
        """For a graph that it accepts. Raises `BadKnob`."""
        return checked({**configured, **self.knobs}, self._details(graph).get("knobs", []))

    def build(self, graph: Graph, device: Device, knobs: Knobs | None = None) -> Plan:
        api, handle, size = self._api, self._handle, c_size_t()
        notes = set(self._details(graph).get("numerical_notes", ()))
        settings = {"engine_id": self._id, "knobs": (knobs or Knobs()).settings()}
        config, message = Data.of(encode("EngineConfig", settings)), self._message(graph)
        # hipDNN builds no plan if this fails. The answer is only an estimate.
        api.call("GetWorkspaceSize", handle, config, message, size)
        context = api.create("CreateExecutionContext", handle, config, message)
        self._contexts.append((context, config, message))
        api.call("GetWorkspaceSizeFromExecutionContext", handle, context, size)
        last: _VariantPack | None = None

        def run(buffers: Mapping[int, Buffer], workspace: Buffer) -> None:
            nonlocal last
            if last is None or last.buffers is not buffers:  # A timed plan gets the same again.
                last = _VariantPack(graph, buffers, self._disguise)
            is_timed = isinstance(workspace, Workspace) and workspace.lender.poison is None
            api.log_from(WARNING if is_timed else INFO)
            address = workspace.address and workspace.address ^ self._disguise
            api.call("ExecuteOpGraph", handle, context, address, last.entries, len(last.entries))

        numerics = Numerics(
            narrow_partial_sums=_NARROW_SUMS in notes, transform=bool(_TRANSFORMS & notes)
        )
        return Plan(run, size.value, None, _NONDETERMINISTIC not in notes, numerics)

    def release_plans(self) -> None:
        """None of those built so far may be run again."""
        while self._contexts:
            kept = self._contexts.pop()
            self._api.call("DestroyExecutionContext", self._handle, kept[0])

    def _details(self, graph: Graph) -> dict[str, Any]:
        details = self._api.details(self._handle, self._id, self._message(graph))
        try:
            return decode("EngineDetails", details)
        except ValueError as error:
            raise LibraryError(f"GetEngineDetails gave {len(details)} bytes, and {error}") from None

    def _message(self, graph: Graph) -> Data:
        if self._last is None or self._last[0] is not graph:
            self._last = graph, Data.of(encode_graph(graph, self._api.version or FIRST_API))
        return self._last[1]

    def _reason(self, lines: list[str]) -> str:
        """No call gives one, but engines log it. All of a plug-in's are asked at once."""
        if not lines:
            return "the plug-in does not list it as applicable, and logs no reason"
        own = [line for line in lines if self.name in line or len(self._api.ids) == 1]
        cause = "; ".join(own) or f"not applicable, and the plug-in logs: {'; '.join(lines)}"
        if len(cause) > _LONGEST_CAUSE:
            cause = f"{cause[:_LONGEST_CAUSE]} ..."
        return "\n".join([cause, *(line for line in lines if line not in cause)])


class _VariantPack:
    """The buffers of one execution. A run-time scalar is in the host's memory."""

    def __init__(self, graph: Graph, buffers: Mapping[int, Buffer], disguise: int) -> None:
        self.buffers = buffers
        self._scalars: dict[int, Any] = {
            uid: np.array([buffer.value]).astype(numpy_type(graph.tensors[uid].dtype))
            for uid, buffer in buffers.items()
            if graph.tensors[uid].runtime_scalar and buffer.value is not None
        }
        addresses = {uid: buffer.address ^ disguise for uid, buffer in buffers.items()}
        addresses |= {uid: scalar.ctypes.data for uid, scalar in self._scalars.items()}
        entries = [DeviceBuffer(uid, address) for uid, address in sorted(addresses.items())]
        self.entries = (DeviceBuffer * len(entries))(*entries)
