"""What a device has seen of a case's kernels that is no fault by itself, but may explain one."""

from ctypes import Structure, c_char, c_double


class Suspicions(Structure):
    """In memory that outlives the worker. `Suspicions` in host/runtime/runtime.hpp mirrors it."""

    _fields_ = (
        # By the monotonic clock; 0 unless a block is polling memory that nothing changes.
        ("waiting_since", c_double),
        ("wait", c_char * 512),
        ("race", c_char * 512),
        ("unwritten", c_char * 512),
    )

    def hints(self) -> list[str]:
        """For a case that has failed."""
        found = [self.wait] if self.waiting_since else [self.race or self.unwritten]
        return [hint.decode(errors="replace") for hint in found if hint]
