"""Finding what a mistyped word was meant to be."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches


def closest(word: str, choices: Iterable[str], cutoff: float = 2 / 3) -> str | None:
    """The choice most like the word, whatever its case and punctuation. 1 means the same."""
    by_letters = {letters(choice): choice for choice in choices}
    close = get_close_matches(letters(word), by_letters, n=1, cutoff=cutoff)
    return by_letters[close[0]] if close else None


def mistyped(word: str, choices: Iterable[str]) -> str | None:
    """For where a new word is allowed: only a choice that is one letter away counts."""
    length = len(letters(word))
    alike = (choice for choice in choices if abs(len(letters(choice)) - length) <= 1)
    length = max(length, 4)  # Shorter words are all one letter apart.
    return closest(word, alike, cutoff=(length - 1) / length)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """The tail of a message about an unknown word: its likely meaning, or nothing."""
    meant = closest(word, choices)
    return "" if meant is None else f" (did you mean {meant!r}?)"


def likely_choice(word: str, choices: Collection[str]) -> str:
    """The same, with the list of choices in place of nothing."""
    return did_you_mean(word, choices) or f"; use one of {', '.join(choices)}"


def letters(word: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", word.lower())
