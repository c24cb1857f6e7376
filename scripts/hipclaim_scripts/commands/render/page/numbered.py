"""Keeping the page's data small."""

from typing import Generic, TypeVar

T = TypeVar("T")


class Numbered(dict[T, int], Generic[T]):
    """Gives each distinct value a number, so that the page holds it once."""

    def __missing__(self, value: T) -> int:
        self[value] = len(self)
        return self[value]
