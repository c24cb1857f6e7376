"""A compiled library on the host, and the HIP runtime to which it is linked."""

from ctypes import CDLL, c_char_p, c_size_t

from hipclaim_runner.engines.errors import LibraryError


def fit(library: CDLL, arch: str, is_emulated: bool) -> int:
    """Refuses kernels for another target. Returns the bits to flip in each buffer's address."""
    # A name is also sought in what the library needs. Only the emulator's runtime has this one.
    if not hasattr(library, "hipclaim_lane_targets"):
        if is_emulated and hasattr(library, "hipGetDeviceCount"):
            raise LibraryError("it is linked to a GPU's HIP runtime: build it with hipclaim hipcc")
        return 0
    library.hipclaim_lane_targets.restype = c_char_p
    library.hipclaim_lane_hide_memory.restype = c_size_t
    if not (targets := sorted(set(library.hipclaim_lane_targets().decode().split()))):
        return 0
    if is_emulated and arch in targets:
        return int(library.hipclaim_lane_hide_memory())
    again = f", or build it with --offload-arch={arch}" if is_emulated else ""
    raise LibraryError(
        f"hipclaim hipcc built it for {' and '.join(targets)}, and this lane is {arch}: "
        f"run it with --device host --arch {targets[0]}{again}"
    )
