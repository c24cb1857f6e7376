"""A compiled library on the host, and the HIP runtime to which it is linked."""

import os
from ctypes import CDLL, POINTER, byref, c_char_p, c_size_t, c_void_p
from pathlib import Path

from hipclaim_runner.devices.compile.rocm import loaded_emulators
from hipclaim_runner.engines.errors import LibraryError

# A name is also sought in what a library needs. Only the emulator's runtime has this one.
_EMULATORS_OWN = "hipclaim_lane_targets"
_MODULE_LOADERS = ("hipModuleLoad", "hipModuleLoadData", "hipModuleLoadDataEx")
_RTLD_DI_LINKMAP = 2


def fit(library: CDLL, arch: str, is_emulated: bool) -> int:
    """Refuses kernels for another target. Returns the bits to flip in each buffer's address."""
    if not hasattr(library, _EMULATORS_OWN):
        if is_emulated and hasattr(library, "hipGetDeviceCount"):
            raise LibraryError("it is linked to a GPU's HIP runtime: build it with hipclaim hipcc")
        return 0
    if targets := _targets_in(library):
        _require_among(targets, arch, is_emulated)
    elif not _loads_kernels(library, set()):
        return 0
    elif not is_emulated:
        raise LibraryError(
            f"it loads kernels into hipclaim's emulator as it runs, and this lane is {arch}: "
            "run it with --device host and the GPU to emulate, such as --arch gfx942"
        )
    library.hipclaim_lane_hide_memory.restype = c_size_t
    return int(library.hipclaim_lane_hide_memory())


def refuse_other_targets(arch: str, is_emulated: bool) -> None:
    """For libraries that an engine has loaded by its own means, such as ctypes."""
    for path in loaded_emulators():
        if targets := _targets_in(CDLL(str(path))):
            try:
                _require_among(targets, arch, is_emulated)
            except LibraryError as error:
                raise LibraryError(f"the engine has loaded a library: {error}") from None


def _targets_in(library: CDLL) -> list[str]:
    library.hipclaim_lane_targets.restype = c_char_p
    return sorted(set(library.hipclaim_lane_targets().decode().split()))


def _require_among(targets: list[str], arch: str, is_emulated: bool) -> None:
    if is_emulated and arch in targets:
        return
    again = f", or build it with --offload-arch={arch}" if is_emulated else ""
    raise LibraryError(
        f"hipclaim hipcc built it for {' and '.join(targets)}, and this lane is {arch}: "
        f"run it with --device host --arch {targets[0]}{again}"
    )


def _loads_kernels(library: CDLL, seen: set[Path]) -> bool:
    """Whether it, or a library that it needs, loads modules, such as those that hiprtc makes."""
    from elftools.elf.dynamic import DynamicSegment  # Slow to import.
    from elftools.elf.elffile import ELFFile

    if not hasattr(library, _EMULATORS_OWN) or (path := _path_of(library)) in seen:
        return False
    seen.add(path)
    with path.open("rb") as file:
        dynamic = next(ELFFile(file).iter_segments("PT_DYNAMIC"))
        assert isinstance(dynamic, DynamicSegment)
        imported = {s.name for s in dynamic.iter_symbols() if s["st_shndx"] == "SHN_UNDEF"}
        needed = [vars(tag)["needed"] for tag in dynamic.iter_tags("DT_NEEDED")]
    return not imported.isdisjoint(_MODULE_LOADERS) or any(
        _loads_kernels(CDLL(name, os.RTLD_NOLOAD | os.RTLD_LAZY), seen) for name in needed
    )


def _path_of(library: CDLL) -> Path:
    """The second field of the loader's record."""
    record = POINTER(c_char_p)()
    CDLL(None).dlinfo(c_void_p(library._handle), _RTLD_DI_LINKMAP, byref(record))
    return Path(os.fsdecode(record[1]))
