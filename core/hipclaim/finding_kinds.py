"""The kinds of finding. They are apart from `Finding`, since a device's errors carry one too."""

from enum import StrEnum, auto


class FindingKind(StrEnum):
    # What the checks find once a plan has run.
    WRONG_VALUES = auto()
    INPUT_OVERWRITTEN = auto()
    STRAY_WRITE = auto()  # Beside a buffer, or in a hole between its elements.
    STALE_WRITE = auto()  # To a buffer of an earlier call.
    NOT_REPEATABLE = auto()  # Two right results of a deterministic plan differ.

    # Faults, after which the device is unfit for use.
    ILLEGAL_ACCESS = auto()
    MISALIGNED_ACCESS = auto()
    SHARED_OVERRUN = auto()
    STACK_OVERFLOW = auto()
    DIVISION_BY_ZERO = auto()
    TRAP = auto()  # Also a failed assertion.
    DEVICE_FAULT = auto()  # Any other.

    # What a device refuses, or stops.
    RACE = auto()
    DIVERGENT_BARRIER = auto()
    BAD_GRID = auto()
    BAD_BLOCK = auto()
    BAD_SHARED_BYTES = auto()
    BAD_ARGUMENT = auto()
    COMPILE_ERROR = auto()
    OUT_OF_MEMORY = auto()  # The engine's, or hipclaim's own.
    DEVICE_ERROR = auto()  # Any other.

    # What an engine's own code does.
    DECLINED = auto()
    EXCEPTION = auto()
    ENGINE_ERROR = auto()  # It reports a failure, as a C library does by its status.
    BAD_PLAN = auto()
    INVALID_GRAPH_BUILT = auto()

    # How a worker is lost.
    WORKER_DIED = auto()
    TIME_LIMIT = auto()
    NO_PROGRESS = auto()

    # Why the engine was not judged, or not in full.
    NO_JUDGE = auto()
    JUDGES_DISAGREE = auto()
    ALL_UNDEFINED = auto()  # No fill leaves an element of an output to be judged.
    INVALID = auto()
    NOT_RUN = auto()
    SKIPPED = auto()  # The result's `gap` says why, as it does for the next.
    NO_EVIDENCE = auto()

    # Hints. Each follows one of the above, and is no fault by itself.
    RIGHT_AT_FIRST = auto()
    COVERING_NUMERICS = auto()
    MISSING_SCALE = auto()
    SAVED = auto()
    NOT_SAVED = auto()
    POSSIBLE_RACE = auto()
    UNWRITTEN_SHARED = auto()
    POLLING = auto()
    LEAK = auto()
    WORKER_OUTPUT = auto()
