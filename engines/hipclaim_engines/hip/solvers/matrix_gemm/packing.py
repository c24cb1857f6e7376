"""The product reads channels 16 bytes at a time. Other tensors are first copied so that it can."""

import ctypes
from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd, prod
from pathlib import Path

import msgspec

from hipclaim import Device, Tensor
from hipclaim_engines.hip.axes import axes_of
from hipclaim_engines.hip.calls import Call, Workspace
from hipclaim_engines.hip.launch import Kernels
from hipclaim_engines.hip.matrix_cores import CHUNK_BYTES
from hipclaim_engines.hip.solvers.implicit_gemm.spaces import Planes
from hipclaim_engines.hip.solvers.matrix_gemm.walks import (
    CHUNK_SIZE,
    Divisor,
    Walk,
    in_whole_chunks,
)

AROUND_SOURCE = Path(__file__).with_name("around.hip")


class _Unpacked(ctypes.Structure):
    _fields_ = (
        ("pixels", Walk),
        *((name, Divisor) for name in ("together", "pixel_count", "group_chunks")),
        *((name, ctypes.c_uint32) for name in ("chunks", "channels", "channel_stride")),
    )


@dataclass(frozen=True)
class Channels:
    """x, w or y, whose second dim holds this many groups: one for w."""

    tensor: Tensor
    groups: int

    @cached_property
    def in_chunks(self) -> bool:
        outer, (channels, stride), *spatial = axes_of(self.tensor)
        steps = (channels // self.groups, *(step for _, step in (outer, *spatial)))
        is_aligned = self.tensor.alignment >= CHUNK_BYTES
        return stride == 1 and is_aligned and all(step % CHUNK_SIZE == 0 for step in steps)

    @property
    def padded(self) -> int:
        """A group's."""
        return in_whole_chunks(self.tensor.dims[1] // self.groups)

    @cached_property
    def copy_bytes(self) -> int:
        pixels = self.tensor.size // self.tensor.dims[1]
        return 0 if self.in_chunks else 2 * pixels * self.groups * self.padded

    def as_read(self) -> Tensor:
        """With the strides of its copy, if it has one. `planes` places that copy's groups."""
        if self.in_chunks:
            return self.tensor
        spatial, pixel = self.tensor.dims[2:], self.groups * self.padded
        outer, *inner = (pixel * prod(spatial[axis:]) for axis in range(len(spatial) + 1))
        return msgspec.structs.replace(self.tensor, strides=(outer, 1, *inner))

    def planes(self, planes: Planes) -> Planes:
        group = self.padded if self.groups > 1 else planes.group
        return replace(planes, group=group, channels_last=True)

    def copying(self, device: Device, copy: Workspace) -> Call:
        outer, (channels, stride), *spatial = axes_of(self.tensor)
        pixels = Walk.of((size, step, 0, 0) for size, step in (outer, *spatial))
        chunks = self.groups * self.padded // CHUNK_SIZE
        together = chunks if stride < pixels.steps[2].offset else gcd(chunks, 2)
        divisors = map(Divisor.of, (together, pixels.count, self.padded // CHUNK_SIZE))
        unpacked = _Unpacked(pixels, *divisors, chunks, channels // self.groups, stride)
        pack = Kernels(device, AROUND_SOURCE).over("pack_channels", pixels.count * chunks)
        return pack, [unpacked, self.tensor, copy]
