"""The C++ of the runtime, which is built with one front end or the other."""

from pathlib import Path

FOLDER = Path(__file__).with_name("runtime")
# The hand-written headers come last, since some have the names of HIP's own.
INCLUDE_FLAGS = (f"-idirafter{FOLDER.with_name('include')}", f"-I{FOLDER}")


def files() -> list[Path]:
    return [FOLDER.with_name("include") / "hipclaim" / "abi.hpp", *sorted(FOLDER.rglob("*.[ch]pp"))]


def unit(*parts: str) -> str:
    """The files in these folders as one source, so that hooks inline what they call."""
    sources = (file for part in parts for file in sorted((FOLDER / part).glob("*.cpp")))
    return "".join(f'#include "{file.relative_to(FOLDER)}"\n' for file in sources)
