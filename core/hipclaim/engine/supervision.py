"""What the engines on PyTorch need of a lane, beyond what others see. None of it is public."""

from dataclasses import dataclass, field
from typing import Protocol

from hipclaim.engine.device import Buffer
from hipclaim.util.errors import Declined, HipclaimError


class BadResult(HipclaimError):
    """A function's result is not what its op gives, whatever the values in it."""


class Mismatch(HipclaimError):
    """A function's parameters do not fit its op."""


class DeclinedOnSight(Declined):
    """A function has no `check`, so it declines when it is first called."""


class Lender(Protocol):
    """Poisoned, guarded memory for what a plan allocates while it runs."""

    @property
    def poison(self) -> int | None:
        """The byte of the run that is being checked. None if the plan is only timed."""

    @property
    def wants_variety(self) -> bool:
        """Whether this run should take a function's other path. No other must match its bits."""

    @property
    def is_spot_check(self) -> bool:
        """Whether this is the one run to borrow in, for a plan that cannot afford to in all."""

    def lend(self, nbytes: int, alignment: int) -> int:
        """An address, or 0 if there is no room. Its poison is queued on the device's stream."""

    def take_back(self, address: int) -> None:
        """Work that is already queued may still use it."""

    def name(self, address: int, label: str) -> bool:
        """Say which output lies in a loan. Returns whether that address is one."""

    def warn(self, text: str) -> None:
        """For the case's row."""

    def note_unguarded(self, why: str) -> None:
        """A result lies where an overrun would not show, so a pass is no evidence."""


@dataclass(frozen=True, eq=False)
class Workspace(Buffer):
    """As `Plan.run` gets it."""

    lender: Lender = field(kw_only=True, repr=False)
