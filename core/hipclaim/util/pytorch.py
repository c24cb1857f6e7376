"""PyTorch is optional, so pip need not have seen to its version."""

from functools import cache
from importlib.util import find_spec

OLDEST = (2, 9)
_ADVICE = "pip install torch -U, or for an AMD GPU its ROCm build (see pytorch.org/get-started)"


@cache
def why_unusable() -> str | None:
    """It does not import PyTorch, which takes seconds."""
    from importlib.metadata import distributions

    if find_spec("torch") is None:
        return f"PyTorch is not installed: {_ADVICE}"
    found = next(iter(distributions(name="torch")), None)  # A build in place may have none.
    if found and tuple(map(int, found.version.split(".")[:2])) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        return f"hipclaim needs PyTorch {oldest} or later, and this is {found.version}: {_ADVICE}"
    return None
