"""The C++ of the runtime, which is built with one front end or the other."""

from pathlib import Path

FOLDER = Path(__file__).with_name("runtime")
INCLUDE_FLAGS = (f"-I{FOLDER.with_name('include')}", f"-I{FOLDER}")


def unit(*parts: str) -> str:
    """The files in these folders as one source, so that hooks inline what they call."""
    files = (file for part in parts for file in sorted((FOLDER / part).glob("*.cpp")))
    return "".join(f'#include "{file.relative_to(FOLDER)}"\n' for file in files)
