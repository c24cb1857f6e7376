"""Finding what a mistyped word was meant to be."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from operator import ne

_SHORTEST_WITH_A_TYPO = 4  # Shorter words are all one key apart.


def closest(word: str, choices: Iterable[str], cutoff: float = 2 / 3) -> str | None:
    """The choice most like the word, whatever its case and punctuation. 1 means the same."""
    by_letters = {letters(choice): choice for choice in choices}
    close = get_close_matches(letters(word), by_letters, n=1, cutoff=cutoff)
    return by_letters[close[0]] if close else None


def mistyped(word: str, choices: Iterable[str]) -> str | None:
    """For where a new word is allowed: a choice counts only if one keystroke explains the word."""
    typed = letters(word)

    def is_candidate(choice: str) -> bool:
        if len(choice) == len(typed):  # To difflib, `used` is as near to `seed` as `sede` is.
            return sum(map(ne, choice, typed)) <= 1 or sorted(choice) == sorted(typed)
        return abs(len(choice) - len(typed)) == 1 and len(choice) >= _SHORTEST_WITH_A_TYPO

    candidates = [choice for choice in choices if is_candidate(letters(choice))]
    length = max(len(typed), _SHORTEST_WITH_A_TYPO)
    return closest(word, candidates, cutoff=(length - 1) / length)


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
