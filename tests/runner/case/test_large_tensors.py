"""The kernels for large tensors, here on small ones, against the general kernels."""

from contextlib import closing

import numpy as np
import pytest

from hipclaim.graph.tensor import strides_for
from hipclaim_reference.fills import Recipe
from hipclaim_reference.gpu.structures import View
from hipclaim_runner.case.kernels import tensors
from hipclaim_runner.case.kernels.generator import InputSource
from hipclaim_runner.case.kernels.tallies import Tallies, first_place
from hipclaim_runner.case.prepared_device import PreparedDevice
from support.graphs import abs_json, graph_of
from support.references import short_errors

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
# Those that have octets, if they start at a multiple of 16 bytes.
IN_OCTETS = {
    "one octet": ((8,), (1,)),
    "row-major": ((8, 523), (523, 1)),
    "channels last": LAYOUTS["channels last"],
    "transposed": ((56, 33), (1, 56)),
    "padded": ((3, 35, 16), (1000, 24, 1)),
}
RECIPES = (
    Recipe(-1, 1),
    Recipe(-6e4, 1e-6),
    Recipe(-3, 3, whole=True),
    Recipe(1, 2, random_sign=True),
    Recipe(kept_share=0.3),
    Recipe(nan_share=0.1),
    Recipe(np.nan, np.nan),
    Recipe(-1e-38, 1e-39),
    Recipe(-1e-5, 1e-4),
    Recipe(-300, 200),
    Recipe(7, 7),
)

EACH_TYPE = pytest.mark.parametrize("dtype", ["float", "half", "bfloat16"])
EACH_LAYOUT = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))


class Subject:
    """A tensor, by default aligned no further than its elements, between margins."""

    def __init__(self, prepared, dtype, layout, margin=501):
        prepared.next_fill()
        dims, strides = layout
        self.prepared = prepared
        self.tensor = graph_of(abs_json(dims, dtype, strides)).tensors[0]
        item = self.tensor.type.item_bytes
        self.blank = np.full(self.tensor.nbytes // item + 1000, 0x3C3C, f"u{item}")
        self.offsets = margin + np.tensordot(strides, np.indices(dims), 1).ravel()
        self.address = prepared.upload(self.blank)
        self.view = View.of(self.address + margin * item, dtype, dims, strides).merged()

    def write(self, words):
        self.prepared.device.write(self.address, words)

    def read(self):
        return self.prepared.device.read(self.address, self.blank.nbytes).view(self.blank.dtype)

    def filled(self, generator):
        self.write(self.blank)
        tensors.fill(self.prepared, self.view, generator)
        return self.read()

    def found(self, launch, argument):
        tallies = Tallies(self.prepared, 1)
        launch(self.prepared, self.view, argument, tallies.slot(0))
        return tallies.read()[0]


@pytest.fixture
def agreed(monkeypatch):
    """What some work gives with the general kernels, and then with the others alone."""

    def by_both(work, *args):
        general = work(*args)
        with monkeypatch.context() as patch:
            patch.setattr(tensors, "is_large", lambda *_: True)
            patch.delattr(tensors, "TENSORS_SOURCE")
            np.testing.assert_array_equal(work(*args), general)
        return general

    return by_both


@EACH_TYPE
@EACH_LAYOUT
def test_they_fill_the_same_bits_and_find_the_same_changes(prepared, agreed, dtype, layout):
    assert_alike(agreed, Subject(prepared, dtype, layout))


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
@pytest.mark.parametrize("layout", IN_OCTETS.values(), ids=list(IN_OCTETS))
def test_so_do_those_for_octets(prepared, agreed, monkeypatch, dtype, layout):
    launched, launch = set(), prepared.launch
    monkeypatch.setattr(prepared, "launch", lambda *args: (launched.add(args[1]), launch(*args)))
    assert_alike(agreed, Subject(prepared, dtype, layout, margin=504))
    assert {"fill_octets", "find_changed_octets"} < launched


def assert_alike(agreed, subject):
    size, random = subject.tensor.size, np.random.default_rng(0)
    for key, recipe in enumerate(RECIPES):
        generator = InputSource(subject.tensor, recipe, key=2**64 - 1 - key).generator
        words = agreed(subject.filled, generator)
        assert agreed(subject.found, tensors.find_changed, generator)["count"] == 0

        changed = random.choice(size, -(-size // 10**key), replace=False)
        words[subject.offsets[changed]] ^= 1
        subject.write(words)
        found = agreed(subject.found, tensors.find_changed, generator)
        assert (found["count"], first_place(found)) == (changed.size, changed.min())


@EACH_TYPE
@EACH_LAYOUT
def test_they_compare_alike(prepared, agreed, dtype, layout):
    subject, random = Subject(prepared, dtype, layout), np.random.default_rng(0)
    size = subject.tensor.size
    source = InputSource(subject.tensor, Recipe(nan_share=0.01))
    subject.filled(source.generator)
    for wrong_count in (0, 1, size // 7, size):
        bounds = random.uniform(0.001, 0.01, size).astype(np.float32)
        values = source.values().ravel() + bounds * random.uniform(-0.99, 0.99, size)
        wrong = random.choice(size, wrong_count, replace=False)
        bounds[random.random(size) < 0.1] = np.inf
        values[wrong], bounds[wrong] = random.uniform(2, 3, wrong_count), 0.01
        wanted = View.of(
            prepared.upload(values), "double", (size,), (1,), prepared.upload(short_errors(bounds))
        )

        found = agreed(subject.found, tensors.compare, wanted)
        assert found["count"] == wrong_count
        assert not wrong_count or first_place(found) == wrong.min()
        assert found["checksum"] == agreed(subject.found, tensors.compare, None)["checksum"]


@pytest.mark.parametrize("at", [0, 255, 256, 4099, 5879])
def test_every_thread_of_a_block_is_heard(host, agreed, monkeypatch, at):
    """The host otherwise runs these kernels with one thread a block."""
    monkeypatch.setattr(host, "busy_threads", 512)
    with closing(PreparedDevice(host)) as prepared:
        subject = Subject(prepared, "half", LAYOUTS["channels last"])
        size = subject.tensor.size
        subject.filled(InputSource(subject.tensor, Recipe(0, 0)).generator)
        values, bounds = np.zeros(size), np.full(size, np.inf, np.float32)
        values[at], bounds[at] = -6, 2
        wanted = View.of(
            prepared.upload(values), "double", (size,), (1,), prepared.upload(short_errors(bounds))
        )
        found = agreed(subject.found, tensors.compare, wanted)
        assert (found["count"], first_place(found)) == (1, at)
        assert (found["worst_share"], found["largest_wanted"]) == (3, 6)
        assert (found["not_judged"], found["any_nonzero"]) == (size - 1, 1)


@EACH_TYPE
def test_the_checksum_follows_the_values_and_not_the_layout(prepared, agreed, dtype):
    dims, checksums = LAYOUTS["channels last"][0], set()
    for layout in ((dims, strides_for(dims)), LAYOUTS["channels last"]):
        subject = Subject(prepared, dtype, layout)
        words = subject.filled(InputSource(subject.tensor, Recipe()).generator)
        checksums.add(agreed(subject.found, tensors.compare, None)["checksum"])
    assert len(checksums) == 1
    swapped = subject.offsets[[3, 4000]]
    words[swapped] = words[swapped[::-1]]
    subject.write(words)
    assert agreed(subject.found, tensors.compare, None)["checksum"] not in checksums
