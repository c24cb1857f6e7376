"""The project's cases, one module for each family of ops.

The quick tier has to catch faults in engines that take very little, such as packed fp32 alone.
So each op's `Plain` cases (packed, channels first, 2D) are awkward enough by themselves.
They include its least sizes, where a divisor such as `m - 1` is 0 or a shortcut is taken.
Cases that nothing can judge, or that are invalid, are kept far from plain: an engine that takes
only plain problems should not have to know about them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hipclaim.authoring.problem import Draft, between

Cases = Iterator[tuple[str, Draft]]

FLOATS = ("fp32", "fp16", "bf16")


def into(folder: str, drafts: Iterable[Draft]) -> Cases:
    return ((folder, draft) for draft in drafts)


def tiny(draft: Draft) -> Draft:
    """With a first tensor of values below any epsilon that a kernel might add or compare with."""
    values = between(-1e-20, 1e-20)
    return replace(draft, id=f"{draft.id}_tiny", metadata={"inputs": {"0": values}})
