"""Turning what an engine's code raises outside a case into a message that names the engine."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from hipclaim.util.errors import HipclaimError
from hipclaim.util.time_limits import limited_stage


class EngineError(HipclaimError):
    """An engine cannot be found, or cannot be used."""

    def __init__(self, engine: str, cause: str) -> None:
        super().__init__(engine, cause)

    def __str__(self) -> str:
        return "engine {}: {}".format(*self.args)


@contextmanager
def blamed(engine: str, doing: str) -> Iterator[None]:
    """Turn what the engine's code raises into a message, with the line of its own that did."""
    try:
        with limited_stage():
            yield
    except EngineError:
        raise
    except (Exception, SystemExit) as error:
        if type(error) is HipclaimError:  # A typo that hipclaim found, not a fault in that code.
            raise EngineError(engine, str(error)) from None
        cause = f"{doing} raised {type(error).__name__}: {error}"
        places = [
            f"\n  at {frame.filename}:{frame.lineno}, in {frame.name}"
            for frame in traceback.extract_tb(error.__traceback__)
            if not re.search(r"hipclaim_runner|time_limits|importlib|contextlib", frame.filename)
        ]
        raise EngineError(engine, cause + "".join(places[-3:])) from None


def is_name(name: object) -> bool:
    return isinstance(name, str) and name.isprintable() and name == name.strip() != ""


class LibraryError(HipclaimError):
    """A library does not load, breaks the header's rules, or reports an error."""
