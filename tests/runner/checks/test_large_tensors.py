"""The kernels for large tensors, here on small ones, against the general kernels."""

import numpy as np
import pytest

from graphs import abs_json, graph_of
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu import View
from hipclaim_runner.checks import tensors
from hipclaim_runner.checks.bench import Bench, Findings, first_place
from hipclaim_runner.checks.inputs import Source

LAYOUTS = {
    "one element": ((1,), (1,)),
    "row-major": ((5, 1021), (1021, 1)),
    "channels last": ((3, 40, 7, 7), (1960, 1, 280, 40)),
    "three channels": ((2, 3, 19, 17), (969, 1, 51, 3)),
    "odd channels": ((2, 37, 3, 3), (333, 1, 111, 37)),
    "transposed": ((52, 33), (1, 52)),
    "batch last": ((9, 5, 21), (1, 9, 45)),
    "padded": ((3, 35, 6), (400, 11, 1)),
    "every other": ((301,), (2,)),
}
RECIPES = (
    Recipe(-1, 1),
    Recipe(-6e4, 1e-6),
    Recipe(-3, 3, whole=True),
    Recipe(1, 2, random_sign=True),
    Recipe(kept_share=0.3),
    Recipe(nan_share=0.1),
)

pytestmark = [
    pytest.mark.parametrize("dtype", ["float", "half", "bfloat16"]),
    pytest.mark.parametrize("layout", LAYOUTS),
]


class Subject:
    """A tensor, aligned no further than its elements, between margins."""

    def __init__(self, bench, dtype, layout):
        bench.next_fill()
        dims, strides = LAYOUTS[layout]
        self.bench = bench
        self.tensor = graph_of(abs_json(dims, dtype, strides)).tensors[0]
        item = self.tensor.type.item_bytes
        self.blank = np.full(self.tensor.nbytes // item + 1000, 0x3C3C, f"u{item}")
        self.offsets = 501 + np.tensordot(strides, np.indices(dims), 1).ravel()
        self.address = bench.upload(self.blank)
        self.view = View.of(self.address + 501 * item, dtype, dims, strides).merged()

    def write(self, words):
        self.bench.device.write(self.address, words)

    def read(self):
        return self.bench.device.read(self.address, self.blank.nbytes).view(self.blank.dtype)

    def filled(self, generator):
        self.write(self.blank)
        tensors.fill(self.bench, self.view, generator)
        return self.read()

    def found(self, launch, argument):
        findings = Findings(self.bench, 1)
        launch(self.bench, self.view, argument, findings.slot(0))
        return findings.read()[0]


@pytest.fixture
def agreed(bench, monkeypatch):
    """What some work gives with the general kernels, and then with the others alone."""

    def by_both(work, *args):
        general = work(*args)
        with monkeypatch.context() as patch:
            patch.setattr(tensors, "is_large", lambda *_: True)
            patch.delattr(Bench, "inspect")
            np.testing.assert_array_equal(work(*args), general)
        return general

    return by_both


def test_they_fill_the_same_bits_and_find_the_same_changes(bench, agreed, dtype, layout):
    subject, random = Subject(bench, dtype, layout), np.random.default_rng(0)
    size = subject.tensor.size
    for key, recipe in enumerate(RECIPES):
        generator = Source(subject.tensor, recipe, key=2**64 - 1 - key).generator
        words = agreed(subject.filled, generator)
        assert agreed(subject.found, tensors.find_changed, generator)["count"] == 0

        changed = random.choice(size, -(-size // 10**key), replace=False)
        words[subject.offsets[changed]] ^= 1
        subject.write(words)
        found = agreed(subject.found, tensors.find_changed, generator)
        assert (found["count"], first_place(found)) == (changed.size, changed.min())


def test_they_compare_alike(bench, agreed, dtype, layout):
    subject, random = Subject(bench, dtype, layout), np.random.default_rng(0)
    size = subject.tensor.size
    source = Source(subject.tensor, Recipe(nan_share=0.01))
    subject.filled(source.generator)
    for wrong_count in (0, 1, size // 7, size):
        bounds = random.uniform(0.001, 0.01, size).astype(np.float32)
        values = source.values().ravel() + bounds * random.uniform(-0.99, 0.99, size)
        wrong = random.choice(size, wrong_count, replace=False)
        bounds[random.random(size) < 0.1] = np.inf
        values[wrong], bounds[wrong] = random.uniform(2, 3, wrong_count), 0.01
        wanted = View.of(bench.upload(values), "double", (size,), (1,), bench.upload(bounds))

        found = agreed(subject.found, tensors.compare, wanted)
        assert found["count"] == wrong_count
        assert not wrong_count or first_place(found) == wrong.min()
        assert found["checksum"] == agreed(subject.found, tensors.compare, None)["checksum"]
