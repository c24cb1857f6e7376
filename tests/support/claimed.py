"""A small committed suite with claims, and the edits by which a user can lose them."""

import hashlib
import json

import numpy as np

from support.claims import add_claim, entries_of
from support.graphs import abs_json, write_abs_sweep, write_json, write_single

SWEEP = "bundles/quick/Abs/Many/sweep.json"
SIDECAR = "sidecars/quick/Abs/Many/support.json"
SINGLE = "bundles/quick/Abs/One"
X = np.float32([-1, 2, -3, 4])
# It works on the host's memory, so that no test waits for a compiler.
ENGINE = """
import os

import numpy as np

from hipclaim import Plan


class Engine:
    name = "MINE"

    def check(self, graph, target):
        pass

    def build(self, graph, device):
        def run(buffers, workspace):
            x = device.read(buffers[0].address, buffers[0].nbytes).view(np.float32)
            y = eval(os.environ.get("ANSWER", "abs(x)"))
            device.write(buffers[1].address, np.float32(y))

        return Plan(run, solver="plain")
"""


def write_suite(root, *, claimed=("a", "b", "One")):
    write_abs_sweep(root, "quick/Abs/Many", {name: ([4], "float") for name in "abc"})
    write_single(root, "quick/Abs/One", abs_json((4,)))
    (root / "engine.py").write_text(ENGINE)
    (root / "hipclaim.toml").write_text('version = 1\nengine = "engine.py"\n')
    for case in claimed:
        claim(root, case)
    return root


def claim(root, case, arch="host-wave64"):
    add_claim(entries_of(root)[case], "MINE", arch)


def set_case(root, **keys):
    """Of the case `a`."""
    sweep = json.loads((root / SWEEP).read_text())
    sweep["cases"][0].update(keys)
    write_json(root / SWEEP, sweep)


def configure(root, table, **keys):
    """For the case `a`."""
    keys = {"filters": ["*.a"], **keys}
    lines = [f"[[{table}]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    (root / "config").mkdir(exist_ok=True)
    (root / "config/MINE.toml").write_text("\n".join(["meta.version = 1", *lines]))


def write_tiers(root, name="test_categories.yaml", by_gpu=None, **excluded):
    tiers = {tier: {"test_patterns": ["*"], "exclude": names} for tier, names in excluded.items()}
    write_json(root / name, {"test_categories": tiers, "exclude_gpu": by_gpu})


def store(root, on_disk=(0, 1), listed=(), pointer="tensors.dvc"):
    """Golden data for `One`, by uid: the files that are there, and those that a pointer lists."""
    data = {0: X.tobytes(), 1: abs(X).tobytes()}
    for uid in data:
        path = root / f"{SINGLE}.tensor{uid}.bin"
        path.write_bytes(data[uid]) if uid in on_disk else path.unlink(missing_ok=True)
    outs = [{"path": f"One.tensor{u}.bin", "md5": hashlib.md5(data[u]).hexdigest()} for u in listed]
    if outs:
        write_json(root / f"{SINGLE}.{pointer}", {"outs": outs})


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
