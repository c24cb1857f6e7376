"""The names of the ways in which a case's inputs are filled."""

from typing import Literal, get_args

Fill = Literal["own", "integers", "same-sign", "constant", "extreme", "edges"]
FILLS: tuple[Fill, ...] = get_args(Fill)
