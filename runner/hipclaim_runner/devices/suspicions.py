"""What a device has seen of a case's kernels that is no fault by itself, but may explain one."""

from ctypes import Structure, c_char, c_double

from hipclaim.claims.findings import Finding, FindingKind


class Suspicions(Structure):
    """In memory that outlives the worker. `Suspicions` in the host's launch.hpp mirrors it."""

    _fields_ = (
        # By the monotonic clock; 0 unless a block is polling memory that nothing changes.
        ("waiting_since", c_double),
        ("wait", c_char * 512),
        ("race", c_char * 512),
        ("unwritten", c_char * 512),
    )

    def hints(self) -> list[Finding]:
        """For a case that has failed: the likeliest, if there is any."""
        found = {
            FindingKind.POLLING: self.waiting_since and self.wait,
            FindingKind.POSSIBLE_RACE: self.race,
            FindingKind.UNWRITTEN_SHARED: self.unwritten,
        }
        hints = [Finding(k, text.decode(errors="replace")) for k, text in found.items() if text]
        return hints[:1]
