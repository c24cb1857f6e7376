"""What was found in a case, as data. Code goes by these fields, and `finding_words` words them."""

import math
from enum import StrEnum, auto
from typing import Literal

from msgspec import Struct

from hipclaim.suite.metadata import Fill


class FindingKind(StrEnum):
    # What the checks find once a plan has run.
    WRONG_VALUES = auto()
    INPUT_OVERWRITTEN = auto()
    NOT_LEFT_UNWRITTEN = auto()  # Elements of an output that the op leaves as they are.
    STRAY_WRITE = auto()  # Beside a buffer, or in a hole between its elements.
    BAD_RESULT = auto()  # What a function returned has the wrong dims, type, device or count.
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
    UNSTABLE_FORMULA = auto()  # No fill leaves most of them, and an op's formula is why.
    NO_UPDATE_SHOWS = auto()  # An input that is to be updated would pass every fill as it is.
    INVALID = auto()
    NOT_RUN = auto()
    UNSUPPORTED = auto()  # By the emulator.
    SKIPPED = auto()  # The result's `gap` says why, as it does for the next.
    NO_EVIDENCE = auto()

    # Hints. Each follows one of the above, and is no fault by itself.
    RIGHT_AT_FIRST = auto()
    COVERING_NUMERICS = auto()
    MISSING_SCALE = auto()
    WIDE_INTEGERS = auto()
    SAVED = auto()
    NOT_SAVED = auto()
    POSSIBLE_RACE = auto()
    UNWRITTEN_SHARED = auto()
    POLLING = auto()
    LEAK = auto()
    WORKER_OUTPUT = auto()
    PLUGIN_LOG = auto()


# JSON has no such numbers. Python's `float` and JavaScript's `Number` both read these names.
Number = float | Literal["NaN", "Infinity", "-Infinity"]
Poison = Literal["nan", "huge", "huge_negative", "small"]
BufferPlacement = Literal["start", "end", "aligned"]
BufferRole = Literal["input", "output", "workspace", "allocation"]


class Phase(StrEnum):
    """Whose code was running: the engine's, in all but the last."""

    OPEN = auto()
    CHECK = auto()
    SOLVERS = auto()
    BUILD = auto()
    RUN = auto()
    TIME = auto()
    RELEASE = auto()
    HIPCLAIM = auto()


class PatternKind(StrEnum):
    # Of the values.
    NAN = auto()
    NAN_COMPUTED = auto()
    NAN_UNWRITTEN = auto()
    NAN_FROM_UNWRITTEN = auto()
    UNWRITTEN = auto()
    INFINITE = auto()
    ZERO = auto()
    NARROWED = auto()
    SCALED = auto()
    ROUNDING = auto()
    # Of an input that is updated in place.
    NOT_KEPT = auto()
    NOT_UPDATED = auto()
    NO_UPDATE_WANTED = auto()
    UPDATED_TWICE = auto()
    FROM_UPDATED = auto()
    # Of the places.
    ONLY_FIRST = auto()
    ONLY_LAST = auto()
    RANGE = auto()
    TAIL = auto()


class Setup(Struct, frozen=True, omit_defaults=True):
    """What one call of the plan was given, beside its fill."""

    seed: int  # The case's.
    poison: Poison
    placement: BufferPlacement
    reverse: bool = False  # The threads ran in reverse order.
    lane_seed: int | None = None


class Pattern(Struct, frozen=True, omit_defaults=True):
    """What an output's wrong elements have in common."""

    kind: PatternKind
    dim: int | None = None  # Along which they lie, from `first` to `last`.
    first: int | None = None
    last: int | None = None
    factor: float | None = None
    dtype: str | None = None
    count: int | None = None  # Of the wrong elements that it holds for.


class Picture(Struct, frozen=True, omit_defaults=True):
    """Where a tensor's wrong elements lie. A character stands for one of a dim's equal spans.

    Of the elements seen there, none is wrong (`.`), under half (`o`), half or more (`x`), or all
    (`#`); or none was seen (`?`).
    """

    seen: int  # The elements that it is drawn from.
    wrong: int  # Among those.
    along: tuple[str, ...]  # For each dim.
    plane: tuple[int, ...] = ()  # The dims of the grid's rows and of its columns.
    grid: tuple[str, ...] = ()


class Finding(Struct, frozen=True, omit_defaults=True):
    """Each kind fills the fields that it has a use for."""

    kind: FindingKind
    text: str = ""  # What has no field, such as an engine's own words or a compiler's log.
    detail: str = ""  # More, if `text` is shared by many cases and this is not.
    solver: str | None = None  # Under `--solver all`. Empty for a choice that has no name.

    # When.
    phase: Phase | None = None
    fill: Fill | None = None
    setup: Setup | None = None

    # Which elements: how many, and the worst or the first.
    tensor: str | None = None
    dims: tuple[int, ...] = ()
    count: int | None = None  # Of bytes, for a stray write.
    index: tuple[int, ...] = ()
    got: Number | None = None
    wanted: Number | None = None
    bound: Number | None = None
    judge: str | None = None
    patterns: tuple[Pattern, ...] = ()
    picture: Picture | None = None

    # Where an access went: `offset` bytes from the start of a buffer of `nbytes`.
    buffer: BufferRole | None = None
    offset: int | None = None
    nbytes: int | None = None

    # Which code.
    kernel: str | None = None
    exception: str | None = None  # Its type.
    file: str | None = None  # Where that was raised, or where the emulator found a fault.
    line: int | None = None

    numerics: dict[str, bool | str] = {}  # A declaration under which the case passes.
    exit_code: int | None = None  # The worker's, or minus the number of a signal.
    seconds: float | None = None  # The time limit.


def number(value: float) -> Number:
    if math.isfinite(value):
        return float(value)
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
