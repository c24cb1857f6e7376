"""The stand-in's functions, with C's parameters. Importing this connects them to the library."""

import ctypes
import inspect
import os
import re
import struct
import time
import traceback
from ctypes import c_char_p, c_int, c_size_t, c_uint, string_at
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from hipclaim_runner.devices import open_device
from hipclaim_runner.devices.errors import CompileError, DeviceError, DeviceFault, OutOfMemory
from standin import code_object

INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, NOT_FOUND = 1, 2, 100, 500
ILLEGAL_ADDRESS, NOT_SUPPORTED, UNKNOWN = 700, 801, 999
COMPILATION_FAILED = 6

host = open_device("host", "host-wave64")
objects = {}
handles = count(0x1000)
# For tests: the status with which a function, by name, is to fail.
failures = {}
# `forgets_errors` is as before ROCm 7. `queued` is set while work may be unfinished.
state = SimpleNamespace(last_error=0, forgets_errors=False, faulted=False, queued=False)
# By address: each reserved range's size, and each mapped part's size and time.
reserved, mapped = {}, {}


def put(address, value, kind=c_size_t):
    kind.from_address(address).value = value


def new_handle(address, **fields):
    handle = next(handles)
    objects[handle] = SimpleNamespace(**fields)
    put(address, handle)


def strings(address, number):
    return [text.decode() for text in (c_char_p * number).from_address(address)] if number else []


@cache  # A real runtime, too, reads the variables once.
def visible():
    """Architectures, each with a + before it if that GPU is integrated."""
    installed = os.environ.get("HIPCLAIM_TEST_GPUS", "gfx942").split(",")
    listed = os.environ.get("HIP_VISIBLE_DEVICES") or os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed and len(installed) > 1:
        return [installed[int(number)] for number in dict.fromkeys(listed.split(","))]
    return installed


def full_name(device):
    return f"{visible()[device].lstrip('+')}:sramecc+:xnack-"


def hipGetDeviceCount(out):
    put(out, len(visible()), c_int)


def hipSetDevice(device: c_int):
    return INVALID_VALUE if device else 0


def hipRuntimeGetVersion(out):
    put(out, 2, c_int)  # It keys the compile cache: raise it when `code_object` changes.


def hipGetDevicePropertiesR0600(out, device: c_int):
    target, gpu = host.target, visible()[device]
    memory_bytes = int(os.environ.get("HIPCLAIM_TEST_GPU_BYTES", host.memory_bytes))
    found = (ctypes.c_char * 1472).from_address(out)
    struct.pack_into("256s", found, 0, b"hipclaim stand-in")
    struct.pack_into("QQ", found, 288, memory_bytes, target.max_shared_bytes)
    struct.pack_into("i", found, 308, target.wave_size)
    struct.pack_into(
        "7i", found, 320, target.max_block_threads, *target.max_block, *target.max_grid
    )
    struct.pack_into("i", found, 388, 2)
    struct.pack_into("i", found, 396, gpu.startswith("+"))
    struct.pack_into("i", found, 624, 32)
    struct.pack_into("256s", found, 1160, full_name(device).encode())


def hipGetLastError():
    status, state.last_error = state.last_error, 0
    return status


ERROR_TEXT = ctypes.create_string_buffer(b"the stand-in refuses")


def hipGetErrorString():
    return ctypes.addressof(ERROR_TEXT)


def hipDeviceSynchronize():
    state.queued = False


def hipEventCreate(out):
    new_handle(out)


def hipEventRecord(event, stream):
    assert stream == 0
    objects[event].milliseconds = next(handles)


def hipEventElapsedTime(out, start, stop):
    put(out, objects[stop].milliseconds - objects[start].milliseconds, ctypes.c_float)


def hipMalloc(out, size):
    put(out, host.allocate(size))


def hipFree(address):
    host.free(address)


def hipMemcpyHtoD(target, source, size):
    hipDeviceSynchronize()
    ctypes.memmove(target, source, size)


hipMemcpyDtoH = hipMemcpyHtoD


