import ctypes
from copy import copy
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

from hipclaim.engine.architectures import ARCHITECTURES
from hipclaim.engine.device import Buffer, Target
from hipclaim_runner.devices.base import Backend
from hipclaim_runner.devices.errors import DeviceError
from hipclaim_runner.devices.launch import Arguments, Needs, check_launch

TARGET = Target("host-wave64", "linux", 64)
DEVICE = SimpleNamespace(target=TARGET, max_axis_threads=Backend.max_axis_threads)


class Span(ctypes.Structure):
    _fields_ = (("address", ctypes.c_uint32), ("sizes", ctypes.c_uint32 * 4))


def checked(grid, block, shared_bytes=0):
    return check_launch("k", Needs(0, None), DEVICE, grid, block, shared_bytes)


def test_an_axis_may_have_one_thread_short_of_32_bits():
    assert checked((2**32 // 255, 65535), (255, 4)) == ((16843009, 65535, 1), (255, 4, 1))


@pytest.mark.parametrize(("arch", "most"), [("gfx942", 65536), ("sm_90", 65535)])
def test_amd_allows_one_more_block_in_y_and_z_than_nvidia(arch, most):
    device = copy(DEVICE)
    device.target = ARCHITECTURES[arch].target("linux")
    assert check_launch("k", Needs(0, None), device, (1, most, most), (1,), 0)[0] == (1, most, most)
    with pytest.raises(DeviceError, match="must lie between"):
        check_launch("k", Needs(0, None), device, (1, 1, most + 1), (1,), 0)


def test_sizes_are_padded_to_three_dimensions():
    assert checked([np.int64(5)], (4, 2), 65536) == ((5, 1, 1), (4, 2, 1))


@pytest.mark.parametrize(
    ("grid", "block", "shared_bytes", "kind", "message"),
    [
        ((0,), (1,), 0, "bad_grid", r"grid \(0, 1, 1\)"),
        ((1, 65536), (1,), 0, "bad_grid", r"grid \(1, 65536, 1\)"),
        ((1,), (1, 1, 65), 0, "bad_block", r"block \(1, 1, 65\)"),
        ((1,), (64, 32), 0, "bad_block", "2048 threads"),
        ((2**24,), (256,), 0, "bad_grid", "over 4294967295 threads along one axis"),
        (4, (1,), 0, "bad_grid", "one to three integers"),
        ((), (1,), 0, "bad_grid", "one to three integers"),
        ((1, 1, 1, 1), (1,), 0, "bad_grid", "one to three integers"),
        ((2.0,), (1,), 0, "bad_grid", "one to three integers"),
        ((1,), (1,), 65537, "bad_shared_bytes", "65537 bytes of shared memory"),
        ((1,), (1,), -1, "bad_shared_bytes", "count of bytes"),
        ((1,), (1,), 4.0, "bad_shared_bytes", "count of bytes"),
    ],
)
def test_refused_shapes(grid, block, shared_bytes, kind, message):
    with pytest.raises(DeviceError, match=f"^k: .*{message}") as refusal:
        checked(grid, block, shared_bytes)
    assert refusal.value.kind == kind


def test_each_argument_arrives_whole_and_aligned():
    span = Span(7, (1, 2, 3, 4))
    args = [np.int8(-1), Buffer(0x1234, 8), ml_dtypes.bfloat16(1), span, np.float64(2)]
    wanted = [
        b"\xff",
        (0x1234).to_bytes(8, "little"),
        b"\x80\x3f",
        bytes(span),
        b"\0" * 7 + b"\x40",
    ]
    packed = Arguments("k", args, [len(value) for value in wanted])
    pointers = (ctypes.c_void_p * len(args)).from_address(packed.address)
    assert [ctypes.string_at(p, len(w)) for p, w in zip(pointers, wanted, strict=True)] == wanted
    assert all(p % 16 == 0 for p, w in zip(pointers, wanted, strict=True) if len(w) > 1)


@pytest.mark.parametrize(
    ("args", "sizes", "message"),
    [
        ([3], None, r"argument 1 is a bare int; pass np.int32\(3\)"),
        ([0.5], None, r"bare float; pass np.float32\(0.5\)"),
        ([True], None, "bare bool"),
        ([np.zeros(2)], None, "NumPy array.*pass a Buffer"),
        ([None], [4], "argument 1 .* has 8 bytes"),
        (["x"], None, "a str; pass"),
        ([np.int32(1)], [4, 4], "takes 2 arguments, but was given 1"),
        ([np.int32(1)], [8], r"argument 1 \(int32\) has 4 bytes, but .* has 8"),
    ],
)
def test_refused_arguments(args, sizes, message):
    with pytest.raises(DeviceError, match=message) as refusal:
        Arguments("k", args, sizes)
    assert refusal.value.kind == "bad_argument"
