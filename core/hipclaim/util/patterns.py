"""Patterns for test names. As upstream, only `*` and `?` are special."""

import fnmatch
import re
from functools import cache


@cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    literal_brackets = (pattern.replace("[", "[[]") for pattern in patterns)
    return re.compile("|".join(map(fnmatch.translate, literal_brackets)) or "(?!)")


def matches_any(name: str, patterns: tuple[str, ...]) -> bool:
    return _compiled(patterns).match(name) is not None