def hipMemsetD8(address, byte: ctypes.c_ubyte, size):
    state.queued = True
    host.set_bytes(address, byte, size)


def check_properties(address):
    pinned, no_handle, on_device, device = struct.unpack("4i", string_at(address, 16))
    assert (pinned, no_handle, on_device, device) == (1, 0, 1, 0)


def hipMemGetAllocationGranularity(out, properties):
    check_properties(properties)
    put(out, host.pages.granule)


def hipMemAddressReserve(out, size, alignment, wanted, flags):
    assert (wanted, flags) == (0, 0)
    assert size % host.pages.granule == 0
    address = host.pages.reserve(size)
    reserved[address] = size
    put(out, address)


def parts_in(start):
    return [size for at, (size, _) in mapped.items() if start <= at < start + reserved[start]]


def hipMemAddressFree(address, size):
    assert not parts_in(address)
    assert reserved.pop(address) == size
    host.pages.release(address, size)


def hipMemCreate(out, size, properties):
    check_properties(properties)
    new_handle(out, size=size, place=None)


def hipMemRelease(handle):
    assert objects.pop(handle).place not in mapped  # Some releases would never free its range.


def hipMemMap(address, size, offset, handle):
    assert (size, offset) == (objects[handle].size, 0)
    objects[handle].place = address
    mapped[address] = size, time.monotonic()


def hipMemSetAccess(address, size, access, number):
    on_device, device, read_write = struct.unpack("3i", string_at(access, 12))
    assert (on_device, device, read_write, number) == (1, 0, 3, 1)
    # ROCm 7.0 to 7.2 add up the range's parts in any order, and want to arrive at `size`.
    (start,) = (start for start, length in reserved.items() if start <= address < start + length)
    if set(parts_in(start)) != {size}:
        return INVALID_VALUE
    host.pages.map(address, size)


def hipMemUnmap(address, size):
    assert not state.queued
    assert mapped.pop(address)[0] == size
    host.pages.unmap(address, size)


def hiprtcVersion(major, minor):
    put(major, 9, c_int)
    put(minor, 0, c_int)


def hiprtcCreateProgram(out, text, name, number: c_int, headers, header_names):
    given = dict(zip(strings(header_names, number), strings(headers, number), strict=True))
    prelude, _, unit = string_at(text).decode().partition("\n")
    assert prelude.removeprefix("#include <").removesuffix(">") in given
    new_handle(out, unit=unit, lowered={}, log=b"", code=b"")


def hiprtcDestroyProgram(reference):
    del objects[c_size_t.from_address(reference).value]


def hiprtcAddNameExpression(program, name):
    name = string_at(name)
    objects[program].lowered[name.decode()] = ctypes.create_string_buffer(
        b"k" + name.hex().encode()
    )


def hiprtcGetLoweredName(program, name, out):
    put(out, ctypes.addressof(objects[program].lowered[string_at(name).decode()]))


def compile_on_host(unit, folders):
    """Take `Source.unit()` apart again, so that the host's cached compiles serve here too."""
    defines = dict(re.findall(r"^#undef \w+\n#define (\w+) (.*)", unit, re.MULTILINE))
    _, is_text, text = unit.partition('#line 1 "source.hip"\n')
    return host.compile(text if is_text else Path(unit.split('"')[-2]), defines, folders)


def hiprtcCompileProgram(handle, number: c_int, options):
    program, options = objects[handle], strings(options, number)
    assert f"--offload-arch={full_name(0)}" in options
    folders = [option[2:] for option in options if option.startswith("-I")]
    try:
        module = compile_on_host(program.unit, folders)
        kernels = [
            kernel_note(module.kernel(name), symbol.value.decode())
            for name, symbol in program.lowered.items()
        ]
    except CompileError as error:
        program.log = str(error).partition(":")[2].encode() + b"\0"
        return COMPILATION_FAILED
    metadata = {"amdhsa.kernels": kernels, "unit": program.unit, "folders": folders}
    program.code = code_object.encode(metadata, "STAND_IN_VARIABLE" in program.unit)


