"""A program written against one release works with every later one."""

import pytest

from promises import surface

pytestmark = pytest.mark.slow

BROKEN = """\
These lines of tests/promises/surface.txt are no longer true:

{}

hipclaim promises that a program written against one release works with every later one.
Keep the old form working, beside the new. Edit a line only if every old use of it still works,
as when a range widens."""
UNRECORDED = """\
These are public, and not in tests/promises/surface.txt:

{}

If they are meant to be kept for good, run `python tests/promises/surface.py` to record them,
and see that docs/reference/interface.md covers them."""


@pytest.mark.parametrize("part", surface.PARTS, ids=lambda part: part.__name__)
def test_the_surface_is_as_recorded(part):
    promised, found = surface.recorded()[part.__name__], list(part())
    if broken := [line for line in promised if line not in found]:
        pytest.fail(BROKEN.format("\n".join(broken)), pytrace=False)
    if added := [line for line in found if line not in promised]:
        pytest.fail(UNRECORDED.format("\n".join(added)), pytrace=False)
