"""The engines and architectures that a claim may name, and what a misspelt name may mean."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from importlib.metadata import entry_points

from hipclaim.architectures import ARCHITECTURES
from hipclaim.suite import Suite

_MODEL = re.compile(r"(([a-z]+\d+)[a-z]?)")  # Both MI300X and MI300.


def known_engines(suite: Suite) -> set[str]:
    configured = {path.stem for path in suite.root.glob("config/*.toml")}
    return configured | entry_points(group="hipclaim.engines").names


def likely_architecture(name: str, choices: Collection[str]) -> str | None:
    """Also for one that is given with its features, by its number alone, or by a product."""
    word = name.partition(":")[0].strip().lower()
    by_lower_case = {choice.lower(): choice for choice in sorted(choices)}
    for spelling in (word, f"gfx{word}", f"sm_{word}"):
        if spelling in by_lower_case:
            return by_lower_case[spelling]
    for known in ARCHITECTURES.values():
        if any(word in forms for forms in _MODEL.findall(known.products.lower())):
            return known.name
    close = get_close_matches(word, by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[close[0]] if close else None
