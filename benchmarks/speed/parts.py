"""The parts. Each runs in a new process, so that none leaves memory or a GPU context to another."""

import os
import traceback
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from multiprocessing import get_context
from multiprocessing.connection import Connection

from benchmarks.speed.figure import CannotMeasureError, Figure, Options

ON_A_GPU = ("reference", "bandwidth", "resnet", "huge", "small", "small-twins")
PARTS = (*ON_A_GPU, "hooks", "one-case", "check", "claims", "page", "scaling")
# With the vendors' compilers' own caches, so that a cold one is cold.
CACHES = ("HIPCLAIM_CACHE", "CUDA_CACHE_PATH", "AMD_COMGR_CACHE_DIR")


def figures_of(part: str, options: Options) -> Iterator[Figure]:
    """Each as soon as it is measured. Raises `CannotMeasureError` if the part fails."""
    context = get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_measure, args=(part, options, sender))
    process.start()
    sender.close()
    try:
        with receiver, suppress(EOFError):
            while isinstance(message := receiver.recv(), Figure):
                yield message
            raise CannotMeasureError(message)
    finally:
        process.join()
    if process.exitcode:
        raise CannotMeasureError(f"its process exited with {process.exitcode}")


def _measure(part: str, options: Options, sender: Connection) -> None:
    os.environ |= {name: str(options.scratch.parent / "caches" / part / name) for name in CACHES}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    try:
        for figure in import_module(f"{__package__}.{part.replace('-', '_')}").measure(options):
            sender.send(figure)
    except CannotMeasureError as error:
        sender.send(str(error))
    except Exception:
        sender.send(traceback.format_exc())
