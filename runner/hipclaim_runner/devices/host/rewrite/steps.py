"""What instructions become, before each is given its site and its key."""

from dataclasses import dataclass
from enum import Enum, auto

SITE = "%hipclaim.site"  # In a step's code, it stands for the step's own site.

# What a step does to memory that other lanes may see, as bits.
READS_SHARED, READS_GLOBAL, WRITES_SHARED, WRITES_GLOBAL = 1, 2, 4, 8
READS, WRITES = READS_SHARED | READS_GLOBAL, WRITES_SHARED | WRITES_GLOBAL
SHARED, GLOBAL = READS_SHARED | WRITES_SHARED, READS_GLOBAL | WRITES_GLOBAL
ANY = READS | WRITES


class Role(Enum):
    ALONE = auto()
    CALLS = auto()  # A function, in which lanes may meet.
    MEETS = auto()  # The lanes of a wave take it together.
    BARRIER = auto()


@dataclass(slots=True)
class Step:
    code: str
    location: str | None
    touches: int = 0
    role: Role = Role.ALONE
    callee: str | None = None  # It also touches whatever this function does.


# Code that needs no site stays a string.
Steps = list[str | Step]
