"""Making PyTorch, NumPy and CuPy take their memory from the lane while a plan runs.

The allocator itself is intercepted, since Inductor and PyTorch's own operators allocate without
the dispatcher, and under a dispatch mode `torch.compile` would not run the compiled code.
"""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch._C._dynamo import eval_frame

from hipclaim import Device
from hipclaim.engine.supervision import Lender
from hipclaim_engines.pytorch.backend import is_cpu, torch_device

_SOURCE = Path(__file__).with_name("allocator.c")
_SLOTS = 4096
_MOST_WAITS = 32
_Lend = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)
_GET_ALLOCATOR = "_ZN3c1012GetAllocatorERKNS_10DeviceTypeE"
_DEVICE_TYPES = {"cpu": 0, "cuda": 1}

_PY_DATA_MEM_SET_HANDLER, _HANDLER_NAME = 304, b"mem_handler"
_SetHandler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
_capsule_pointer = ctypes.PYFUNCTYPE(
    ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))

UNGUARDED = "had no guards, so an overrun could pass"


class _Unavailable(Exception):
    pass


@contextmanager
def lending(lender: Lender, device: Device) -> Iterator[bool]:
    """Gives whether it can. If not, it warns of the cause."""
    hook = _hook(torch_device(device.kind))
    if isinstance(hook, str):
        lender.warn(f"what PyTorch allocated {UNGUARDED}: {hook}")
        yield False
        return
    alignment = 64 if is_cpu(device.target) else 256  # As PyTorch's own allocators give.
    # Or autograd would run a backward function on a thread of its own.
    with torch.autograd.set_multithreading_enabled(False), hook.lending(lender, alignment):
        yield True


@cache
def _hook(where: str) -> "_Hook | str":
    """Or why there is none."""
    try:
        return _Hook(where)
    except _Unavailable as why:
        return str(why)


