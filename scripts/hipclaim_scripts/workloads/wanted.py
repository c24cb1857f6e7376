"""What a source of cases gives. Each call in a log or a trace is counted in one of these."""

from typing import NamedTuple

from hipclaim.authoring.problem import Draft


class Assuming(NamedTuple):
    """What a converter makes of a call."""

    draft: Draft
    assumed: tuple[str, ...] = ()  # What the call does not say, as the draft has it.


class Refused(NamedTuple):
    """One of a call's problems has no case, though its others may."""

    reason: str


class Wanted(NamedTuple):
    draft: Draft
    origin: str = ""  # Where it first stands, such as `line 7`.
    calls: int = 1  # How often it occurred.
    assumed: tuple[str, ...] = ()  # What the source does not record, as the draft has it.
    name: str = ""  # What the source calls its op, such as `aten::addmm`.


class Unconverted(NamedTuple):
    """A call that computes something, or may, and has no case. It is never covered."""

    origin: str
    reason: str
    calls: int = 1
    name: str = ""


class Ignored(NamedTuple):
    """A call that computes nothing, or only wraps others that are counted. It is no problem."""

    name: str
    reason: str
    calls: int = 1


Conversion = Wanted | Unconverted | Ignored
