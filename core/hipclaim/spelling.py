"""Telling a slip of the hand from a word that is merely new, where new words are allowed."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

_SHORTEST_WITH_A_TYPO = 4  # Shorter words are all one key apart.
_PORT_ENDING = re.compile(r"(?<=.)(tensor|tensoru?id|uid)$")


def letters(word: str) -> str:
    """Without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", word.lower())


def mistyped(word: str, known: Iterable[str]) -> str | None:
    """The known word that differs only in case and punctuation, and at most by one keystroke."""
    typed, by_letters = letters(word), {letters(name): name for name in known}
    if typed in by_letters:
        return by_letters[typed]
    for wanted, name in by_letters.items():
        if len(wanted) >= _SHORTEST_WITH_A_TYPO and _one_keystroke_apart(typed, wanted):
            return name
    return None


@lru_cache(maxsize=2**10)
def mistyped_key(key: str, known: frozenset[str]) -> str | None:
    """The same for an object's key, which may also be less alike, or lack a port's ending."""
    names = sorted(known)
    # The shared ending would make any two ports look alike.
    stems = {_stem(name): name for name in names}
    stem = _stem(key)
    if meant := stems.get(stem) or mistyped(key, names):
        return meant
    close = get_close_matches(stem, stems, n=1, cutoff=0.82)
    return stems[close[0]] if close else None


def _stem(key: str) -> str:
    return _PORT_ENDING.sub("", letters(key))


def _one_keystroke_apart(typed: str, wanted: str) -> bool:
    """A letter is wrong, extra or missing, or two are swapped."""
    while typed and typed[:1] == wanted[:1]:
        typed, wanted = typed[1:], wanted[1:]
    is_swap = typed[1::-1] + typed[2:] == wanted
    return is_swap or typed[1:] in (wanted, wanted[1:]) or typed == wanted[1:]
