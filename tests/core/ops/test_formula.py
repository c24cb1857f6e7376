"""An op's fingerprint follows what it computes, and nothing else."""

import subprocess
import sys

import pytest

from hipclaim.ops.registry import forget_ops, op_named, use_ops

HELPERS = """
LIMIT = 11

def far(x):
    return x + LIMIT

def late(x):
    return x + 12

def idle(x):
    return 99
"""
OPS = '''
import dataclasses, enum, functools, logging
from pathlib import Path

import numpy as np

import formula_helpers
from hipclaim import Bound, define_op

SCALE = 2
TABLE = {"a": np.array([3.0, 4.0]), "b": {"p", "q", "r"}}
FILE = Path(__file__).with_name("table.txt")
UNUSED = 98
log = logging.getLogger(__name__)

def near(x, by=5):
    """Words."""
    return near(x, 0) if by > 90 else x + by

def made(shift):
    return lambda x: x + shift

@functools.cache
def cached():
    return 7

@dataclasses.dataclass
class Box:
    size: int

    def open(self):
        return self.size + 9

class Mode(enum.Enum):
    ON = 13

closed, box, part = made(6), Box(8), functools.partial(near, by=10)
each = np.vectorize(lambda x: x + 14)
first, second = (lambda x: x + 15), (lambda x: x + 97)
wave = np.sin

@define_op("Exp", bound=Bound.exact())
def exp(x):
    return x + 96

@define_op("Inner", bound=Bound.exact())
def inner(x):
    return x + 16

@define_op("Mine", bound=Bound.sum(lambda x: x[0], ulps=17), domains={"x": (-18, 1)})
def mine(x, *, offset=19.0):
    from formula_helpers import late

    log.debug("called")
    y = SCALE * np.exp(x) + TABLE["a"][0] + near(x) + closed(x) + cached() + box.open()
    y += part(x) + each(x) + first(x) + wave(x) + Mode.ON.value + inner.function(x)
    return y + formula_helpers.far(x) + late(x) + float(FILE.read_text()) + offset
'''
FILES = {"ops.py": OPS, "formula_helpers.py": HELPERS, "table.txt": "20"}


def write(folder, old="", new=""):
    assert not old or sum(text.count(old) for text in FILES.values()) == 1
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text.replace(old, new))
    return folder / "ops.py"


def formula(path):
    paths = list(sys.path)
    try:
        use_ops([path])
        return op_named("Mine").formula
    finally:
        forget_ops()
        sys.path[:] = paths
        sys.modules.pop("formula_helpers", None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((old, f"{old}1") for old in ("SCALE = 2", "3.0", "by=5", "made(6", "return 7", "Box(8")),
        *(
            (old, f"{old}1")
            for old in ("size + 9", "by=10", "= 11", "+ 12", "= 13", "+ 14", "+ 15")
        ),
        *((old, f"{old}1") for old in ("+ 16", "ulps=17", "-18", "19.0", "20")),
        ("SCALE * np", "SCALE + np"),
        ("np.exp(x)", "np.exp2(x)"),
        ("np.sin", "np.cos"),
        ("x[0]", "x[-1]"),
        ("Bound.sum(lambda x: x[0], ", "Bound.elementwise("),
    ],
)
def test_what_changes_it(tmp_path, old, new):
    assert formula(write(tmp_path / "a")) != formula(write(tmp_path / "b", old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("import numpy as np", "# A comment.\n\n\nimport numpy as np"),
        ("    log.debug", '    """Now documented."""\n    # Why.\n    log.debug'),
        ("Words.", "Other words."),
        ("near(x) + closed(x)", "(near(x)\n) + closed( x )"),
        ("def near(x, by=5):", "def near(x: float, by=5) -> float:"),
        ("+ 15), (", "+ 15), \\\n("),
        *((old, f"{old}1") for old in ("96", "97", "98", "99")),
    ],
)
def test_what_does_not(tmp_path, old, new):
    assert formula(write(tmp_path / "a")) == formula(write(tmp_path / "b", old, new))


def test_it_is_the_same_in_another_process(tmp_path):
    path = write(tmp_path / "a")
    script = (
        "import pathlib, sys; from hipclaim.ops.registry import known_ops, use_ops\n"
        "use_ops([pathlib.Path(sys.argv[1])]); print(known_ops()['MineAttributes'].formula)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    assert printed.strip() == formula(path)


def test_it_is_the_same_in_every_release_and_every_python(tmp_path):
    assert formula(write(tmp_path / "a")) == "1:b13bfcbdf2700b964d612b68"


def test_a_library_counts_by_its_name_wherever_it_is_installed(tmp_path):
    """As after `pip install --target`: another release of it must not void a report."""
    paths = write(tmp_path / "a"), write(tmp_path / "b", "+ 12", "+ 121")
    for path in paths:
        (path.parent / "helpers-1.dist-info").mkdir()
        (path.parent / "helpers-1.dist-info/RECORD").write_text("formula_helpers.py,,\n")
    assert formula(paths[0]) == formula(paths[1])