class _Hook:
    def __init__(self, where: str) -> None:
        self._on_gpu = where == "cuda"
        if self._on_gpu:
            torch.cuda.init()
            if torch.cuda.get_allocator_backend() != "native":
                raise _Unavailable("PyTorch is set to use an allocator other than its native one")
        self._library = _compiled()
        device_type = _DEVICE_TYPES[where]
        if not self._library.attach(_allocator_of(device_type), device_type):
            raise _Unavailable(f"the allocator of PyTorch {torch.__version__} is not as expected")
        self._slots = np.ctypeslib.as_array(
            (ctypes.c_size_t * _SLOTS).in_dll(self._library, "slots")
        )
        self._is_lent = np.zeros(_SLOTS, bool)
        self._free_slots = list(reversed(range(_SLOTS)))
        self._loans: dict[int, tuple[int, Lender]] = {}  # By slot.
        self._borrower: tuple[Lender, int] | None = None
        self._error: BaseException | None = None
        self._open_pools = self._lent_in_call = 0
        self._callback = _Lend(self._lend)
        # Dynamo traces every frame that begins inside a compiled function.
        skip = eval_frame._FrameAction.SKIP
        strategy = eval_frame._FrameExecStrategy(skip, skip)
        eval_frame.set_code_exec_strategy(_Hook._lend.__code__, strategy)
        if self._on_gpu:
            self._count_calls("_cuda_beginAllocateCurrentThreadToPool", 1)
            self._count_calls("_cuda_endAllocateToPool", -1)

    @contextmanager
    def lending(self, lender: Lender, alignment: int) -> Iterator[None]:
        self._borrower, self._error, self._lent_in_call = (lender, alignment), None, 0
        self._library.lend_with(self._callback)
        try:
            with _cupy_through_torch() if self._on_gpu else self._numpy_too():
                yield
        finally:
            self._library.lend_with(None)
            self._return_freed()
        if self._error:
            raise self._error

    @contextmanager
    def _numpy_too(self) -> Iterator[None]:
        """For `torch.from_numpy`. Only NumPy's C interface can set its allocator (NEP 49)."""
        table = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
        set_handler = _SetHandler(_capsule_pointer(table, None)[_PY_DATA_MEM_SET_HANDLER])
        handler = ctypes.c_char.in_dll(self._library, "numpy_handler")
        own = set_handler(_new_capsule(ctypes.byref(handler), _HANDLER_NAME, None))
        try:
            yield
        finally:
            set_handler(own)

    def _lend(self, nbytes: int) -> int:
        """Nothing can be raised from here. For 0, PyTorch uses its own memory."""
        assert self._borrower is not None
        lender, alignment = self._borrower
        try:
            if self._on_gpu and (self._open_pools or torch.cuda.is_current_stream_capturing()):
                lender.warn(f"what a CUDA graph allocated {UNGUARDED}")
                return 0
            self._return_freed()
            if not (self._free_slots and (address := lender.lend(nbytes, alignment))):
                lender.warn(f"some of what PyTorch allocated {UNGUARDED}: there was no room")
                return 0
            if self._on_gpu:
                self._wait_for_poison()
        except BaseException as error:
            self._error = self._error or error
            return 0
        slot = self._free_slots.pop()
        self._slots[slot], self._is_lent[slot], self._loans[slot] = address, True, (address, lender)
        return address

    def _wait_for_poison(self) -> None:
        """It is queued on the default stream, and another stream may be the first to write.

        PyTorch requires that one to wait for the stream that allocated, but much code does not.
        A long loop on the default stream is spared the cost of allowing for that.
        """
        self._lent_in_call += 1
        default = torch.cuda.default_stream()
        if self._lent_in_call <= _MOST_WAITS or torch.cuda.current_stream() != default:
            default.synchronize()

    def _return_freed(self) -> None:
        for slot in np.flatnonzero(self._is_lent & (self._slots == 0)).tolist():
            self._is_lent[slot] = False
            address, lender = self._loans.pop(slot)
            lender.take_back(address)
            self._free_slots.append(slot)

    def _count_calls(self, name: str, step: int) -> None:
        """Inductor warms a CUDA graph up in a pool, and then requires its tensors to be there."""
        function: Callable[..., object] = getattr(torch._C, name)

        def counted(*args: object) -> object:
            self._open_pools += step
            return function(*args)

        setattr(torch._C, name, counted)


def _cupy_through_torch() -> AbstractContextManager[object]:
    if (cupy := sys.modules.get("cupy")) is None:
        return nullcontext()

    def allocate(nbytes: int) -> object:
        owner = torch.empty(max(nbytes, 1), dtype=torch.uint8, device="cuda")
        return cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(owner.data_ptr(), nbytes, owner), 0)

    using: AbstractContextManager[object] = cupy.cuda.using_allocator(allocate)
    return using


def _allocator_of(device_type: int) -> ctypes.c_void_p:
    try:
        get = ctypes.CDLL("libc10.so", os.RTLD_NOLOAD)[_GET_ALLOCATOR]
    except (OSError, AttributeError) as error:
        raise _Unavailable(f"PyTorch's allocator was not found: {error}") from None
    get.restype = ctypes.c_void_p
    return ctypes.c_void_p(get(ctypes.byref(ctypes.c_int8(device_type))))


def _compiled() -> ctypes.CDLL:
    """A copy of its own for each allocator."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "allocator.so")
        options = ["-O2", "-shared", "-fPIC", "-fexceptions", f"-DSLOTS={_SLOTS}"]
        command = [*_c_compiler(), *options, str(_SOURCE), "-o", str(library)]
        try:
            subprocess.run(command, check=True, capture_output=True)
            return ctypes.CDLL(str(library))
        except (OSError, subprocess.CalledProcessError) as error:
            raise _Unavailable(f"{command[0]} could not build hipclaim's allocator") from error


def _c_compiler() -> list[str]:
    if named := os.environ.get("CC", "").strip():
        return shlex.split(named)
    if found := next(filter(shutil.which, ("cc", "gcc", "clang")), None):
        return [found]
    if find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "cc"]
    raise _Unavailable("no C compiler was found; install gcc")
