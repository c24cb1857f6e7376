"""What a source of cases gives: drafts, and reasons where it could make none."""

from typing import NamedTuple

from hipclaim.authoring.problem import Draft


class Wanted(NamedTuple):
    draft: Draft
    origin: str = ""  # The line that asked for it.


class Unconverted(NamedTuple):
    origin: str
    reason: str


Conversion = Wanted | Unconverted