def kernel_note(kernel, symbol):
    args = [{".size": size, ".value_kind": "by_value"} for size in kernel.parameter_sizes]
    return {
        ".name": symbol,
        ".args": [*args, {".size": 4, ".value_kind": "hidden_block_count_x"}],
        ".max_flat_workgroup_size": kernel.needs.launch_bound or 1024,
        ".group_segment_fixed_size": kernel.needs.static_shared_bytes,
    }


def hiprtcGetCodeSize(program, out):
    put(out, len(objects[program].code))


def hiprtcGetCode(program, out):
    ctypes.memmove(out, objects[program].code, len(objects[program].code))


def hiprtcGetProgramLogSize(program, out):
    put(out, len(objects[program].log))


def hiprtcGetProgramLog(program, out):
    ctypes.memmove(out, objects[program].log, len(objects[program].log))


def hipModuleLoadData(out, image):
    metadata = code_object.decode(lambda offset, size: string_at(image + offset, size))
    module = compile_on_host(metadata["unit"], metadata["folders"])
    new_handle(out, module=module, notes=metadata["amdhsa.kernels"], variable=c_int())


def hipModuleUnload(handle):
    assert not state.queued
    del objects[handle]


def hipModuleGetGlobal(address, size, handle, name):
    if string_at(name) != code_object.VARIABLE:
        return NOT_FOUND
    put(address, ctypes.addressof(objects[handle].variable))
    put(size, 4)


def hipModuleGetFunction(out, handle, name):
    image, symbol = objects[handle], string_at(name).decode()
    (note,) = (note for note in image.notes if note[".name"] == symbol)
    kernel = image.module.kernel(bytes.fromhex(symbol[1:]).decode())
    new_handle(out, kernel=kernel, sizes=[arg[".size"] for arg in note[".args"][:-1]])


def hipModuleLaunchKernel(
    handle,
    gx: c_uint,
    gy: c_uint,
    gz: c_uint,
    bx: c_uint,
    by: c_uint,
    bz: c_uint,
    shared_bytes: c_uint,
    stream,
    parameters,
    extra,
):
    assert (stream, extra) == (0, 0)
    if max(gx * bx, gy * by, gz * bz) >= 2**32:
        return INVALID_VALUE
    state.queued = True
    recent = any(time.monotonic() < at + 0.002 for _, at in mapped.values())
    if recent and full_name(0).startswith("gfx12"):
        return 0  # Its writes are lost.
    function = objects[handle]
    addresses = (c_size_t * len(function.sizes)).from_address(parameters)
    args = [np.void(string_at(*place)) for place in zip(addresses, function.sizes, strict=True)]
    try:
        function.kernel.launch((gx, gy, gz), (bx, by, bz), args, shared_bytes)
    except DeviceFault:
        state.faulted = True  # As on a GPU, it shows only later, and then in every call.


def call(name, words):
    function = globals()[name]
    args = [
        word if parameter.annotation is parameter.empty else parameter.annotation(word).value
        for parameter, word in zip(
            inspect.signature(function).parameters.values(), words, strict=False
        )
    ]
    if state.faulted and not name.startswith(("hiprtc", "hipGetErrorString")):
        return ILLEGAL_ADDRESS
    try:
        return failures.get(name) or function(*args) or 0
    except OutOfMemory:
        return OUT_OF_MEMORY
    except DeviceError:
        return INVALID_VALUE
    except Exception:  # It cannot pass through C, and must not look like success.
        traceback.print_exc()
        return UNKNOWN


@ctypes.CFUNCTYPE(c_size_t, c_char_p, ctypes.POINTER(c_size_t))
def handle_call(name, words):
    status = call(name.decode(), words[:11])
    leaves_no_trace = name.startswith((b"hiprtc", b"hipGetErrorString", b"hipGetLastError"))
    if (status or state.forgets_errors) and not leaves_no_trace:
        state.last_error = status
    return status


library = ctypes.CDLL(os.environ["HIPCLAIM_TEST_STANDIN"])
ctypes.c_void_p.in_dll(library, "handle_call").value = ctypes.cast(
    handle_call, ctypes.c_void_p
).value
