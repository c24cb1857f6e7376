"""What the commands about solvers and tuning stores say alike."""

from pathlib import Path

from hipclaim.engine.tuning import Store
from hipclaim.util.printing import say


def read_store(path: Path, *, may_be_absent: bool = False) -> Store:
    store = Store.read_or_empty(path) if may_be_absent else Store.read(path)
    say((f"Warning: {warning}" for warning in store.warnings), err=True)
    return store


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.4g} {unit}"
    return f"{seconds / 1e-6:.4g} us"


def with_parameters(solver: str, parameters: str) -> str:
    return f"{solver} ({parameters})" if parameters else solver
