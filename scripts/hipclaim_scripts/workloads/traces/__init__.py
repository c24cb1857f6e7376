"""PyTorch profiler traces."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from hipclaim.util.errors import FileError, HipclaimError
from hipclaim_scripts.workloads.traces.counting import conversions
from hipclaim_scripts.workloads.traces.events import read_events
from hipclaim_scripts.workloads.traces.nesting import nest
from hipclaim_scripts.workloads.wanted import Conversion


def from_trace(file: BinaryIO) -> Iterator[Conversion]:
    """It gives nothing until it has read the whole file, so a part never passes for the whole."""
    try:
        return iter(conversions(nest(read_events(file))))
    except FileError:
        raise
    except HipclaimError as error:
        raise FileError(Path(file.name), str(error)) from None
