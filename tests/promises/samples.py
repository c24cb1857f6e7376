"""The files in stored/, which stand for what users have kept from a release.

Never edit or regenerate one. A new version of a format gets a new sample, beside the old.
"""

import json
import shutil
import struct
from pathlib import Path

from click.testing import CliRunner

from hipclaim_scripts.cli import main

STORED = Path(__file__).with_name("stored")
SINGLE, SWEEP = "quick/Pointwise/Single", "quick/Pointwise/Sweep"
# The repository holds no binary tensors. The stored DVC pointers have the checksums of these.
GOLDEN = {
    f"{SINGLE}/Holes.tensor3.bin": (-1, 2, 99, -3, 4),
    f"{SINGLE}/Holes.tensor5.bin": (1, 3, 2, 4),
    f"{SWEEP}/golden/stored/tensor0.bin": (-7, 0.25, 8),
    f"{SWEEP}/golden/stored/tensor1.bin": (7, 0.25, 8),
}


def copy_samples(folder):
    shutil.copytree(STORED / "suite", folder, dirs_exist_ok=True)
    for sample in filter(Path.is_file, STORED.iterdir()):
        shutil.copy(sample, folder)
    for name, values in GOLDEN.items():
        write_floats(folder / "bundles" / name, values)
    return folder


def write_floats(path, values):
    path.write_bytes(struct.pack(f"<{len(values)}f", *values))


def replace_in(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def invoke(*arguments):
    """A command that needs no worker, in this process."""
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def rows_in(report):
    """By the last part of each test's name."""
    _, *rows, _ = map(json.loads, report.read_text().splitlines())
    return {row["test"].rpartition(".")[2]: row for row in rows}
