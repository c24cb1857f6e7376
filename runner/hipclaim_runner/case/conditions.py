"""The executions of a case: each fill once, and the first twice more under other conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

from hipclaim.claims.findings import BufferPlacement, Poison
from hipclaim.suite.metadata import Fill

# Bytes that mean the same in every float type. Most arithmetic keeps a NaN, but `fmax` drops it,
# and adding to a NaN or to a huge value leaves it as it was: so no one poison is enough.
NAN, HUGE, HUGE_NEGATIVE, SMALL = 0xFF, 0x7B, 0xFB, 0x3C

POISON_NAMES: dict[int, Poison] = {
    NAN: "nan",
    HUGE: "huge",
    HUGE_NEGATIVE: "huge_negative",
    SMALL: "small",
}


@dataclass(frozen=True)
class Conditions:
    poison: int
    placement: BufferPlacement
    reverse: bool


REPEATS = (
    Conditions(NAN, "start", reverse=False),
    Conditions(HUGE, "end", reverse=True),
    Conditions(HUGE, "aligned", reverse=False),
)
_ONCE: dict[Fill, Conditions] = {
    "integers": Conditions(NAN, "end", reverse=True),
    "same-sign": Conditions(SMALL, "aligned", reverse=True),
    "constant": Conditions(HUGE_NEGATIVE, "start", reverse=True),
    "extreme": Conditions(NAN, "end", reverse=False),
    "edges": Conditions(SMALL, "aligned", reverse=False),
}
SPOT_CHECK = _ONCE["integers"]  # Its poison spreads, and a stray access past an end faults.


MOST_IN_A_ROUND = 5
PlannedCall = tuple[Fill, Conditions]


def rounds(fills: Sequence[Fill], together: bool) -> list[list[PlannedCall]]:
    """The executions, by those that are prepared at once. `fills` are in the order of `FILLS`."""
    first, *others = fills
    steps = [*((first, each) for each in REPEATS), *((fill, _ONCE[fill]) for fill in others)]
    if not together:
        return [[step] for step in steps]
    # A round that begins as the first did gets its addresses again, now with other values.
    again = (at for at in range(1, len(steps)) if steps[at][1].placement == REPEATS[0].placement)
    split = next(again, len(steps))
    return [part for part in (steps[:split], steps[split:]) if part]
